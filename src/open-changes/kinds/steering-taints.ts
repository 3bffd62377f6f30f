import { isMarkedPending, clearPending } from '../../actions/drain/cordon.ts';
import { listOf } from '../../base/words.ts';
import { nameOf } from '../../cluster/objects.ts';
import { PENDING_TAINT } from '../../model/marks.ts';
import type { ChangeKind } from '../kind.ts';

export const steeringTaints: ChangeKind = {
  id: 'steering-taint',
  title: `the taint ${PENDING_TAINT}`,
  keptIn: 'cluster',
  list(_, { snapshot, resume }) {
    const names = (snapshot.resources.nodes ?? []).filter(isMarkedPending).map(nameOf);
    const description = `The taint ${PENDING_TAINT} makes new pods prefer other nodes than ${listOf(names)}.`;
    return names.length > 0 ? [{ objects: names.map((name) => `Node/${name}`), description, finish: resume }] : [];
  },
  undoAt: ['run-end', 'rollback'],
  undo: (kube, { seconds }) => clearPending(kube, undefined, { retrySeconds: seconds }),
};
