import { undoStages } from '../../../playbooks/fix.ts';
import { sh } from '../../base/shell.ts';
import { listOf } from '../../base/words.ts';
import { unlessForbidden } from '../../kube/objects.ts';
import type { AppliedFix } from '../../model/remedy.ts';
import { readFixes } from '../../state/fixes.ts';
import type { ChangeKind } from '../kind.ts';

const isTemporary = ({ temporary }: AppliedFix): boolean => temporary === true;

export const temporaryFixes: ChangeKind = {
  id: 'temporary-fix',
  title: 'the temporary fixes',
  keptIn: 'cluster',
  async list(kube) {
    return (await readFixes(kube)).filter(isTemporary).map((fix) => ({
      objects: fix.objects,
      description: `Relaxed until the upgrade ends: ${listOf(fix.objects.slice(0, 1))}.`,
      undo: sh`upgrade fix --undo ${fix.check}`,
    }));
  },
  undoAt: ['upgrade-end'],
  async undo(kube, { runStages }) {
    const fixes = (await unlessForbidden(readFixes(kube)))?.filter(isTemporary);
    if (fixes?.length) await runStages((version) => undoStages(fixes, version));
  },
};
