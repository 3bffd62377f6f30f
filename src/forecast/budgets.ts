import { conditionOf, isFinished, isReady } from '../cluster/objects.ts';
import type { Resources } from '../model/objects/catalog.ts';
import type { Pod } from '../model/objects/pod.ts';
import type { Budget } from '../model/objects/workloads.ts';
import { matchesSelector } from '../cluster/selectors.ts';
import { operatorOf, type BudgetPods } from './operators.ts';
import { createScale, isLive, KINDS_WITHOUT_SCALE, ownerOf } from './owners.ts';
import { SelectorIndex } from './selector-index.ts';

/** A budget's counts, as the disruption controller keeps them. */
export interface Tally extends BudgetPods {
  expected: number;
  healthy: number;
  /** Why the controller cannot count its pods, in which case it allows nothing. */
  failure?: string;
  /** It allows nothing in the cluster as it was read, before any drain is simulated. */
  atZero: boolean;
}

export const isHealthy = (pod: Pod): boolean => isReady(pod) && !pod.metadata.deletionTimestamp;

type Sums = Pick<Tally, 'expected' | 'desired' | 'healthy' | 'failure'>;

export function disruptionsAllowed({ expected, desired, healthy, failure }: Sums): number {
  return failure || expected === 0 ? 0 : Math.max(0, healthy - desired);
}

/** Percentages round up, for minAvailable and maxUnavailable alike. */
function amountOf(value: number | string, total: number): number {
  return typeof value === 'number' ? value : Math.ceil((Number.parseInt(value, 10) * total) / 100);
}

/** It would allow nothing even with every pod healthy. */
export const isTooTight = ({ fullStrength, desired }: Tally): boolean => fullStrength <= desired;

/** Who would put the budget back if it were changed: a known operator, or the object that owns it. */
export function managerOf({ budget, operator }: Tally): string | undefined {
  const [owner] = budget.metadata.ownerReferences ?? [];
  return operator?.name ?? (owner && `the operator of ${owner.kind} ${owner.name}`);
}

function sumsFromSpec({ spec = {} }: Budget, members: Pod[], scale: number): Sums {
  const { minAvailable, maxUnavailable } = spec;
  const healthy = members.filter(isHealthy).length;
  if (typeof minAvailable === 'number') return { expected: members.length, desired: minAvailable, healthy };

  const limit = maxUnavailable ?? minAvailable;
  if (limit === undefined) return { expected: 0, desired: 0, healthy };
  const unscalable = members.map(ownerOf).find((owner) => owner && KINDS_WITHOUT_SCALE.has(owner.kind));
  if (unscalable) return { expected: 0, desired: 0, healthy: 0, failure: `${unscalable.ref} has no replica count` };

  const amount = amountOf(limit, scale);
  return { expected: scale, desired: maxUnavailable === undefined ? amount : Math.max(0, scale - amount), healthy };
}

/** Undefined where the status is absent, or older than the spec. */
function sumsFromStatus(budget: Budget): Sums | undefined {
  const { expectedPods: expected, desiredHealthy: desired, currentHealthy: healthy } = budget.status ?? {};
  const condition = conditionOf(budget, 'DisruptionAllowed');
  if (condition?.reason === 'SyncFailed') {
    const failure = condition.message || 'SyncFailed';
    return { expected: expected ?? 0, desired: desired ?? 0, healthy: healthy ?? 0, failure };
  }
  if ((budget.status?.observedGeneration ?? 0) < (budget.metadata.generation ?? 0)) return undefined;
  if (expected === undefined || desired === undefined || healthy === undefined) return undefined;
  return { expected, desired, healthy };
}

/** For a few pods; `tallyBudgets` is for many. */
export function budgetsOver({ metadata }: Pod, budgets: readonly Budget[] = []): Budget[] {
  return budgets.filter(
    (budget) =>
      budget.metadata.namespace === metadata.namespace && matchesSelector(budget.spec?.selector, metadata.labels),
  );
}

function membersByBudget({ budgets = [], pods = [] }: Resources): Map<Budget, Pod[]> {
  const members = new Map(budgets.map((budget) => [budget, [] as Pod[]]));
  const indexes = new Map<string | undefined, SelectorIndex<Pod[]>>();
  for (const [budget, list] of members) {
    const index = indexes.get(budget.metadata.namespace) ?? new SelectorIndex();
    index.add(budget.spec?.selector, list);
    indexes.set(budget.metadata.namespace, index);
  }
  for (const pod of pods) {
    for (const list of indexes.get(pod.metadata.namespace)?.matching(pod.metadata.labels) ?? []) list.push(pod);
  }
  return members;
}

/** The budgets that cover each pod. Pods under one budget share its Tally. */
export function tallyBudgets(resources: Resources): Map<Pod, Tally[]> {
  const scaleOf = createScale(resources);
  const tallies = new Map<Pod, Tally[]>();
  for (const [budget, members] of membersByBudget(resources)) {
    const { scale, missing } = scaleOf(members);
    const sums = sumsFromStatus(budget) ?? sumsFromSpec(budget, members, scale);
    // The status knows the scale of owners that we have not read, such as custom resources.
    const unseen = typeof budget.spec?.minAvailable === 'number' ? 0 : Math.max(0, sums.expected - scale);
    const fullStrength = Math.max(members.filter(isLive).length + missing + unseen, sums.healthy);
    const operator = operatorOf(budget, members[0]);
    const tally = { budget, members, fullStrength, ...sums, atZero: disruptionsAllowed(sums) === 0, operator };
    for (const pod of members) tallies.set(pod, [...(tallies.get(pod) ?? []), tally]);
  }
  return tallies;
}

/** Each way in which the Eviction API can decide, with the HTTP status of its answer. */
export const VERDICT_STATUS = {
  exempt: 201,
  'no-budget': 201,
  'several-budgets': 500,
  'unready-may-go': 201,
  'budget-failed': 429,
  'budget-spent': 429,
  'within-budget': 201,
} as const;

export type Verdict = keyof typeof VERDICT_STATUS;

export const isAccepted = (verdict: Verdict): boolean => VERDICT_STATUS[verdict] === 201;

function mayGoUnready({ budget, healthy, desired }: Tally): boolean {
  return budget.spec?.unhealthyPodEvictionPolicy === 'AlwaysAllow' || (healthy >= desired && desired > 0);
}

/** The API server's decision, in its own order. */
export function evictionVerdict(pod: Pod, tallies: readonly Tally[]): Verdict {
  if (isFinished(pod) || pod.status?.phase === 'Pending' || pod.metadata.deletionTimestamp) return 'exempt';
  const [tally] = tallies;
  if (!tally) return 'no-budget';
  if (tallies.length > 1) return 'several-budgets';
  if (!isReady(pod) && mayGoUnready(tally)) return 'unready-may-go';
  if (tally.failure) return 'budget-failed';
  return disruptionsAllowed(tally) > 0 ? 'within-budget' : 'budget-spent';
}
