/** An add-on's objects before and after a move. They are kept in the cluster, so that a run from any machine can go either way. */
import type { Addon } from '../addons/contract.ts';
import { moveRecordName, type SavedMove, savedMove } from '../model/addon.ts';
import { Store } from './store.ts';

export const moveStore = ({ name, title }: Addon): Store<SavedMove> =>
  new Store({
    ...{ name: moveRecordName(name), key: 'move.json', version: 1, schema: savedMove },
    ifDamaged: `finish the upgrade of ${title} by hand, and then delete the ConfigMap`,
  });
