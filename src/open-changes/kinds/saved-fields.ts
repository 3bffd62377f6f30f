import { savedFieldsOf } from '../../actions/keep-fields.ts';
import { objectsOnce } from '../../kube/objects.ts';
import type { ChangeKind } from '../kind.ts';

const ADDONS = { coredns: 'Deployment', 'kube-proxy': 'DaemonSet' };

/** Edits to CoreDNS or kube-proxy that were saved before kubeadm ran, and are not yet restored. */
export const savedFields: ChangeKind = {
  id: 'saved-fields',
  title: 'saved edits to CoreDNS and kube-proxy',
  keptIn: 'cluster',
  async list(kube, { resume }) {
    const changes = Object.entries(ADDONS).map(async ([name, kind]) => {
      if (!(await savedFieldsOf(name).read(objectsOnce(kube)))) return [];
      const description = `Your edits to ${name} were saved before kubeadm ran, and are not yet restored.`;
      return [{ objects: [`${kind}/kube-system/${name}`], description, finish: resume }];
    });
    return (await Promise.all(changes)).flat();
  },
};
