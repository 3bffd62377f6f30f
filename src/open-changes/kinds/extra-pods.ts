import { removeExtraPods } from '../../actions/drain/surge.ts';
import { listOf } from '../../base/words.ts';
import { keyOf, refOf } from '../../cluster/objects.ts';
import { listResource } from '../../collect/resources.ts';
import { isExtraPod } from '../../forecast/owners.ts';
import { SURGE_MARK } from '../../model/marks.ts';
import type { ChangeKind } from '../kind.ts';

export const extraPods: ChangeKind = {
  id: 'extra-pod',
  title: 'the extra pods of --surge',
  keptIn: 'cluster',
  async list(kube, { resume }) {
    const pods = (await listResource(kube, 'pods', { labelSelector: SURGE_MARK })).filter(isExtraPod);
    const description = `Extra pods of --surge are running: ${listOf(pods.map(keyOf))}.`;
    return pods.length > 0 ? [{ objects: pods.map((pod) => refOf('Pod', pod)), description, finish: resume }] : [];
  },
  // With or without --surge: they may be an earlier run's.
  undoAt: ['run-end'],
  async undo(kube, { seconds, onWait, warn }) {
    const left = await removeExtraPods(kube, { seconds, onWait });
    if (left) warn(left);
  },
};
