import { undoStages } from '../../../playbooks/fix.ts';
import { putBudgetsBack } from '../../actions/drain/relax.ts';
import { sh } from '../../base/shell.ts';
import { unlessForbidden } from '../../kube/objects.ts';
import { readFixes } from '../../state/fixes.ts';
import type { ChangeKind } from '../kind.ts';

/** Budgets that a drain has relaxed, and has not put back. */
export const relaxedBudgets: ChangeKind = {
  id: 'relaxed-budget',
  title: 'the relaxed budgets',
  keptIn: 'cluster',
  async list(kube) {
    const relaxed = (await readFixes(kube)).filter(({ temporary, waiting }) => temporary && !waiting);
    return relaxed.map(({ objects, check }) => ({
      objects,
      description: `${objects[0]} is relaxed. The next run puts it back.`,
      undo: sh`upgrade fix --undo ${check}`,
    }));
  },
  finish: (kube) => putBudgetsBack(kube),
  undoAt: ['run-end', 'rollback'],
  undo: (kube, { seconds }) => putBudgetsBack(kube, seconds),
};

/** The permission to relax a budget. It changes nothing by itself, so `status` shows it only among the fixes. */
export const temporaryFixes: ChangeKind = {
  id: 'temporary-fix',
  title: 'the temporary fixes',
  keptIn: 'cluster',
  list: () => [],
  undoAt: ['upgrade-end'],
  async undo(kube, { runStages }) {
    const fixes = (await unlessForbidden(readFixes(kube)))?.filter(({ temporary }) => temporary);
    if (fixes?.length) await runStages((version) => undoStages(fixes, version));
  },
};
