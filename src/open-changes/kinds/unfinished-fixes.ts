import { sh } from '../../base/shell.ts';
import { readFixes } from '../../state/fixes.ts';
import type { ChangeKind } from '../kind.ts';

export const unfinishedFixes: ChangeKind = {
  id: 'unfinished-fix',
  title: 'unfinished fixes',
  keptIn: 'cluster',
  async list(kube) {
    const fixes = (await readFixes(kube)).filter(({ unfinished }) => unfinished);
    return fixes.map(({ objects, check, title }) => ({
      objects,
      description: `The fix "${title}" may be applied only in part: the run that was changing it did not finish.`,
      finish: sh`upgrade fix ${check}`,
      undo: sh`upgrade fix --undo ${check}`,
    }));
  },
};
