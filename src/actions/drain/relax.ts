// `upgrade fix` only records that a budget may be relaxed. A drain does it once the budget refuses an eviction, and
// puts it back when it ends. The record changes first and last, so that after a kill it still shows what to put back.
import pLimit, { type LimitFunction } from 'p-limit';
import { inverseOf } from '../../cluster/changes.ts';
import { isHealthy, tallyBudgets } from '../../forecast/budgets.ts';
import { appliesTo, fixesOf } from '../../forecast/relaxed.ts';
import { isSettling } from '../../forecast/settling.ts';
import type { Kube } from '../../kube/kube.ts';
import { objects, unlessForbidden } from '../../kube/objects.ts';
import type { Budget } from '../../model/objects/workloads.ts';
import { readFixes, recordFix } from '../../state/fixes.ts';
import { ChangedSince, edit } from '../changes.ts';
import { readNamespace } from './fresh.ts';

/** Drains that run at the same time take turns with the record. */
const queues = new WeakMap<Kube, LimitFunction>();

function inTurn(kube: Kube, work: () => Promise<void>): Promise<void> {
  const queue = queues.get(kube) ?? pLimit(1);
  queues.set(kube, queue);
  return queue(work);
}

/** Relaxes a budget that allows no eviction, unless a pod that is starting or stopping may change that. */
export function relaxBudget(kube: Kube, { metadata: { namespace, name } }: Budget): Promise<void> {
  return inTurn(kube, async () => {
    const resources = await readNamespace(kube, namespace);
    const tally = [...tallyBudgets(resources).values()].flat().find(({ budget }) => budget.metadata.name === name);
    if (!tally?.atZero || tally.members.some((pod) => !isHealthy(pod) && isSettling(pod, Date.now()))) return;
    const next = fixesOf(tally.budget, await readFixes(kube)).find(({ change }) => appliesTo(tally.budget, change));
    if (!next) return;
    await recordFix(kube, next.fix.id, { ...next.fix, waiting: false });
    await edit(objects({ kube }), next.change);
  });
}

/** Puts back every relaxed budget. One that someone has edited since stays as it is. */
export function putBudgetsBack(kube: Kube, retrySeconds?: number): Promise<void> {
  const api = objects({ kube, retrySeconds });
  return inTurn(kube, async () => {
    const fixes = (await unlessForbidden(readFixes(kube, api))) ?? [];
    for (const fix of fixes.filter(({ temporary, waiting }) => temporary && !waiting).toReversed()) {
      for (const change of fix.changes.filter((each) => each.type === 'edit')) {
        await edit(api, inverseOf(change)).catch((error: unknown) => {
          if (!(error instanceof ChangedSince)) throw error;
        });
      }
      await recordFix(kube, fix.id, { ...fix, waiting: true });
    }
  });
}
