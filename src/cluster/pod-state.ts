import { groupBy, unique } from '../base/collections.ts';
import { listOf } from '../base/words.ts';
import type { LivePod, LiveWorkload } from '../model/objects/live.ts';
import type { ContainerStatus, Pod } from '../model/objects/pod.ts';
import { conditionOf, isReady } from './objects.ts';
import { redactText } from '../base/redact.ts';

export const nodeOf = (pod: Pod): string => pod.spec?.nodeName ?? 'no node';

export const isLeaving = (pod: Pod): boolean => pod.metadata.deletionTimestamp !== undefined;

export const isServing = (pod: Pod): boolean => isReady(pod) && !isLeaving(pod);

export const isUnschedulable = (pod: Pod): boolean => conditionOf(pod, 'PodScheduled')?.status === 'False';

/** When the first container started, by its node's clock; undefined unless it is running. */
export const runningSince = (pod: Pod): string | undefined =>
  pod.status?.containerStatuses?.[0]?.state?.running?.startedAt;

/** Those of the init containers first. */
export const statusesOf = ({ status }: Pod): ContainerStatus[] => [
  ...(status?.initContainerStatuses ?? []),
  ...(status?.containerStatuses ?? []),
];

export function addressesOf(pod: LivePod): string[] {
  return pod.status?.podIPs?.map(({ ip }) => ip) ?? (pod.status?.podIP ? [pod.status.podIP] : []);
}

/** The value of a flag of the first container, written as `--name=value`. */
export function flagOf(pod: LivePod, name: string): string | undefined {
  const { command = [], args = [] } = pod.spec?.containers?.[0] ?? {};
  const prefix = `--${name}=`;
  return [...command, ...args].findLast((word) => word.startsWith(prefix))?.slice(prefix.length);
}

/** Why a pod is not serving, much as kubectl's STATUS column says it. */
export function troubleOf(pod: LivePod): string {
  if (isLeaving(pod)) return 'Terminating';
  const { reason, message, phase } = pod.status ?? {};
  if (isUnschedulable(pod)) return `Pending: ${conditionOf(pod, 'PodScheduled')?.message ?? 'it fits on no node'}`;
  if (reason) return redactText(message ? `${reason}: ${message}` : reason);
  for (const { state } of statusesOf(pod)) {
    if (state?.waiting?.reason) return state.waiting.reason;
    if (state?.terminated?.exitCode) return `exited with code ${state.terminated.exitCode}`;
  }
  return phase === 'Running' ? 'Running, but not Ready' : (phase ?? 'Pending');
}

export const isObserved = ({ metadata, status }: LiveWorkload): boolean =>
  (status?.observedGeneration ?? 0) >= (metadata.generation ?? 0);

export function isRolledOut(daemonSet: LiveWorkload): boolean {
  const { desiredNumberScheduled: desired = 0, updatedNumberScheduled = 0, numberReady = 0 } = daemonSet.status ?? {};
  return isObserved(daemonSet) && desired > 0 && updatedNumberScheduled >= desired && numberReady >= desired;
}

/** `calico-node is not Ready on a and b: CrashLoopBackOff`, once for each kind of trouble. */
export function describeUnready(name: string, pods: readonly LivePod[]): string[] {
  return [...groupBy(pods, troubleOf)].map(
    ([trouble, alike]) => `${name} is not Ready on ${listOf(unique(alike.map(nodeOf)))}: ${trouble}`,
  );
}
