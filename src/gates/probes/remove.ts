import pLimit from 'p-limit';
import { conditionOf } from '../../cluster/objects.ts';
import { type Kind, unlessForbidden, type Objects } from '../../kube/objects.ts';
import { PROBE_LABEL, PROBE_NAMESPACE } from '../../model/marks.ts';
import type { Condition, Metadata } from '../../model/objects/meta.ts';

type Named = { metadata: Metadata; status?: { conditions?: Condition[] } };

/** With no grace period, so that a probe on a dead node goes too. */
export const remove = (api: Objects, resource: Kind, { metadata: { namespace, name } }: Named): Promise<void> =>
  api.delete({ resource, namespace, name }, { gracePeriodSeconds: 0 });

/** What the kubeconfig may not list, it did not create. */
async function labelled(api: Objects, kind: Kind, labelSelector?: string, namespace?: string): Promise<Named[]> {
  const found = api.list<Kind, Named>(kind, { namespace, labelSelector, timeoutSeconds: 5 });
  return (await (kind === 'pods' ? found : unlessForbidden(found))) ?? [];
}

/** Deletes the probe pods, policies and copied secrets that a label selector picks. */
export async function removeLabelled(api: Objects, labelSelector: string, namespace?: string): Promise<void> {
  const removeAll = async (kind: Kind, namespace?: string): Promise<void> => {
    const found = await labelled(api, kind, labelSelector, namespace);
    await pLimit(16).map(found, (object) => remove(api, kind, object));
  };
  await Promise.all([
    removeAll('pods'),
    ...(namespace ? [removeAll('networkPolicies', namespace), removeAll('secrets', namespace)] : []),
  ]);
}

/** While an aggregated API is down, Kubernetes cannot finish deleting any namespace. */
const showsDeadApi = (object: Named): boolean =>
  conditionOf(object, 'Available')?.status === 'False' ||
  conditionOf(object, 'NamespaceDeletionDiscoveryFailure')?.status === 'True';

/** Deletes the namespaces that a run made, except where another run's probes are running. */
export async function removeNamespaces(api: Objects): Promise<void> {
  const [namespaces, pods, apiServices] = await Promise.all([
    labelled(api, 'namespaces', PROBE_LABEL),
    labelled(api, 'pods', PROBE_LABEL),
    labelled(api, 'apiServices'),
  ]);
  // It would stay Terminating, and each run would need a new one. Left empty, it serves the next run.
  if ([...apiServices, ...namespaces].some(showsDeadApi)) return;
  const inUse = new Set(
    pods.filter(({ metadata }) => !metadata.deletionTimestamp).map((pod) => pod.metadata.namespace),
  );
  const idle = namespaces.filter(
    ({ metadata }) =>
      metadata.name.startsWith(PROBE_NAMESPACE) && !inUse.has(metadata.name) && !metadata.deletionTimestamp,
  );
  await Promise.all(idle.map((namespace) => remove(api, 'namespaces', namespace)));
}
