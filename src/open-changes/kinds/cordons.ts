import { uncordon } from '../../actions/drain/cordon.ts';
import { listOf } from '../../base/words.ts';
import { isCordonedByUs, nameOf } from '../../cluster/objects.ts';
import { listResource } from '../../collect/resources.ts';
import { UPGRADING_MARK } from '../../model/marks.ts';
import type { Node } from '../../model/objects/node.ts';
import type { ChangeKind } from '../kind.ts';

const isMarked = (node: Node): boolean =>
  isCordonedByUs(node) || node.metadata.annotations?.[UPGRADING_MARK] !== undefined;

/** A node from the start of its drain until it has passed its gate. Only a plan knows when it may take pods again. */
export const cordons: ChangeKind = {
  id: 'cordon',
  title: 'the cordons',
  keptIn: 'cluster',
  list(_, { snapshot, resume }) {
    const names = (snapshot.resources.nodes ?? []).filter(isMarked).map(nameOf);
    const description = `Taken out of service by a run, and not yet finished: ${listOf(names)}.`;
    return names.length > 0 ? [{ objects: names.map((name) => `Node/${name}`), description, finish: resume }] : [];
  },
  undoAt: ['rollback'],
  async undo(kube) {
    for (const node of (await listResource(kube, 'nodes')).filter(isMarked)) await uncordon(kube, nameOf(node));
  },
};
