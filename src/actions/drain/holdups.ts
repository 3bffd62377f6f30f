import { duration, listOf } from '../../base/words.ts';
import { conditionOf, isFinished, keyOf } from '../../cluster/objects.ts';
import { statusesOf } from '../../cluster/pod-state.ts';
import { budgetsOver, isHealthy, tallyBudgets } from '../../forecast/budgets.ts';
import { indexWorkloads, isLive, workloadRef } from '../../forecast/owners.ts';
import { stateOf } from '../../forecast/settling.ts';
import type { Resources } from '../../model/objects/catalog.ts';
import type { Pod } from '../../model/objects/pod.ts';

/** Why an evicted pod is still there. The words stay the same from one poll to the next. */
export function whyTerminating(pod: Pod, now: number): string {
  const { finalizers = [], deletionTimestamp } = pod.metadata;
  const subject = `pod ${keyOf(pod)}`;
  if (!deletionTimestamp) return `${subject} is being evicted`;
  const inGrace = Date.parse(deletionTimestamp) > now && !isFinished(pod);
  const grace = pod.spec?.terminationGracePeriodSeconds;
  if (inGrace) return `${subject} is still stopping, within its grace period${grace ? ` of ${duration(grace)}` : ''}`;
  if (finalizers.length > 0) return `${subject} is held by its finalizer ${listOf(finalizers)}`;
  if (isFinished(pod)) return `${subject} has stopped, and its kubelet has yet to release its volumes and network`;
  return `${subject} is past its grace period, and its kubelet has not yet reported it stopped`;
}

/** In the scheduler's or the kubelet's own words, where they have any. */
export function whyUnready(pod: Pod): string {
  const scheduled = conditionOf(pod, 'PodScheduled');
  if (scheduled?.status === 'False' && scheduled.message) {
    return `${pod.metadata.name} is Pending: ${scheduled.message.replace(/\.? preemption: .*|\.$/s, '')}`;
  }
  const message = statusesOf(pod).find(({ state }) => state?.waiting?.message)?.state?.waiting?.message;
  return `${pod.metadata.name} is ${stateOf(pod)}${message ? `: ${message}` : ''}`;
}

/** What the pod's budget is waiting for, from a fresh read of its namespace. */
export function whyBudgetHolds(pod: Pod, resources: Resources): string | undefined {
  const [budget] = budgetsOver(pod, resources.budgets);
  if (!budget) return undefined;
  const [tally] = [...tallyBudgets({ ...resources, budgets: [budget] }).values()][0] ?? [];
  const unready = (tally?.members ?? []).filter((member) => !isHealthy(member) && !isFinished(member));
  const replacements = unready.filter(isLive);
  if (replacements.length > 0) return `it waits for ${listOf(replacements.map(whyUnready), 2)}`;

  const owner = indexWorkloads(resources).get(workloadRef(pod));
  const failure = owner && conditionOf(owner, 'ReplicaFailure');
  if (failure?.status === 'True') return `no replacement could be created: ${failure.message}`;
  if (unready[0]) return whyTerminating(unready[0], Date.now());
  const operator = tally?.operator;
  return operator?.release && `${operator.name} lets it go provided that ${operator.release.provided}`;
}
