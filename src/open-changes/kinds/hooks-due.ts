import { listOf } from '../../base/words.ts';
import { nameOf } from '../../cluster/objects.ts';
import { HOOKS_DUE_MARK } from '../../model/marks.ts';
import type { ChangeKind } from '../kind.ts';

export const hooksDue: ChangeKind = {
  id: 'hooks-due',
  title: 'afterNode hooks that must still run',
  keptIn: 'cluster',
  list(_, { snapshot: { resources }, resume }) {
    const names = (resources.nodes ?? []).filter(({ metadata }) => metadata.annotations?.[HOOKS_DUE_MARK]).map(nameOf);
    const description = `The afterNode hooks must still run for ${listOf(names)}. Use the same upgrade.yaml.`;
    return names.length > 0 ? [{ objects: names.map((name) => `Node/${name}`), description, finish: resume }] : [];
  },
};
