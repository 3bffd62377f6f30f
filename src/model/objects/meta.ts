import type * as k8s from '@kubernetes/client-node';
import { boolean, type Kept, number, type Shape, stringMap, text } from './shape.ts';

export const metadata = {
  'name!': text,
  namespace: text,
  uid: text,
  generation: number,
  creationTimestamp: text,
  deletionTimestamp: text,
  finalizers: [text],
  labels: stringMap,
  annotations: stringMap,
  ownerReferences: [{ apiVersion: text, 'kind!': text, 'name!': text, uid: text, controller: boolean }],
} satisfies Shape<k8s.V1ObjectMeta>;

export const condition = {
  'type!': text,
  'status!': text,
  reason: text,
  message: text,
  lastHeartbeatTime: text,
  lastTransitionTime: text,
} satisfies Shape<k8s.V1NodeCondition>;

const requirement = { 'key!': text, 'operator!': text, values: [text] } satisfies Shape<k8s.V1LabelSelectorRequirement>;

export const labelSelector = {
  matchLabels: stringMap,
  matchExpressions: [requirement],
} satisfies Shape<k8s.V1LabelSelector>;

export const nodeSelectorTerm = {
  matchExpressions: [requirement],
  matchFields: [requirement],
} satisfies Shape<k8s.V1NodeSelectorTerm>;

/** An object of this shape, with its metadata. */
export type ObjectOf<Of> = { metadata: Metadata } & Kept<Of>;

export type Metadata = Kept<typeof metadata>;
export type OwnerReference = Kept<(typeof metadata.ownerReferences)[0]>;
export type Condition = Kept<typeof condition>;
export type Requirement = Kept<typeof requirement>;
export type LabelSelector = Kept<typeof labelSelector>;
export type NodeSelectorTerm = Kept<typeof nodeSelectorTerm>;
