import { count } from '../../base/words.ts';
import { refOf } from '../../cluster/objects.ts';
import { listResource } from '../../collect/resources.ts';
import { removeLabelled, removeNamespaces } from '../../gates/probes/remove.ts';
import { objects } from '../../kube/objects.ts';
import { PROBE_LABEL, PROBE_NAMESPACE } from '../../model/marks.ts';
import type { ChangeKind } from '../kind.ts';

export const probes: ChangeKind = {
  id: 'probe',
  title: 'the probe pods',
  keptIn: 'cluster',
  async list(kube) {
    const pods = await listResource(kube, 'pods', { labelSelector: PROBE_LABEL });
    const description = `The gates have ${count(pods.length, 'probe pod')} in the cluster.`;
    // It removes the probes of any earlier run, and changes nothing else.
    const undo = 'upgrade verify';
    return pods.length > 0 ? [{ objects: pods.map((pod) => refOf('Pod', pod)), description, undo }] : [];
  },
  undoAt: ['run-end'],
  async undo(kube, { settings, seconds }) {
    const api = objects({ kube, retrySeconds: seconds });
    await removeLabelled(api, PROBE_LABEL, settings.probeNamespace ?? PROBE_NAMESPACE);
    await removeNamespaces(api);
  },
};
