import { isDefined } from '../../src/base/collections.ts';
import { lines, sh } from '../../src/base/shell.ts';
import { count } from '../../src/base/words.ts';
import { agentContainer, type Cni, findCni, runsCalico } from '../../src/cluster/cni/agent.ts';
import { usesEtcdDatastore } from '../../src/cluster/cni/settings.ts';
import { flagValue } from '../../src/cluster/flags.ts';
import { isFinished, nameOf, refOf } from '../../src/cluster/objects.ts';
import type { HostFacts } from '../../src/model/host-facts.ts';
import type { Node } from '../../src/model/objects/node.ts';
import type { Pod } from '../../src/model/objects/pod.ts';
import type { Snapshot } from '../../src/model/snapshot.ts';
import { orIgnore, paste } from '../advice.ts';
import type { Check, Draft } from '../check.ts';
import { seenOn, STOPS } from '../hosts/support.ts';
import { noteUnreadHosts } from './unread.ts';

/** The name that the kubelet will register under. An in-tree cloud provider imposes one that we cannot know. */
function nextName(host: HostFacts | undefined): string | undefined {
  const provider = flagValue(host?.kubeletArgs, 'cloud-provider');
  if (!host?.kubeletArgs || (provider && provider !== 'external')) return undefined;
  return (flagValue(host.kubeletArgs, 'hostname-override') || host.hostname)?.trim().toLowerCase();
}

function renamedHosts({ resources, hosts }: Snapshot): Draft | undefined {
  const renamed = (resources.nodes ?? []).flatMap((each) => {
    const node = nameOf(each);
    const host = hosts?.[node];
    const next = nextName(host);
    // A host that is another machine altogether is host-access's finding.
    const machineId = each.status?.nodeInfo?.machineID;
    const isAnother = machineId && host?.machineId && machineId !== host.machineId;
    return next && next !== node && !isAnother ? { node, text: `would restart as ${next}` } : [];
  });
  if (renamed.length === 0) return undefined;
  return {
    ...STOPS,
    message: `The kubelet would come back under another name on ${count(renamed.length, 'node')}`,
    ...seenOn(renamed),
    impact: "The kubelet's certificate names the old Node, so the API server refuses it and the node goes NotReady.",
    fix: lines(
      "Give each host its old name back, or add its line's flag to KUBELET_EXTRA_ARGS in /etc/default/kubelet (/etc/sysconfig/kubelet with RPMs):",
      paste(...renamed.slice(0, 5).map(({ node }) => sh`--hostname-override=${node}`)),
    ),
  };
}

const UNINITIALISED = 'node.cloudprovider.kubernetes.io/uninitialized';
const CONTROLLER = /cloud-controller|(^|-)ccm(-|$)|vsphere-cpi/;

const isUninitialised = (node: Node): boolean => !!node.spec?.taints?.some(({ key }) => key === UNINITIALISED);
const isCloudController = (pod: Pod): boolean =>
  CONTROLLER.test(nameOf(pod)) &&
  !isFinished(pod) &&
  (pod.metadata.namespace === 'kube-system' || !!pod.spec?.hostNetwork);
const hasDomain = (node: Node): boolean => nameOf(node).includes('.');

/** Without a provider ID the cloud is asked by name. These are the signs that it does not know this one. */
function signsOfBeingUnknown(node: Node, known: Node[]): string[] {
  const [example] = known;
  const isNamedDifferently = example && known.every((each) => hasDomain(each) !== hasDomain(node));
  return [
    ...(isUninitialised(node) ? ['still has the uninitialized taint'] : []),
    ...(isNamedDifferently ? [`is named differently from the nodes that have one, such as ${nameOf(example)}`] : []),
  ];
}

function advice(node: string): string {
  return lines(
    "Give each node its instance's ID, in the form that the other nodes have. It cannot be changed afterwards:",
    paste(sh`kubectl patch node ${node} -p '{"spec":{"providerID":"THE-ID"}}'`),
    'Or drain the node, and join it again under the name that the cloud knows.',
  );
}

function cloudIdentity({ resources, hosts }: Snapshot, to: string): Draft[] {
  const { nodes = [], pods = [] } = resources;
  const controller = pods.find(isCloudController);
  const known = nodes.filter((node) => node.spec?.providerID);
  const expectsCloud = (node: Node): boolean =>
    !!controller ||
    isUninitialised(node) ||
    flagValue(hosts?.[nameOf(node)]?.kubeletArgs, 'cloud-provider') === 'external';
  const unknown = nodes
    .filter((node) => !node.spec?.providerID && expectsCloud(node))
    .map((node) => ({ node: nameOf(node), signs: signsOfBeingUnknown(node, known) }));
  // Where no node has an ID, the controller may only serve load balancers, or may not work at all.
  const isAtRisk = ({ signs }: (typeof unknown)[number]): boolean =>
    known.length > 0 && !!controller && signs.length > 0;

  const draft = (group: typeof unknown): ReturnType<typeof seenOn> =>
    seenOn(group.flatMap(({ node, signs }) => ['has no provider ID', ...signs].map((text) => ({ node, text }))));
  const atRisk = unknown.filter(isAtRisk);
  const others = unknown.filter((each) => !isAtRisk(each));
  const drafts: Draft[] = [];
  if (atRisk[0]) {
    const risk = 'If the Node is deleted, the run stops, and its pods are lost until it registers again.';
    drafts.push({
      ...draft(atRisk),
      ...STOPS,
      message: `The cloud controller may delete ${count(atRisk.length, 'node')} during the upgrade`,
      impact:
        'It deletes a Node that is not Ready and whose instance it cannot find, and the upgrade stops the kubelet.',
      fix: lines(advice(atRisk[0].node), orIgnore('node-identity', to, risk)),
    });
  }
  if (others[0]) {
    drafts.push({
      ...draft(others),
      severity: 'warning',
      message: `No cloud controller has set a provider ID on ${count(others.length, 'node')}`,
      impact: 'A controller that cannot find such a node by name deletes it once it is not Ready.',
      fix: advice(others[0].node),
    });
  }
  return drafts;
}

/** The taint on a node that does have an ID: the controller is down, or disputes the node's address. */
function stillUninitialised({ resources }: Snapshot): Draft | undefined {
  const tainted = (resources.nodes ?? []).filter((node) => node.spec?.providerID && isUninitialised(node)).map(nameOf);
  if (tainted.length === 0) return undefined;
  return {
    severity: 'warning',
    message: `The cloud controller has not initialised ${count(tainted.length, 'node')}`,
    ...seenOn(tainted.map((node) => ({ node, text: `has the taint ${UNINITIALISED}` }))),
    impact: 'Pods that a drain evicts cannot move there.',
    fix: "Read the cloud controller's log. It keeps the taint while the kubelet's --node-ip is not an address of the instance.",
  };
}

/** The names that calico-node and the CNI plugin will each use, and where they get them. */
function calicoNames(host: HostFacts, hasNodeName: boolean): { name?: string; source: string }[] {
  const config = host.cniConfigs?.find(({ nodeName }) => nodeName);
  const fromConfig = config ? [{ name: config.nodeName, source: config.file }] : [];
  if (hasNodeName) return fromConfig;
  const agent = host.calicoNodeName
    ? { name: host.calicoNodeName, source: '/var/lib/calico/nodename' }
    : { name: host.hostname?.toLowerCase(), source: 'the hostname' };
  return [agent, ...fromConfig];
}

function calicoMisnamed({ resources, hosts }: Snapshot, cni: Cni): Draft | undefined {
  // On its own etcd, Calico's names need not be those of Kubernetes.
  if (usesEtcdDatastore(cni)) return undefined;
  const container = agentContainer(cni);
  // A snapshot without env cannot show that the variable is absent.
  const hasNodeName = container?.env?.some(({ name }) => name === 'NODENAME') ?? true;
  const wrong = (resources.nodes ?? []).map(nameOf).flatMap((node) => {
    const host = hosts?.[node];
    const found = host && calicoNames(host, hasNodeName).find(({ name }) => name && name !== node);
    return found ? { node, ...found } : [];
  });
  if (!wrong[0]) return undefined;

  const { namespace = 'kube-system', name } = cni.agent.metadata;
  const env = [{ name: 'NODENAME', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } }];
  const patch = JSON.stringify({ spec: { template: { spec: { containers: [{ name: container?.name, env }] } } } });
  return {
    severity: 'blocker',
    message: `Calico knows ${count(wrong.length, 'node')} by another name`,
    nodes: wrong.map(({ node }) => node),
    objects: [refOf('DaemonSet', cni.agent), ...wrong.map(({ node }) => `Node/${node}`)],
    evidence: wrong.map(({ node, name: other, source }) => `node ${node}\tis ${other} by ${source}`),
    impact: 'Calico looks for a Node of that name, and cannot set up pods without one.',
    fix: lines(
      "Have Calico take the name from Kubernetes, and write the hosts' files again:",
      paste(
        hasNodeName
          ? sh`kubectl -n ${namespace} rollout restart daemonset/${name}`
          : sh`kubectl -n ${namespace} patch daemonset ${name} -p ${patch}`,
      ),
    ),
  };
}

export const nodeIdentity: Check = {
  id: 'node-identity',
  title: 'Each node keeps its name through a restart',
  looksAt:
    "Each Node's name against the one that its kubelet would take at its next start, and the one that Calico uses. With a cloud controller: Nodes that have no provider ID, still carry the uninitialized taint, or are named differently from those that the cloud knows. The cloud itself is not asked.",
  why: 'An upgrade restarts every kubelet. One whose host was renamed comes back under a new name, and is refused. A cloud controller looks a Node without a provider ID up by name, and deletes it if it is not Ready and no such instance exists. Calico then keeps failing on a node that is not there.',
  fix: 'Pin the name with --hostname-override, set the provider ID by hand, or join the node again under the name that the cloud knows. Have calico-node take NODENAME from spec.nodeName.',
  needs: ['nodes'],
  uses: ['pods', 'daemonSets', 'hosts'],
  run(context) {
    const { snapshot, to } = context;
    const cni = findCni(snapshot.resources.daemonSets ?? []);
    noteUnreadHosts(context, 'hostname or kubelet flags', (host) => host.hostname && host.kubeletArgs);
    return [
      renamedHosts(snapshot),
      ...cloudIdentity(snapshot, to),
      stillUninitialised(snapshot),
      runsCalico(cni) ? calicoMisnamed(snapshot, cni) : undefined,
    ].filter(isDefined);
  },
};
