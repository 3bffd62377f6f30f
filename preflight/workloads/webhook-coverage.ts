import { PROBE_LABEL, PROBE_NAMESPACE } from '../../src/model/marks.ts';
import type { Pod } from '../../src/model/objects/pod.ts';
import type { Webhook } from '../../src/model/objects/workloads.ts';
import { matchesSelector, type Labels } from '../../src/cluster/selectors.ts';
import type { CheckContext } from '../check.ts';

/** A request that an upgrade, or the cluster's recovery from it, has to get through. */
export interface Need {
  /** Completes "It must admit …". */
  what: string;
  operation: 'CREATE' | 'UPDATE';
  group: string;
  resource: string;
  /** Absent for an object of the whole cluster, except that a Namespace is selected by its own labels. */
  namespace?: string;
  labels?: Labels;
}

const inSystem = (
  what: string,
  operation: Need['operation'],
  group: string,
  resource: string,
  labels?: Labels,
): Need => ({
  what,
  operation,
  group,
  resource,
  namespace: 'kube-system',
  labels,
});

export const CORDONING = 'cordoning and uncordoning';

/** What every run asks of the API. */
export function needsOfRun({ snapshot, settings }: CheckContext): Need[] {
  const probes = { namespace: settings.probeNamespace ?? PROBE_NAMESPACE, labels: { [PROBE_LABEL]: 'true' } };
  const labels = snapshot.resources.nodes?.[0]?.metadata.labels;
  return [
    inSystem('pods in kube-system', 'CREATE', '', 'pods'),
    inSystem('pods in kube-system', 'CREATE', '', 'pods', { 'k8s-app': 'kube-dns' }),
    inSystem("kubeadm's health-check Job", 'CREATE', 'batch', 'jobs'),
    inSystem("kubeadm's ConfigMaps", 'UPDATE', '', 'configmaps'),
    inSystem('the CoreDNS upgrade', 'UPDATE', 'apps', 'deployments', { 'k8s-app': 'kube-dns' }),
    inSystem('the kube-proxy upgrade', 'UPDATE', 'apps', 'daemonsets', { 'k8s-app': 'kube-proxy' }),
    inSystem('leader election', 'UPDATE', 'coordination.k8s.io', 'leases'),
    { what: CORDONING, operation: 'UPDATE', group: '', resource: 'nodes', labels },
    { what: 'probe pods', operation: 'CREATE', group: '', resource: 'pods', ...probes },
  ];
}

/** Needed once, before any drain, and not at all in a namespace that the user names. */
export function needsOfSetUp({ settings }: CheckContext): Need[] {
  const need: Need = {
    what: 'the namespace of the probes',
    operation: 'CREATE',
    group: '',
    resource: 'namespaces',
    namespace: PROBE_NAMESPACE,
  };
  return settings.probeNamespace ? [] : [need];
}

export function replacing({ metadata: { namespace, labels } }: Pod, what = 'replacements for evicted pods'): Need {
  return { what, operation: 'CREATE', group: '', resource: 'pods', namespace, labels };
}

/** An Eviction is an object of its own, without the pod's labels. */
export function evicting({ metadata: { namespace } }: Pod): Need {
  return { what: 'evictions', operation: 'CREATE', group: '', resource: 'pods/eviction', namespace };
}

/** `*` is every resource but no subresource; `pods/*` is pods with all of theirs. */
function namesResource(pattern: string, resource: string): boolean {
  const [wantedName, wantedSub = ''] = pattern.split('/');
  const [name, sub = ''] = resource.split('/');
  return (wantedName === '*' || wantedName === name) && (wantedSub === '*' || wantedSub === sub);
}

function hasRuleFor({ rules = [] }: Webhook, need: Need): boolean {
  const lists = (values: string[] | undefined, value: string): boolean =>
    values?.some((each) => each === '*' || each === value) ?? false;
  return rules.some(
    ({ operations, apiGroups, resources = [], scope = '*' }) =>
      lists(operations, need.operation) &&
      lists(apiGroups, need.group) &&
      lists([scope], need.namespace && need.resource !== 'namespaces' ? 'Namespaced' : 'Cluster') &&
      resources.some((pattern) => namesResource(pattern, need.resource)),
  );
}

/** Returns a test of whether the API server would send a request to a webhook, ignoring its matchConditions. */
export function createCoverage({ snapshot }: CheckContext): (webhook: Webhook, need: Need) => boolean {
  const known = new Map(snapshot.resources.namespaces?.map(({ metadata }) => [metadata.name, metadata.labels]));
  const labelsOf = (name: string): Labels => ({ 'kubernetes.io/metadata.name': name, ...known.get(name) });
  return (webhook, need) =>
    hasRuleFor(webhook, need) &&
    matchesSelector(webhook.objectSelector ?? {}, need.labels) &&
    (!need.namespace || matchesSelector(webhook.namespaceSelector ?? {}, labelsOf(need.namespace)));
}
