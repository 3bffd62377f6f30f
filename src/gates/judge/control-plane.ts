import { count } from '../../base/words.ts';
import { componentPods, conditionOf, isControlPlane, nameOf } from '../../cluster/objects.ts';
import { flagOf, isServing, nodeOf, runningSince, troubleOf } from '../../cluster/pod-state.ts';
import type { LivePod } from '../../model/objects/live.ts';
import type { Node } from '../../model/objects/node.ts';
import { limitFor } from '../../model/slowness.ts';
import type { PlaneState } from '../state.ts';
import { verdict, type Verdict, combine } from '../verdict.ts';
import type { History, Moment } from './history.ts';

export const LEADERS = ['kube-scheduler', 'kube-controller-manager'] as const;
type Leader = (typeof LEADERS)[number];

const DEFAULT_LEASE_SECONDS = 15;

function leaderProblem(
  name: Leader,
  { plane, history, moment, slowness }: ControlPlaneObservation,
): string | undefined {
  const pods: LivePod[] = componentPods(plane.pods, name);
  if (pods.length > 0 && pods.every((pod) => flagOf(pod, 'leader-elect') === 'false')) {
    return pods.some(isServing) ? undefined : `${name} is not Ready`;
  }

  const lease = plane.leases.get(name);
  const age = lease ? history.leaseAge(name, lease, moment) : Infinity;
  const { holderIdentity, renewTime = '', leaseDurationSeconds = DEFAULT_LEASE_SECONDS } = lease?.spec ?? {};
  if (!holderIdentity) return `no ${name} holds the lease`;

  // A holder is `hostname_uuid`. Its container's start and its renewals are stamped by the same clock.
  const host = holderIdentity.replace(/_[^_]*$/, '');
  const holder = pods.find((pod) => nodeOf(pod) === host.toLowerCase());
  if (holder && !(Date.parse(runningSince(holder) ?? '') <= Date.parse(renewTime))) {
    return `${name} on ${host} has stopped or restarted, and has not taken its lease again`;
  }
  // Slow reads date a renewal less exactly. It must still be within the lease.
  const mostAge = Math.min(limitFor(leaseDurationSeconds / 3, slowness), leaseDurationSeconds);
  return age <= mostAge ? undefined : `${name} on ${host} has not been seen to renew its lease`;
}

function judgeLeaders(observation: ControlPlaneObservation): Verdict {
  const problems = LEADERS.flatMap((name) => leaderProblem(name, observation) ?? []);
  return verdict({ problems, proven: ['the scheduler and controller manager are running'] });
}

const STEADY_SECONDS = 5;

interface ControlPlaneObservation {
  nodes: readonly Node[];
  plane: PlaneState;
  /** The nodes that should run an etcd member: none, when etcd is external. */
  etcdNodes: ReadonlySet<string>;
  history: History;
  moment: Moment;
  slowness?: number;
}

export const MEMBERS = ['kube-apiserver', 'etcd'] as const;
type Member = (typeof MEMBERS)[number];

export const memberName = (component: Member, node: string): string => `${component} on ${node}`;

/** How long a pod had been Ready at its node's last heartbeat. All three times come from that node's clock. */
function secondsReadyByNodeClock(pod: LivePod, plane: PlaneState): number {
  const heartbeat = Date.parse(plane.heartbeats.get(nodeOf(pod))?.spec?.renewTime ?? '');
  const changes = [runningSince(pod), conditionOf(pod, 'Ready')?.lastTransitionTime];
  return (heartbeat - Math.max(...changes.map((time) => Date.parse(time ?? '')))) / 1000 || 0;
}

/** This changes when the pod restarts, or stops being Ready for a moment. */
export const instanceOf = (pod: LivePod): string =>
  [pod.metadata.uid, runningSince(pod), conditionOf(pod, 'Ready')?.lastTransitionTime].join();

function isSteady(member: string, pod: LivePod, { plane, history, moment }: ControlPlaneObservation): boolean {
  const seen = history.secondsSeenHealthy(member, instanceOf(pod), moment.answered);
  const healthy = Math.max(seen, secondsReadyByNodeClock(pod, plane));
  return Math.min(healthy, history.secondsSinceFault(member, moment.answered)) >= STEADY_SECONDS;
}

function memberProblem(component: Member, node: Node, observation: ControlPlaneObservation): string | undefined {
  const member = memberName(component, nameOf(node));
  const fault = (trouble: string): string => {
    observation.history.noteFault(member, observation.moment.answered);
    return `${member} ${trouble}`;
  };
  const pod = componentPods(observation.plane.pods, component).find((each) => nodeOf(each) === nameOf(node));
  const readiness = component === 'kube-apiserver' ? observation.plane.readiness.get(nameOf(node)) : undefined;

  if (!pod) return fault('has no pod');
  if (conditionOf(node, 'Ready')?.status === 'Unknown') return fault('is on a node that has stopped reporting');
  if (!isServing(pod)) return fault(`is not Ready: ${troubleOf(pod)}`);
  if (readiness?.state === 'unready') return fault(`fails /readyz: ${readiness.detail}`);
  return isSteady(member, pod, observation) ? undefined : `${member} has been healthy for less than ${STEADY_SECONDS}s`;
}

export function judgeControlPlane(observation: ControlPlaneObservation): Verdict {
  const { nodes, plane, etcdNodes } = observation;
  const withApiServer = new Set(componentPods(plane.pods, 'kube-apiserver').map(nodeOf));
  const planes = nodes.filter((node) => isControlPlane(node) || withApiServer.has(nameOf(node)));
  const members = nodes.filter((node) => etcdNodes.has(nameOf(node)));

  const problems = [
    planes.length === 0 ? 'no control-plane node was found' : undefined,
    ...members.map((node) => memberProblem('etcd', node, observation)),
    ...planes.map((node) => memberProblem('kube-apiserver', node, observation)),
    plane.endpoint.state === 'unready' ? `the API fails /readyz: ${plane.endpoint.detail}` : undefined,
  ].filter((problem) => problem !== undefined);

  const notes = [...plane.readiness]
    .filter(([, { state }]) => state === 'unknown')
    .map(([node, { detail }]) => `The API server on ${node} is judged by its kubelet's probe alone: ${detail}.`);
  if (members.length === 0) notes.push("etcd is external, so it is judged by the API servers' /readyz.");

  const etcd = members.length > 0 ? count(members.length, 'etcd member') : 'external etcd';
  const proven = [`${count(planes.length, 'API server')} and ${etcd} are healthy`];
  return combine(verdict({ problems, notes, proven }), judgeLeaders(observation));
}
