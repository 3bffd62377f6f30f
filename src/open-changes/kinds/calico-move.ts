import { objectsOnce } from '../../kube/objects.ts';
import { CALICO_RECORD } from '../../model/calico.ts';
import { SAVED_MOVE } from '../../state/calico.ts';
import type { ChangeKind } from '../kind.ts';

export const calicoMove: ChangeKind = {
  id: 'addon',
  title: 'an unfinished upgrade of Calico',
  keptIn: 'cluster',
  async list(kube, { resume }) {
    const move = await SAVED_MOVE.read(objectsOnce(kube));
    if (!move) return [];
    const description = move.back
      ? `The upgrade of Calico to ${move.to} failed, and the old objects are not all restored.`
      : `The upgrade of Calico to ${move.to} is unfinished.`;
    return [{ objects: [`ConfigMap/kube-system/${CALICO_RECORD}`], description, finish: resume }];
  },
};
