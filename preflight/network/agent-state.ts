import { groupBy } from '../../src/base/collections.ts';
import { agentPods, type Cni, isNetworkUninitialised } from '../../src/cluster/cni/agent.ts';
import { conditionOf, isReady, isWindows, nameOf } from '../../src/cluster/objects.ts';
import { statusesOf } from '../../src/cluster/pod-state.ts';
import { isMidUpgrade } from '../../src/forecast/node-rules.ts';
import type { HostFacts } from '../../src/model/host-facts.ts';
import type { Node } from '../../src/model/objects/node.ts';
import type { Pod } from '../../src/model/objects/pod.ts';
import type { Snapshot } from '../../src/model/snapshot.ts';

const NOT_READY_TAINT = 'node.kubernetes.io/not-ready';
/** A pod or a node this young is starting, not stuck. */
const GRACE_SECONDS = 90;

/** A node whose pod network is not up. */
export interface Trouble {
  node: string;
  symptoms: string[];
  agent?: Pod;
  /** It has only just started, or a run of ours is part-way through it. The gates wait for it. */
  mayPass: boolean;
}

/** Why a host has no CNI config to load. The runtime reads only the first file by name. */
export function configProblem({ cniConfigs }: HostFacts): string | undefined {
  if (!cniConfigs) return undefined;
  const first = cniConfigs.toSorted((left, right) => (left.file < right.file ? -1 : 1))[0];
  if (!first) return '/etc/cni/net.d holds no CNI config';
  return first.problem && `${first.file}: ${first.problem}`;
}

export const isYoung = ({ takenAt }: Snapshot, { metadata }: Node | Pod): boolean =>
  Date.parse(takenAt) - Date.parse(metadata.creationTimestamp ?? '') < GRACE_SECONDS * 1000;

export const isStarting = (snapshot: Snapshot, pod: Pod): boolean =>
  isYoung(snapshot, pod) && !statusesOf(pod).some(({ restartCount }) => restartCount);

export function podSymptom(pod: Pod): string {
  const [reason = pod.status?.phase ?? 'no status'] = statusesOf(pod).flatMap(({ name, state }) => {
    // A container that keeps failing shows as terminated for much of the time between its restarts.
    if (state?.terminated?.exitCode) return `${name} exited with code ${state.terminated.exitCode}`;
    return state?.waiting && state.waiting.reason !== 'PodInitializing' ? `${name} is in ${state.waiting.reason}` : [];
  });
  return `pod ${nameOf(pod)} is not Ready (${reason})`;
}

function networkSymptoms(node: Node): string[] {
  const unavailable = conditionOf(node, 'NetworkUnavailable');
  if (!isNetworkUninitialised(node)) {
    return unavailable?.status === 'True' ? [`NetworkUnavailable: ${unavailable.message ?? unavailable.reason}`] : [];
  }
  const isTainted = node.spec?.taints?.some(({ key }) => key === NOT_READY_TAINT);
  return [
    'the kubelet says that the CNI plugin is not initialised',
    ...(isTainted ? [] : ['its not-ready taint is gone, which only hides the fault']),
  ];
}

export function troubledNodes(snapshot: Snapshot, cni: Cni | undefined): Trouble[] {
  const pods = groupBy(cni ? agentPods(cni, snapshot.resources.pods ?? []) : [], (pod) => pod.spec?.nodeName);
  // A node that is down for another reason is node-health's finding.
  const live = (snapshot.resources.nodes ?? []).filter(
    (node) => !isWindows(node) && (isReady(node) || isNetworkUninitialised(node)),
  );
  return live.flatMap((node) => {
    const own = pods.get(nameOf(node)) ?? [];
    const agent = own.some(isReady) ? undefined : own[0];
    const symptoms = [...networkSymptoms(node), ...(agent ? [podSymptom(agent)] : [])];
    if (symptoms.length === 0) return [];
    const host = snapshot.hosts?.[nameOf(node)];
    const config = host && configProblem(host);
    if (config) symptoms.push(config);
    if (cni && own.length === 0 && snapshot.resources.pods) symptoms.push(`it has no ${nameOf(cni.agent)} pod`);
    const mayPass = (!!agent && isStarting(snapshot, agent)) || isMidUpgrade(node) || isYoung(snapshot, node);
    return { node: nameOf(node), symptoms, agent, mayPass };
  });
}
