import type { ResourceName } from './catalog.ts';
import type { ApiResource } from './live.ts';

export interface KindInfo {
  kind: string;
  /** The name in API paths. */
  plural: string;
  /** The versions that may serve it, best first. */
  apiVersions: [string, ...string[]];
  namespaced?: boolean;
  /** Defined by a CRD, so a cluster may not know it at all. */
  custom?: boolean;
}

const RBAC = 'rbac.authorization.k8s.io/v1';
const ADMISSION = 'admissionregistration.k8s.io/v1';
const OPERATOR = 'operator.tigera.io/v1';

const clusterWide = (kind: string, plural: string, ...apiVersions: KindInfo['apiVersions']): KindInfo => ({
  kind,
  plural,
  apiVersions,
});
const namespaced: typeof clusterWide = (...args) => ({ ...clusterWide(...args), namespaced: true });
const custom: typeof clusterWide = (...args) => ({ ...clusterWide(...args), custom: true });
// The CRDs come first: Calico's own API server is optional, and is down whenever the pod network is.
const calico = (kind: string, plural: string): KindInfo =>
  custom(kind, plural, 'crd.projectcalico.org/v1', 'projectcalico.org/v3');

/** Where the API keeps each list of the catalog. */
export const KINDS: Record<ResourceName, KindInfo> = {
  nodes: clusterWide('Node', 'nodes', 'v1'),
  pods: namespaced('Pod', 'pods', 'v1'),
  namespaces: clusterWide('Namespace', 'namespaces', 'v1'),
  services: namespaced('Service', 'services', 'v1'),
  endpointSlices: namespaced('EndpointSlice', 'endpointslices', 'discovery.k8s.io/v1', 'discovery.k8s.io/v1beta1'),
  configMaps: namespaced('ConfigMap', 'configmaps', 'v1'),
  persistentVolumes: clusterWide('PersistentVolume', 'persistentvolumes', 'v1'),
  budgets: namespaced('PodDisruptionBudget', 'poddisruptionbudgets', 'policy/v1', 'policy/v1beta1'),
  deployments: namespaced('Deployment', 'deployments', 'apps/v1'),
  statefulSets: namespaced('StatefulSet', 'statefulsets', 'apps/v1'),
  daemonSets: namespaced('DaemonSet', 'daemonsets', 'apps/v1'),
  jobs: namespaced('Job', 'jobs', 'batch/v1'),
  resourceQuotas: namespaced('ResourceQuota', 'resourcequotas', 'v1'),
  limitRanges: namespaced('LimitRange', 'limitranges', 'v1'),
  csiNodes: clusterWide('CSINode', 'csinodes', 'storage.k8s.io/v1'),
  validatingWebhooks: clusterWide('ValidatingWebhookConfiguration', 'validatingwebhookconfigurations', ADMISSION),
  mutatingWebhooks: clusterWide('MutatingWebhookConfiguration', 'mutatingwebhookconfigurations', ADMISSION),
  roles: namespaced('Role', 'roles', RBAC),
  clusterRoles: clusterWide('ClusterRole', 'clusterroles', RBAC),
  roleBindings: namespaced('RoleBinding', 'rolebindings', RBAC),
  clusterRoleBindings: clusterWide('ClusterRoleBinding', 'clusterrolebindings', RBAC),
  crds: clusterWide('CustomResourceDefinition', 'customresourcedefinitions', 'apiextensions.k8s.io/v1'),
  ipPools: calico('IPPool', 'ippools'),
  bgpPeers: calico('BGPPeer', 'bgppeers'),
  bgpConfigurations: calico('BGPConfiguration', 'bgpconfigurations'),
  clusterInformations: calico('ClusterInformation', 'clusterinformations'),
  felixConfigurations: calico('FelixConfiguration', 'felixconfigurations'),
  installations: custom('Installation', 'installations', OPERATOR),
  tigeraStatuses: custom('TigeraStatus', 'tigerastatuses', OPERATOR),
  ciliumNodes: custom('CiliumNode', 'ciliumnodes', 'cilium.io/v2'),
};

/** Those, and the kinds that only a run reads or writes. */
export const API_KINDS: Record<ApiResource, KindInfo> = {
  ...KINDS,
  secrets: namespaced('Secret', 'secrets', 'v1'),
  events: namespaced('Event', 'events', 'v1'),
  replicaSets: namespaced('ReplicaSet', 'replicasets', 'apps/v1'),
  controllerRevisions: namespaced('ControllerRevision', 'controllerrevisions', 'apps/v1'),
  apiServices: clusterWide('APIService', 'apiservices', 'apiregistration.k8s.io/v1'),
  leases: namespaced('Lease', 'leases', 'coordination.k8s.io/v1'),
  networkPolicies: namespaced('NetworkPolicy', 'networkpolicies', 'networking.k8s.io/v1'),
};

export const RESOURCE_NAMES = Object.keys(KINDS) as ResourceName[];

/** `apps` from `apps/v1`, and the empty string from `v1`. */
export const groupOf = (apiVersion: string): string => apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));

/** As kubectl and RBAC messages write it: `deployments.apps`, `pods`. */
export const qualified = (resource: string, group: string): string => (group ? `${resource}.${group}` : resource);

/** The usual name of a kind in API paths. */
export const pluralOf = (kind: string): string => `${kind.toLowerCase().replace(/y$/, 'ie').replace(/ss$/, 'sse')}s`;
