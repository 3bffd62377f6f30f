import { listResource, type ListFilter } from '../../collect/resources.ts';
import type { Kube } from '../../kube/kube.ts';
import { isDefined, unique } from '../../base/collections.ts';
import { budgetsOver } from '../../forecast/budgets.ts';
import { unlessForbidden } from '../../kube/objects.ts';
import type { Resource, ResourceName, Resources } from '../../model/objects/catalog.ts';
import type { Pod } from '../../model/objects/pod.ts';
import type { Budget } from '../../model/objects/workloads.ts';
import { withRelaxedBudgets } from '../../state/fixes.ts';

const TRIMMED = 'trimmed';

export const podsOn = (kube: Kube, node: string, signal?: AbortSignal): Promise<Pod[]> =>
  listResource(kube, 'pods', { fieldSelector: `spec.nodeName=${node}`, signal });

/** The namespaces in which a budget covers one of the pods. */
export function guardedNamespaces(pods: Pod[], budgets?: Budget[]): string[] {
  const guarded = pods.filter((pod) => budgetsOver(pod, budgets).length > 0);
  return unique(guarded.map(({ metadata }) => metadata.namespace).filter(isDefined));
}

/** For a list that only improves the forecast, and that the kubeconfig may not be allowed to read. */
const listIfAllowed = <Name extends ResourceName>(
  kube: Kube,
  name: Name,
  filter: ListFilter,
): Promise<Resource<Name>[] | undefined> => unlessForbidden(listResource(kube, name, filter));

/** One namespace's pods and their budgets, owners and quotas, or without one, the whole cluster's. */
export async function readNamespace(kube: Kube, namespace?: string, signal?: AbortSignal): Promise<Resources> {
  const filter = { namespace, signal, mirrorAs: namespace ? undefined : TRIMMED };
  const [pods, budgets, deployments, statefulSets, resourceQuotas] = await Promise.all([
    listResource(kube, 'pods', filter),
    listResource(kube, 'budgets', filter),
    listIfAllowed(kube, 'deployments', filter),
    listIfAllowed(kube, 'statefulSets', filter),
    listIfAllowed(kube, 'resourceQuotas', filter),
  ]);
  return { pods, budgets, deployments, statefulSets, resourceQuotas };
}

/** What a forecast needs, as it is now. */
export async function readDrainInputs(kube: Kube, signal?: AbortSignal): Promise<Resources> {
  const filter = { signal, mirrorAs: TRIMMED };
  const [nodes, daemonSets, persistentVolumes, namespaces, limitRanges, csiNodes, workloads] = await Promise.all([
    listResource(kube, 'nodes', filter),
    listIfAllowed(kube, 'daemonSets', filter),
    listIfAllowed(kube, 'persistentVolumes', filter),
    listIfAllowed(kube, 'namespaces', filter),
    listIfAllowed(kube, 'limitRanges', filter),
    listIfAllowed(kube, 'csiNodes', filter),
    readNamespace(kube, undefined, signal),
  ]);
  return withRelaxedBudgets(kube, {
    nodes,
    daemonSets,
    persistentVolumes,
    namespaces,
    limitRanges,
    csiNodes,
    ...workloads,
  });
}
