import { uncordon } from '../../actions/drain/cordon.ts';
import { listOf } from '../../base/words.ts';
import { nameOf } from '../../cluster/objects.ts';
import { listResource } from '../../collect/resources.ts';
import { isMidUpgrade } from '../../forecast/node-rules.ts';
import type { ChangeKind } from '../kind.ts';

/** A node from the start of its drain until it has passed its gate. Only a plan knows when it may take pods again. */
export const cordons: ChangeKind = {
  id: 'cordon',
  title: 'the cordons',
  keptIn: 'cluster',
  list(_, { snapshot, resume }) {
    const names = (snapshot.resources.nodes ?? []).filter(isMidUpgrade).map(nameOf);
    const description = `Taken out of service by a run, and not yet finished: ${listOf(names)}.`;
    return names.length > 0 ? [{ objects: names.map((name) => `Node/${name}`), description, finish: resume }] : [];
  },
  undoAt: ['rollback'],
  async undo(kube) {
    for (const node of (await listResource(kube, 'nodes')).filter(isMidUpgrade)) await uncordon(kube, nameOf(node));
  },
};
