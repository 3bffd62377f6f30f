import { calicoGroup } from '../../src/addons/calico/settings.ts';
import { isDefined, unique } from '../../src/base/collections.ts';
import { lines, sh } from '../../src/base/shell.ts';
import { count } from '../../src/base/words.ts';
import { findCni, runsCalico } from '../../src/cluster/cni/agent.ts';
import { parseCalicoSelector } from '../../src/cluster/cni/calico-selector.ts';
import { CONTROL_PLANE, MASTER, projectNode } from '../../src/cluster/kubeadm/project.ts';
import { nameOf, refOf } from '../../src/cluster/objects.ts';
import { atLeast } from '../../src/cluster/versions.ts';
import { brokenRule, rulesOf } from '../../src/forecast/node-rules.ts';
import type { Node } from '../../src/model/objects/node.ts';
import type { PodSpec } from '../../src/model/objects/pod.ts';
import type { Workload } from '../../src/model/objects/workloads.ts';
import type { Snapshot } from '../../src/model/snapshot.ts';
import { paste } from '../advice.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { noteUnreadList } from './unread.ts';

/** The release whose kubeadm drops the label and adds the new taint. */
const RENAMED_IN = '1.24';

/** The nodes as they are, and as the upgrade leaves them. Past 1.24 the two are the same. */
interface Change {
  before: Node[];
  after: Node[];
}

/** How many nodes a selector that names the old label matches. */
interface Matches {
  before: number;
  after: number;
  differs: boolean;
}

function matchesAcross({ before, after }: Change, matches: (node: Node) => boolean): Matches {
  const [was, will] = [before.map(matches), after.map(matches)];
  return {
    before: was.filter(Boolean).length,
    after: will.filter(Boolean).length,
    differs: was.some((matched, index) => matched !== will[index]),
  };
}

interface Use {
  kind: 'BGPPeer' | 'IPPool';
  name: string;
  field: string;
  selector: string;
}

function usesOfMaster({ snapshot }: CheckContext): Use[] {
  const { bgpPeers = [], ipPools = [] } = snapshot.resources;
  const use = (kind: Use['kind'], name: string, field: string, selector = ''): Use[] =>
    selector.includes(MASTER) ? [{ kind, name, field, selector }] : [];
  return [
    ...bgpPeers.flatMap((peer) => use('BGPPeer', nameOf(peer), 'nodeSelector', peer.spec?.nodeSelector)),
    ...bgpPeers.flatMap((peer) => use('BGPPeer', nameOf(peer), 'peerSelector', peer.spec?.peerSelector)),
    ...ipPools.flatMap((pool) => use('IPPool', nameOf(pool), 'nodeSelector', pool.spec?.nodeSelector)),
  ];
}

/** Route reflectors leave the mesh even where it is on. */
function dependsOnPeers({ snapshot }: CheckContext): boolean {
  const { bgpConfigurations = [], nodes = [] } = snapshot.resources;
  return (
    bgpConfigurations.some((each) => nameOf(each) === 'default' && each.spec?.nodeToNodeMeshEnabled === false) ||
    nodes.some(({ metadata }) => metadata.annotations?.['projectcalico.org/RouteReflectorClusterID'])
  );
}

function calicoSelectors(context: CheckContext, change: Change): Draft | undefined {
  const affected = usesOfMaster(context).flatMap((use) => {
    const matcher = parseCalicoSelector(use.selector);
    if (!matcher) context.missing(`the ${use.field} of ${use.kind} ${use.name} could not be understood`);
    const matches = matcher && matchesAcross(change, ({ metadata }) => matcher(metadata.labels));
    return matches && (matches.differs || matches.after === 0) ? { ...use, ...matches } : [];
  });
  if (affected.length === 0) return undefined;

  const lost = affected.filter(({ before, after }) => before > 0 && after === 0);
  const losesRoutes = lost.some(({ kind }) => kind === 'BGPPeer') && dependsOnPeers(context);
  const patch = ({ kind, name, field, selector }: Use): string => {
    const body = JSON.stringify({ spec: { [field]: selector.replaceAll(MASTER, CONTROL_PLANE) } });
    return sh`kubectl patch ${`${kind.toLowerCase()}s.${calicoGroup(context.snapshot)}`} ${name} --type merge -p ${body}`;
  };
  return {
    severity: losesRoutes ? 'blocker' : 'warning',
    message: `${count(affected.length, 'Calico selector')} ${affected.length === 1 ? 'relies' : 'rely'} on the label ${MASTER}`,
    objects: unique(affected.map(({ kind, name }) => `${kind}/${name}`)),
    evidence: affected.map(
      ({ kind, name, field, selector, before, after }) =>
        `${kind} ${name}\t${field}: ${selector}\tmatches ${count(before, 'node')} now, ${after} afterwards`,
    ),
    impact: losesRoutes
      ? 'The BGP sessions close as kubeadm removes the label, and pods lose their routes while Calico still reports Ready.'
      : `kubeadm removes this label in 1.24, so these do not select the nodes that they were written for.`,
    fix: lines('Select the new label, which control planes have had since 1.20:', paste(...affected.map(patch))),
  };
}

const MOST_COMMANDS = 10;

interface Affected extends Matches {
  kind: string;
  workload: Workload;
  reliesOn: 'selects the old label' | 'tolerates only the old taint';
}

function affectedBy(change: Change, kind: string, workload: Workload): Affected[] {
  const spec: PodSpec = workload.spec?.template?.spec ?? {};
  const selects = JSON.stringify([spec.nodeSelector, spec.affinity?.nodeAffinity]).includes(MASTER);
  if (workload.spec?.replicas === 0 || !(selects || spec.tolerations?.some(({ key }) => key === MASTER))) return [];
  const rules = rulesOf({ metadata: workload.metadata, spec }, []);
  const matches = matchesAcross(change, (node) => !brokenRule(rules, node));
  const fitsNoNode = selects && matches.after === 0;
  if (!matches.differs && !fitsNoNode) return [];
  return [{ ...matches, kind, workload, reliesOn: selects ? 'selects the old label' : 'tolerates only the old taint' }];
}

function editCommand({ kind, workload }: Affected): string {
  return sh`kubectl -n ${workload.metadata.namespace ?? 'default'} edit ${kind.toLowerCase()} ${nameOf(workload)}`;
}

function describe(group: Affected[]): Pick<Draft, 'objects' | 'evidence' | 'fix'> {
  return {
    objects: group.map(({ kind, workload }) => refOf(kind, workload)),
    evidence: group.map(
      ({ kind, workload, reliesOn, before, after }) =>
        `${refOf(kind, workload)}\t${reliesOn}\tfits ${count(before, 'node')} now, ${after} afterwards`,
    ),
    fix: lines(
      `Select ${CONTROL_PLANE} instead, and tolerate its NoSchedule taint as well as the old one. Change the chart or manifest too:`,
      paste(...group.slice(0, MOST_COMMANDS).map(editCommand)),
    ),
  };
}

function workloadSelectors({ resources }: Snapshot, change: Change): Draft[] {
  const lists = {
    Deployment: resources.deployments,
    StatefulSet: resources.statefulSets,
    DaemonSet: resources.daemonSets,
  };
  const affected = Object.entries(lists).flatMap(([kind, list = []]) =>
    list.flatMap((workload) => affectedBy(change, kind, workload)),
  );
  // A NoSchedule taint leaves a DaemonSet's running pods alone, and no drain evicts them.
  const stops = ({ kind, reliesOn, before, after }: Affected): boolean =>
    before > 0 && after === 0 && (kind !== 'DaemonSet' || reliesOn === 'selects the old label');
  const stopped = affected.filter(stops);
  const others = affected.filter((each) => !stops(each));
  const drafts: Draft[] = [];
  if (stopped.length > 0) {
    drafts.push({
      severity: 'blocker',
      message: `${count(stopped.length, 'workload')} will have no node to run on without ${MASTER}`,
      impact: 'kubeadm 1.24 removes the label and adds a new taint, so these pods do not come back.',
      ...describe(stopped),
    });
  }
  if (others.length > 0) {
    drafts.push({
      severity: 'warning',
      message: `The placement of ${count(others.length, 'workload')} relies on ${MASTER}`,
      impact: 'From 1.24 their new pods do not land on the nodes that they were meant for.',
      ...describe(others),
    });
  }
  return drafts;
}

export const removedLabels: Check = {
  id: 'removed-labels',
  title: 'Nothing relies on the old master label',
  looksAt: `Node selectors, required affinities and tolerations of Deployments, StatefulSets and DaemonSets, and the selectors of Calico's BGPPeers and IPPools, wherever they name ${MASTER}. Each is evaluated against the nodes as they are and as kubeadm will leave them. It blocks when a workload would have no node left, or route reflectors no peers. Past 1.24 it warns of selectors that already match nothing.`,
  why: 'kubeadm 1.24 takes that label off the control planes, and adds the taint node-role.kubernetes.io/control-plane. Where BGPPeers pick their route reflectors by the label, every session closes at once and the pod network is gone, though each calico-node stays Ready.',
  fix: 'Select node-role.kubernetes.io/control-plane, which control planes have had since 1.20, and tolerate both taints.',
  needs: ['nodes'],
  uses: ['deployments', 'statefulSets', 'daemonSets'],
  perHop: true,
  run(context) {
    const { snapshot, from, to } = context;
    if (!atLeast(to, RENAMED_IN)) return [];
    const { nodes = [], daemonSets = [] } = snapshot.resources;
    if (runsCalico(findCni(daemonSets))) noteUnreadList(context, 'bgpPeers', 'bgpConfigurations', 'ipPools');
    const change = {
      before: nodes,
      after: atLeast(from, RENAMED_IN) ? nodes : nodes.map((node) => projectNode(node, RENAMED_IN)),
    };
    return [calicoSelectors(context, change), ...workloadSelectors(snapshot, change)].filter(isDefined);
  },
};
