import { isDeepStrictEqual } from 'node:util';
import { fieldAt, withFields } from '../cluster/changes.ts';
import { STATE_NAME } from '../model/marks.ts';
import type { Budget } from '../model/objects/workloads.ts';
import type { AppliedFix, EditChange } from '../model/remedy.ts';

/** In a forecast's copy of a budget only: the limits that it has outside a drain. */
const USUAL_LIMITS = `${STATE_NAME}/usual-limits`;

/** The temporary fixes of one budget, oldest first. */
export function fixesOf({ metadata }: Budget, fixes: readonly AppliedFix[]): { fix: AppliedFix; change: EditChange }[] {
  return fixes.flatMap((fix) =>
    fix.changes
      .filter((change) => change.type === 'edit')
      .filter(({ namespace, name }) => fix.temporary && namespace === metadata.namespace && name === metadata.name)
      .map((change) => ({ fix, change })),
  );
}

/** A fix applies only to the limits that its check saw. */
export const appliesTo = (budget: Budget, { fields }: EditChange): boolean =>
  fields.every(({ path, from }) => isDeepStrictEqual(fieldAt(budget, path), from));

/** The limits of a budget as a merge patch, in which null removes the other limit. */
export const limitsOf = ({ spec }: Budget): string =>
  JSON.stringify({ spec: { minAvailable: spec?.minAvailable ?? null, maxUnavailable: spec?.maxUnavailable ?? null } });

/** Undefined unless this budget has a temporary fix. */
export const usualLimitsOf = ({ metadata }: Budget): string | undefined => metadata.annotations?.[USUAL_LIMITS];

/** Those of a forecast's budgets that a drain may relax. */
export const relaxedAmong = (budgets: readonly Budget[] = []): Budget[] =>
  budgets.filter((budget) => usualLimitsOf(budget) && usualLimitsOf(budget) !== limitsOf(budget));

/** The budget as a drain will have it, with the fixes that relax it. */
export function asInDrain(budget: Budget, fixes: readonly AppliedFix[]): Budget {
  const own = fixesOf(budget, fixes);
  if (own.length === 0) return budget;
  let relaxed = budget;
  for (const { change } of own) if (appliesTo(relaxed, change)) relaxed = withFields(relaxed, change.fields) as Budget;
  const annotations = { ...budget.metadata.annotations, [USUAL_LIMITS]: limitsOf(budget) };
  // The status of a relaxed budget is out of date, so the forecast counts for itself.
  return {
    ...relaxed,
    metadata: { ...budget.metadata, annotations },
    status: relaxed === budget ? budget.status : undefined,
  };
}
