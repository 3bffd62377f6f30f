import { controllerOf, isFinished, isMirror, isProbe, keyOf } from '../cluster/objects.ts';
import type { Agreed } from '../model/consent.ts';
import type { Pod } from '../model/objects/pod.ts';
import type { Workload } from '../model/objects/workloads.ts';
import { ignoredBy } from '../cluster/ignore.ts';
import type { Settings } from '../settings/index.ts';
import { isExtraPod, isLive, workloadRef } from './owners.ts';

/** The user's choices that change what a drain does to a pod. */
export type DrainChoices = Pick<Settings, 'deleteEmptyDirData' | 'force'> &
  Partial<Pick<Settings, 'surge' | 'waitForJobsSeconds' | 'ignore'>> &
  Agreed;

/** What an eviction would destroy permanently. */
export type Loss = 'empty-dir' | 'no-controller' | 'deleted-daemonset';

export interface Filtered {
  /** The drain leaves the pod where it is. */
  stays: boolean;
  losses: Loss[];
}

export function isDaemonSetPod(pod: Pod): boolean {
  const owner = controllerOf(pod);
  return owner?.kind === 'DaemonSet' && (owner.apiVersion ?? 'apps/v1') === 'apps/v1';
}

export const isRunningJob = (pod: Pod): boolean => controllerOf(pod)?.kind === 'Job' && isLive(pod);

/** The drain lets the pod run to its end, rather than evict it. */
export function isAwaitedJob(pod: Pod, choices: DrainChoices): boolean {
  if (choices.waitForJobsSeconds === undefined || !isRunningJob(pod)) return false;
  return !ignoredBy(choices, 'interrupted-jobs', [workloadRef(pod)]);
}

/** kubectl's filters, with --ignore-daemonsets. Where DaemonSets were not read, each is assumed to exist. */
export function createFilter(daemonSets: readonly Workload[] | undefined): (pod: Pod) => Filtered {
  const known = daemonSets && new Set(daemonSets.map(keyOf));
  const ownerExists = (pod: Pod): boolean => known?.has(`${pod.metadata.namespace}/${controllerOf(pod)?.name}`) ?? true;

  return (pod) => {
    if (isProbe(pod) || isMirror(pod)) return { stays: true, losses: [] };
    if (isFinished(pod) || isExtraPod(pod)) return { stays: false, losses: [] };
    if (isDaemonSetPod(pod) && ownerExists(pod)) return { stays: true, losses: [] };
    // Someone else has deleted it, so the drain only waits and destroys nothing.
    if (pod.metadata.deletionTimestamp) return { stays: false, losses: [] };

    const losses: Loss[] = [];
    if (isDaemonSetPod(pod)) losses.push('deleted-daemonset');
    if (pod.spec?.volumes?.some((volume) => volume.emptyDir)) losses.push('empty-dir');
    if (!controllerOf(pod)) losses.push('no-controller');
    return { stays: false, losses };
  };
}
