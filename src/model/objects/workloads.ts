import type * as k8s from '@kubernetes/client-node';
import { condition, labelSelector, nodeSelectorTerm, type ObjectOf } from './meta.ts';
import { inTreeVolumes, podSpec } from './pod.ts';
import { boolean, intOrString, type Kept, number, type Shape, stringMap, text } from './shape.ts';

/** A Deployment, StatefulSet or DaemonSet. */
export const workload = {
  /** For CoreDNS and kube-proxy, the fields that this shape drops: see `addonFields`. */
  otherFields: stringMap,
  spec: {
    replicas: number,
    selector: labelSelector,
    strategy: { type: text, rollingUpdate: { maxSurge: intOrString } },
    template: { metadata: { labels: stringMap }, spec: podSpec },
  },
  status: {
    observedGeneration: number,
    replicas: number,
    updatedReplicas: number,
    readyReplicas: number,
    availableReplicas: number,
    desiredNumberScheduled: number,
    updatedNumberScheduled: number,
    numberReady: number,
    numberAvailable: number,
    conditions: [condition],
  },
} satisfies Shape<k8s.V1Deployment & k8s.V1DaemonSet & { otherFields: Record<string, string> }>;

export const budget = {
  spec: {
    selector: labelSelector,
    minAvailable: intOrString,
    maxUnavailable: intOrString,
    unhealthyPodEvictionPolicy: text,
  },
  status: {
    observedGeneration: number,
    expectedPods: number,
    desiredHealthy: number,
    currentHealthy: number,
    disruptionsAllowed: number,
    disruptedPods: stringMap,
    conditions: [condition],
  },
} satisfies Shape<k8s.V1PodDisruptionBudget>;

export const persistentVolume = {
  spec: {
    claimRef: { namespace: text, name: text },
    nodeAffinity: { required: { 'nodeSelectorTerms!': [nodeSelectorTerm] } },
    accessModes: [text],
    hostPath: { 'path!': text },
    local: { 'path!': text },
    csi: { 'driver!': text },
    ...inTreeVolumes,
  },
} satisfies Shape<k8s.V1PersistentVolume>;

export const job = {
  spec: {
    backoffLimit: number,
    backoffLimitPerIndex: number,
    podFailurePolicy: { rules: [{ 'action!': text, onPodConditions: [{ 'type!': text, status: text }] }] },
  },
  status: { failed: number },
} satisfies Shape<k8s.V1Job>;

export const resourceQuota = {
  spec: {
    scopes: [text],
    scopeSelector: { matchExpressions: [{ 'scopeName!': text, 'operator!': text, values: [text] }] },
  },
  status: { hard: stringMap, used: stringMap },
} satisfies Shape<k8s.V1ResourceQuota>;

export const limitRange = {
  spec: { limits: [{ type: text, default: stringMap, defaultRequest: stringMap }] },
} satisfies Shape<k8s.V1LimitRange>;

export const csiNode = {
  spec: { drivers: [{ 'name!': text, allocatable: { count: number } }] },
} satisfies Shape<k8s.V1CSINode>;

export const service = {
  spec: { type: text, clusterIP: text, clusterIPs: [text], selector: stringMap },
} satisfies Shape<k8s.V1Service>;

export const endpointSlice = {
  endpoints: [
    { nodeName: text, conditions: { ready: boolean }, targetRef: { kind: text, name: text, namespace: text } },
  ],
} satisfies Shape<k8s.V1EndpointSlice>;

export const webhook = {
  'name!': text,
  failurePolicy: text,
  clientConfig: { service: { 'namespace!': text, 'name!': text } },
  namespaceSelector: labelSelector,
  objectSelector: labelSelector,
  matchConditions: [{ 'name!': text }],
  rules: [{ operations: [text], apiGroups: [text], resources: [text], scope: text }],
} satisfies Shape<k8s.V1ValidatingWebhook>;

export type Workload = ObjectOf<typeof workload>;
export type Budget = ObjectOf<typeof budget>;
export type PersistentVolume = ObjectOf<typeof persistentVolume>;
export type Job = ObjectOf<typeof job>;
export type ResourceQuota = ObjectOf<typeof resourceQuota>;
export type EndpointSlice = ObjectOf<typeof endpointSlice>;
export type Webhook = Kept<typeof webhook>;
