import type { z } from 'zod';
import { metadata, type ObjectOf } from './meta.ts';
import * as network from './network.ts';
import { node } from './node.ts';
import { pod } from './pod.ts';
import { role, roleBinding } from './rbac.ts';
import { schemaOf, stringMap } from './shape.ts';
import * as workloads from './workloads.ts';

/** Every list that a Snapshot can hold, with the shape of its items. Each item also has its metadata. */
const SHAPES = {
  nodes: node,
  pods: pod,
  namespaces: {},
  services: workloads.service,
  endpointSlices: workloads.endpointSlice,
  /** Only those of kubeadm, the add-ons and the CNI are kept. */
  configMaps: { data: stringMap },
  persistentVolumes: workloads.persistentVolume,
  budgets: workloads.budget,
  deployments: workloads.workload,
  statefulSets: workloads.workload,
  daemonSets: workloads.workload,
  jobs: workloads.job,
  resourceQuotas: workloads.resourceQuota,
  limitRanges: workloads.limitRange,
  csiNodes: workloads.csiNode,
  validatingWebhooks: { webhooks: [workloads.webhook] },
  mutatingWebhooks: { webhooks: [workloads.webhook] },
  roles: role,
  clusterRoles: role,
  roleBindings: roleBinding,
  clusterRoleBindings: roleBinding,
  crds: {},
  ipPools: network.ipPool,
  bgpPeers: network.bgpPeer,
  bgpConfigurations: network.bgpConfiguration,
  clusterInformations: network.clusterInformation,
  felixConfigurations: network.felixConfiguration,
  installations: network.installation,
  tigeraStatuses: network.tigeraStatus,
  ciliumNodes: network.ciliumNode,
};

export type ResourceName = keyof typeof SHAPES;
export type Resource<Name extends ResourceName> = ObjectOf<(typeof SHAPES)[Name]>;
export type Resources = { [Name in ResourceName]?: Resource<Name>[] };
export type ConfigMap = Resource<'configMaps'>;

export const SCHEMAS = Object.fromEntries(
  Object.entries(SHAPES).map(([name, shape]) => [name, schemaOf({ 'metadata!': metadata, ...shape })]),
) as Record<ResourceName, z.ZodType>;
