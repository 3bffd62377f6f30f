/** Objects as the API sends them. A Snapshot keeps only some of their fields. */
import type * as k8s from '@kubernetes/client-node';
import type { Resource, ResourceName } from './catalog.ts';
import type { Json } from './shape.ts';
import type { Workload } from './workloads.ts';

export type LiveMetadata = Json<k8s.V1ObjectMeta> & { name: string };
type Live<Model> = Omit<Json<Model>, 'metadata'> & { metadata: LiveMetadata };

export type LivePod = Live<k8s.V1Pod>;
export type LiveService = Live<k8s.V1Service>;
export type Lease = Live<k8s.V1Lease>;
/** A Deployment, StatefulSet or DaemonSet. */
export type LiveWorkload = Workload & { spec?: Pick<k8s.V1DaemonSetSpec, 'updateStrategy'> };

interface Models {
  nodes: Live<k8s.V1Node>;
  pods: LivePod;
  namespaces: Live<k8s.V1Namespace>;
  services: LiveService;
  secrets: Live<k8s.V1Secret>;
  events: Live<k8s.CoreV1Event>;
  configMaps: Live<k8s.V1ConfigMap>;
  endpointSlices: Live<k8s.V1EndpointSlice>;
  deployments: LiveWorkload;
  statefulSets: LiveWorkload;
  daemonSets: LiveWorkload;
  replicaSets: Live<k8s.V1ReplicaSet>;
  controllerRevisions: Live<k8s.V1ControllerRevision>;
  crds: Live<k8s.V1CustomResourceDefinition>;
  apiServices: Live<k8s.V1APIService>;
  leases: Lease;
  networkPolicies: Live<k8s.V1NetworkPolicy>;
}

export type ApiResource = ResourceName | keyof Models;

/** An object of a kind that has no type here. */
export interface AnyObject {
  apiVersion: string;
  kind: string;
  metadata: LiveMetadata;
  [field: string]: unknown;
}

export type LiveObject<Name> = Name extends keyof Models
  ? Models[Name]
  : Name extends ResourceName
    ? Resource<Name>
    : AnyObject;

export type { VersionInfo } from '@kubernetes/client-node';
