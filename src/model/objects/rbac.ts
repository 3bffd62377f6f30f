import type * as k8s from '@kubernetes/client-node';
import { labelSelector, type ObjectOf } from './meta.ts';
import { type Kept, type Shape, text } from './shape.ts';

/** A Role or a ClusterRole. */
export const role = {
  rules: [{ verbs: [text], apiGroups: [text], resources: [text], resourceNames: [text], nonResourceURLs: [text] }],
  aggregationRule: { clusterRoleSelectors: [labelSelector] },
} satisfies Shape<k8s.V1ClusterRole>;

/** A RoleBinding or a ClusterRoleBinding. */
export const roleBinding = {
  'roleRef!': { 'kind!': text, 'name!': text },
  subjects: [{ 'kind!': text, 'name!': text, namespace: text }],
} satisfies Shape<k8s.V1RoleBinding>;

export type PolicyRule = Kept<(typeof role.rules)[0]>;
export type Role = ObjectOf<typeof role>;
export type RoleBinding = ObjectOf<typeof roleBinding>;
