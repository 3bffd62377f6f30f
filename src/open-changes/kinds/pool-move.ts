import { objectsOnce } from '../../kube/objects.ts';
import { POOL_MOVE } from '../../model/pool-move.ts';
import { Store } from '../../state/store.ts';
import type { ChangeKind } from '../kind.ts';

export const poolMove: ChangeKind = {
  id: 'pool-move',
  title: 'an unfinished move of a Calico pool',
  keptIn: 'cluster',
  async list(kube) {
    const move = await new Store(POOL_MOVE).read(objectsOnce(kube));
    if (!move) return [];
    const description = `The move of the pods from ${move.from} to ${move.to} is unfinished.`;
    return [{ objects: [`IPPool/${move.pool}`], description, finish: 'upgrade fix cidr-overlap' }];
  },
};
