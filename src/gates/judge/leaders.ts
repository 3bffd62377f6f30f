import { componentPods } from '../../cluster/objects.ts';
import type { LivePod } from '../../model/objects/live.ts';
import type { PlaneState } from '../state.ts';
import { flagOf, isServing, nodeOf, runningSince } from '../../cluster/pod-state.ts';
import { verdict, type Verdict } from '../verdict.ts';
import type { History, Moment } from './history.ts';

export const LEADERS = ['kube-scheduler', 'kube-controller-manager'] as const;
type Leader = (typeof LEADERS)[number];

const DEFAULT_LEASE_SECONDS = 15;

function leaderProblem(name: Leader, plane: PlaneState, history: History, moment: Moment): string | undefined {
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
  return age <= leaseDurationSeconds / 3 ? undefined : `${name} on ${host} has not been seen to renew its lease`;
}

export function judgeLeaders(plane: PlaneState, history: History, moment: Moment): Verdict {
  const problems = LEADERS.flatMap((name) => leaderProblem(name, plane, history, moment) ?? []);
  return verdict({ problems, proven: ['the scheduler and controller manager are at work'] });
}
