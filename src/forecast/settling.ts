import { conditionOf } from '../cluster/objects.ts';
import { statusesOf } from '../cluster/pod-state.ts';
import type { Pod } from '../model/objects/pod.ts';

const SETTLING_MS = 5 * 60_000;
const OVERDUE_MS = 60_000;
const NORMAL_WAITS = ['ContainerCreating', 'PodInitializing'];

/** What is visibly wrong with a pod, such as CrashLoopBackOff or Unschedulable. */
export function faultOf(pod: Pod): string | undefined {
  for (const { state, ready, restartCount = 0 } of statusesOf(pod)) {
    const reason = state?.waiting?.reason;
    if (reason && !NORMAL_WAITS.includes(reason)) return reason;
    if (!ready && restartCount > 0 && state?.terminated?.exitCode) return state.terminated.reason ?? 'Error';
  }
  const scheduled = conditionOf(pod, 'PodScheduled');
  return scheduled?.status === 'False' ? (scheduled.reason ?? 'Unschedulable') : undefined;
}

/** The pod is not healthy, but only lately and with no visible fault, so waiting is likely to help. */
export function isSettling(pod: Pod, now: number, withinMs = SETTLING_MS): boolean {
  const { deletionTimestamp, creationTimestamp } = pod.metadata;
  const since = deletionTimestamp ?? conditionOf(pod, 'Ready')?.lastTransitionTime ?? creationTimestamp;
  return since !== undefined && now - Date.parse(since) < withinMs && !faultOf(pod);
}

/** Its grace period, whose end is what `deletionTimestamp` holds, ran out a while ago, and yet the pod is still there. */
export function isStuckTerminating({ metadata }: Pod, now: number): boolean {
  return metadata.deletionTimestamp !== undefined && now - Date.parse(metadata.deletionTimestamp) > OVERDUE_MS;
}

export function stateOf(pod: Pod): string {
  if (pod.metadata.deletionTimestamp) return 'Terminating';
  return faultOf(pod) ?? (pod.status?.phase === 'Pending' ? 'Pending' : 'not Ready');
}
