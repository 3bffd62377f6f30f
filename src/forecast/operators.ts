import { lines, sh } from '../base/shell.ts';
import { ignoreValue } from '../cluster/ignore.ts';
import { controllerOf, refOf } from '../cluster/objects.ts';
import type { Resources } from '../model/objects/catalog.ts';
import type { Node } from '../model/objects/node.ts';
import type { Pod } from '../model/objects/pod.ts';
import type { Budget } from '../model/objects/workloads.ts';

/** The part of a budget's counts that decides what its operator does. */
export interface BudgetPods {
  budget: Budget;
  members: Pod[];
  desired: number;
  /** How many pods would be healthy if nothing were wrong. */
  fullStrength: number;
  /** The operator that manages it, if it is one that we know. */
  operator?: Operator;
}

/** What an operator would see at the moment that one of its pods is to be evicted. */
interface Situation {
  pod: Pod;
  node: Node;
  tally: BudgetPods;
  resources: Resources;
  /** Whether the namespace has another such pod. `isReadyElsewhere`: it is healthy, and on another node. */
  hasPeer(wanted: (other: Pod, isReadyElsewhere: boolean) => boolean): boolean;
}

export interface Release {
  /** `drained`: once the node is cordoned or the eviction is tried. `safe`: once its data is. `finished`: once its work is. */
  when: 'drained' | 'safe' | 'finished';
  /** `one`: the budget then allows one pod to be down, as any other would. */
  pods: 'one' | 'all';
  /** What has to be true for it, as a clause. */
  provided: string;
  /** Why it would not happen. */
  unless?(situation: Situation): string | undefined;
}

/** One kind of budget that an operator manages. */
export interface Operator {
  name: string;
  /** Where this was read: a repository, and its files. */
  source: string;
  /** The budget's name, and a label of its pods, with the value where one is needed. */
  budget?: RegExp;
  label?: [key: string, value?: string];
  /** Absent where the operator never lets a pod go that its budget holds. */
  release?: Release;
  /** Two nodes at once could each wait for the other's copy of the data. */
  oneNodeAtATime?: boolean;
  /** It recreates the pod on the same node. */
  staysOnNode?: boolean;
  /** The resource whose status shows its state, for `kubectl get`. */
  status?: string;
  /** What to do instead of changing the budget, where that would block a pod permanently. */
  advice?: Partial<Record<'too-tight' | 'no-room', (tally: BudgetPods) => string>>;
}

const labelOf = (pod: Pod | undefined, key: string): string | undefined => pod?.metadata.labels?.[key];

function patch({ budget }: BudgetPods, resource: string, name: string | undefined, body: object): string {
  const namespace = budget.metadata.namespace ?? 'default';
  return sh`  kubectl -n ${namespace} patch ${resource} ${name ?? ''} --type merge -p ${JSON.stringify(body)}`;
}

const ROOK = { name: 'Rook', status: 'cephclusters.ceph.rook.io', oneNodeAtATime: true };
const ECK_LABELS = 'elasticsearch.k8s.elastic.co';
const CNPG_CLUSTER = 'cnpg.io/cluster';
const CNPG_CLUSTERS = 'clusters.postgresql.cnpg.io';

/** With an Enterprise licence ECK makes a budget for each role, with maxUnavailable, and has no such rule. */
function soleElasticsearchRole({ tally: { budget, members } }: Situation): string | undefined {
  if (budget.spec?.minAvailable === undefined || members.length < 2) return undefined;
  const holders = (role: string): Pod[] =>
    members.filter((pod) => labelOf(pod, `${ECK_LABELS}/node-${role}`) === 'true');
  const sole = ['master', 'data', 'ingest'].find((role) => holders(role).length === 1);
  return sole && `the cluster has a single ${sole} node`;
}

/** A pooler's pods and a backup's have the cluster's label too. Older releases say `role`. */
function noPostgresReplica({ pod, hasPeer }: Situation): string | undefined {
  const isStandby = (other: Pod, isReadyElsewhere: boolean): boolean =>
    isReadyElsewhere &&
    labelOf(other, CNPG_CLUSTER) === labelOf(pod, CNPG_CLUSTER) &&
    (labelOf(other, 'cnpg.io/instanceRole') ?? labelOf(other, 'role')) === 'replica';
  return hasPeer(isStandby) ? undefined : 'no Ready replica on another node can take over';
}

function whyZalandoStays({ pod, node, hasPeer }: Situation): string | undefined {
  if (node.metadata.labels?.master === 'true') return 'it assumes that a node labelled master=true stays in service';
  const isInstance = (other: Pod): boolean => controllerOf(other)?.name === controllerOf(pod)?.name;
  const canMove = !hasPeer(isInstance) || hasPeer((other, isReadyElsewhere) => isReadyElsewhere && isInstance(other));
  return canMove ? undefined : 'no Ready replica on another node can take over';
}

function noDrainCleaner({ resources: { validatingWebhooks } }: Situation): string | undefined {
  const hooks = validatingWebhooks?.flatMap(({ webhooks = [] }) => webhooks);
  return !hooks || hooks.some(({ name }) => /drain-cleaner/.test(name))
    ? undefined
    : 'its Drain Cleaner is not installed';
}

function onlyLonghornNode({ pod, hasPeer }: Situation): string | undefined {
  const isElsewhere = (other: Pod): boolean =>
    labelOf(other, 'longhorn.io/component') === 'instance-manager' && other.spec?.nodeName !== pod.spec?.nodeName;
  return hasPeer(isElsewhere) ? undefined : 'it runs on one node, which therefore has the last replica of every volume';
}

const strimziComponent = (kind: string): Operator => ({
  name: 'Strimzi',
  source:
    'strimzi/strimzi-kafka-operator: PodDisruptionBudgetUtils.java; strimzi/drain-cleaner: ValidatingWebhook.java',
  label: ['strimzi.io/kind', kind],
  advice: {
    'too-tight': (tally) =>
      lines(
        `The Drain Cleaner moves only brokers and ZooKeeper. Give the ${kind} resource its default of one pod at a time:`,
        patch(tally, `${kind.toLowerCase()}s.kafka.strimzi.io`, labelOf(tally.members[0], 'strimzi.io/cluster'), {
          spec: { template: { podDisruptionBudget: { maxUnavailable: 1 } } },
        }),
      ),
  },
});

/** The first that matches counts. A budget of any other operator is known only by its owner reference. */
const OPERATORS: readonly Operator[] = [
  {
    // Once one OSD is down it deletes `rook-ceph-osd`, and holds every other failure domain at zero instead.
    ...ROOK,
    source: 'rook/rook: pkg/operator/ceph/disruption/clusterdisruption/osd.go',
    budget: /^rook-ceph-osd(-|$)/,
    release: { when: 'safe', pods: 'all', provided: "Ceph's placement groups are all active and clean" },
  },
  {
    ...ROOK,
    source: 'rook/rook: pkg/operator/ceph/cluster/mon/drain.go',
    budget: /^rook-ceph-mon-pdb$/,
    release: { when: 'safe', pods: 'one', provided: 'every Ceph monitor is in quorum' },
  },
  {
    name: 'Rook',
    source:
      'rook/rook: pkg/operator/ceph/disruption/clusterdisruption/pools.go, pkg/operator/ceph/cluster/mgr/drain.go',
    budget: /^rook-ceph-(rgw|mds|mgr)-/,
  },
  {
    name: 'ECK',
    source: 'elastic/cloud-on-k8s: pkg/controller/elasticsearch/pdb/',
    budget: /-es-default(-|$)/,
    label: [`${ECK_LABELS}/cluster-name`],
    release: { when: 'safe', pods: 'one', provided: 'Elasticsearch is green', unless: soleElasticsearchRole },
    oneNodeAtATime: true,
    status: `elasticsearches.${ECK_LABELS}`,
    advice: {
      'too-tight': () => "Give that role more nodes in the Elasticsearch resource's nodeSets: three for masters.",
    },
  },
  {
    name: 'CloudNativePG',
    source: 'cloudnative-pg/cloudnative-pg: pkg/specs/poddisruptionbudget.go, internal/controller/replicas.go',
    budget: /-primary$/,
    label: [CNPG_CLUSTER],
    release: { when: 'drained', pods: 'one', provided: 'a replica is in sync', unless: noPostgresReplica },
    status: CNPG_CLUSTERS,
    advice: {
      'too-tight': (tally) =>
        lines(
          'It needs a Ready replica on another node. Repair one, or add one to a cluster of a single instance:',
          patch(tally, CNPG_CLUSTERS, labelOf(tally.members[0], CNPG_CLUSTER), { spec: { instances: 2 } }),
          "For a database that may be down while its node is, the Cluster's own setting is spec.enablePDB.",
        ),
    },
  },
  {
    name: 'the Zalando Postgres operator',
    source: 'zalando/postgres-operator: pkg/cluster/k8sres.go',
    budget: /-critical-op-pdb$/,
    label: ['critical-operation', 'true'],
    release: { when: 'finished', pods: 'all', provided: 'the operation that marks its pods as critical has ended' },
  },
  {
    name: 'the Zalando Postgres operator',
    source: 'zalando/postgres-operator: pkg/controller/node.go, pkg/cluster/pod.go',
    label: ['spilo-role'],
    release: {
      when: 'drained',
      pods: 'one',
      provided:
        'the node lacks its node_readiness_label, and that a maintenance window, if one is set, is open. A single instance is deleted, and is down until it has started again',
      unless: whyZalandoStays,
    },
    status: 'postgresqls.acid.zalan.do',
    advice: {
      'too-tight': () =>
        'It switches over only to a Ready replica on another node, and never off a node labelled master=true.',
    },
  },
  {
    name: 'Strimzi',
    source: 'strimzi/drain-cleaner: ValidatingWebhook.java',
    budget: /(^|-)(kafka|zookeeper)$/,
    label: ['strimzi.io/kind', 'Kafka'],
    release: { when: 'drained', pods: 'one', provided: 'the Strimzi Drain Cleaner is running', unless: noDrainCleaner },
    advice: {
      'too-tight': () =>
        'Install the Strimzi Drain Cleaner, which has the operator move each broker when that is safe.',
    },
  },
  ...['KafkaConnect', 'KafkaMirrorMaker2', 'KafkaBridge'].map(strimziComponent),
  {
    name: 'Longhorn',
    source: 'longhorn/longhorn-manager: controller/instance_manager_controller.go',
    budget: /^instance-manager/,
    label: ['longhorn.io/component', 'instance-manager'],
    release: {
      when: 'drained',
      pods: 'all',
      provided: 'its node drain policy allows it: by default, each volume needs a healthy replica on another node',
      unless: onlyLonghornNode,
    },
    oneNodeAtATime: true,
    staysOnNode: true,
    status: 'volumes.longhorn.io',
    advice: {
      'too-tight': (tally) =>
        lines(
          'Add a Longhorn node, with a replica of each volume. Or let it allow the drain once the volumes are detached:',
          patch(tally, 'settings.longhorn.io', 'node-drain-policy', { value: 'allow-if-replica-is-stopped' }),
          `That setting is not read here, so then add --ignore ${ignoreValue('pdb-blockers', refOf('Budget', tally.budget))}.`,
        ),
    },
  },
  {
    name: 'Longhorn',
    source: 'longhorn/longhorn-manager: controller/kubernetes_pdb_controller.go',
    budget: /^csi-(attacher|provisioner)$/,
    release: { when: 'drained', pods: 'all', provided: 'no volume is still attached once the other pods have gone' },
  },
  {
    name: 'KubeVirt',
    source: 'kubevirt/kubevirt: pkg/virt-api/webhooks/validating-webhook/admitters/pod-eviction-admitter.go',
    label: ['kubevirt.io', 'virt-launcher'],
    release: { when: 'drained', pods: 'all', provided: 'the machine can be live-migrated' },
    status: 'virtualmachineinstances.kubevirt.io',
  },
  {
    name: 'MOCO',
    source: 'cybozu-go/moco: controllers/mysqlcluster_controller.go',
    label: ['app.kubernetes.io/created-by', 'moco'],
    release: { when: 'safe', pods: 'one', provided: 'its backup has finished' },
  },
  {
    name: 'Agones',
    source: 'googleforgames/agones: install/helm/agones/templates/pdb.yaml',
    budget: /^agones-gameserver-safe-to-evict-false$/,
    release: { when: 'finished', pods: 'all', provided: 'each game server shuts down within the timeout' },
  },
  {
    name: 'Slinky',
    source: "Slinky's Slurm operator: its documentation of NodeSets, under Workload Disruption Protection",
    label: ['nodeset.slinky.slurm.net/pod-protect'],
    release: { when: 'finished', pods: 'all', provided: 'its Slurm jobs end within the timeout' },
  },
  {
    name: "Calico's operator",
    source: 'tigera/operator: pkg/render/apiserver.go, api/v1/installation_types.go',
    budget: /^calico-apiserver$/,
    advice: {
      'no-room': ({ fullStrength }) => {
        const setReplicas = (controlPlaneReplicas: number): string =>
          sh`  kubectl patch installation default --type merge -p ${JSON.stringify({ spec: { controlPlaneReplicas } })}`;
        return lines(
          "No field sets this budget, but it lets a single replica go. Set the Installation's controlPlaneReplicas:",
          setReplicas(1),
          'and, if you wish, restore it afterwards:',
          setReplicas(fullStrength),
        );
      },
    },
  },
];

/** `member` is any of the budget's pods. */
export function operatorOf({ metadata }: Budget, member: Pod | undefined): Operator | undefined {
  return OPERATORS.find(({ budget, label }) => {
    if (budget && !budget.test(metadata.name)) return false;
    const value = label && labelOf(member, label[0]);
    return !label || (value !== undefined && value === (label[1] ?? value));
  });
}

/** A pod's budgets as they will be once their operators have done all that they would, and why one would not. */
export function afterRelease<Tally extends BudgetPods>(
  tallies: readonly Tally[],
  situation: Omit<Situation, 'tally'>,
): { tallies: Tally[]; declined?: string } {
  let declined: string | undefined;
  const released = tallies.flatMap((tally) => {
    const release = tally.operator?.release;
    const reason = release?.unless?.({ ...situation, tally });
    if (reason && tally.fullStrength <= tally.desired) declined = reason;
    if (!release || reason) return [tally];
    return release.pods === 'all' ? [] : [{ ...tally, desired: Math.min(tally.desired, tally.fullStrength - 1) }];
  });
  return { tallies: released, declined };
}
