import { z } from 'zod';
import { metadata, stringMap } from './meta.ts';
import * as network from './network.ts';
import { node } from './node.ts';
import { pod } from './pod.ts';
import { role, roleBinding } from './rbac.ts';
import * as workloads from './workloads.ts';

/** Only the ConfigMaps of kubeadm, the add-ons and the CNI are kept. */
const configMap = z.object({ metadata, data: stringMap.optional() });

/** Every list that a Snapshot can hold, with the schema of its items. */
export const SCHEMAS = {
  nodes: node,
  pods: pod,
  namespaces: workloads.namespace,
  services: workloads.service,
  endpointSlices: workloads.endpointSlice,
  configMaps: configMap,
  persistentVolumes: workloads.persistentVolume,
  budgets: workloads.budget,
  deployments: workloads.workload,
  statefulSets: workloads.workload,
  daemonSets: workloads.workload,
  jobs: workloads.job,
  resourceQuotas: workloads.resourceQuota,
  limitRanges: workloads.limitRange,
  csiNodes: workloads.csiNode,
  validatingWebhooks: workloads.webhookConfiguration,
  mutatingWebhooks: workloads.webhookConfiguration,
  roles: role,
  clusterRoles: role,
  roleBindings: roleBinding,
  clusterRoleBindings: roleBinding,
  crds: z.object({ metadata }),
  ipPools: network.ipPool,
  bgpPeers: network.bgpPeer,
  bgpConfigurations: network.bgpConfiguration,
  clusterInformations: network.clusterInformation,
  felixConfigurations: network.felixConfiguration,
  installations: network.installation,
  tigeraStatuses: network.tigeraStatus,
  ciliumNodes: network.ciliumNode,
};

export type ResourceName = keyof typeof SCHEMAS;
export type Resource<Name extends ResourceName> = z.infer<(typeof SCHEMAS)[Name]>;
export type Resources = { [Name in ResourceName]?: Resource<Name>[] };
export type ConfigMap = z.infer<typeof configMap>;
