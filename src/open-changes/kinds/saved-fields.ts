import { restoreFields, savedFieldsOf } from '../../actions/keep-fields.ts';
import { refText } from '../../cluster/changes.ts';
import { objectsOnce, unlessForbidden } from '../../kube/objects.ts';
import type { ObjectRef } from '../../model/remedy.ts';
import type { ChangeKind } from '../kind.ts';

const ADDONS: ObjectRef[] = [
  { resource: 'deployments', namespace: 'kube-system', name: 'coredns' },
  { resource: 'daemonSets', namespace: 'kube-system', name: 'kube-proxy' },
];

/** Edits to CoreDNS or kube-proxy that were saved before kubeadm ran, and are not yet restored. */
export const savedFields: ChangeKind = {
  id: 'saved-fields',
  title: 'saved edits to CoreDNS and kube-proxy',
  keptIn: 'cluster',
  async list(kube, { resume }) {
    const changes = ADDONS.map(async (object) => {
      const { name } = object;
      if (!(await savedFieldsOf(name).read(objectsOnce(kube)))) return [];
      const description = `Your edits to ${name} were saved before kubeadm ran, and are not yet restored.`;
      return [{ objects: [refText(object)], description, finish: resume }];
    });
    return (await Promise.all(changes)).flat();
  },
  async finish(kube) {
    for (const object of ADDONS) await unlessForbidden(restoreFields({ object }, { kube }));
  },
};
