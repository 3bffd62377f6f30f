import { z } from 'zod';
import { labelSelector, metadata, text } from './meta.ts';

const names = z.array(text);

const policyRule = z
  .object({ verbs: names, apiGroups: names, resources: names, resourceNames: names, nonResourceURLs: names })
  .partial();

/** A Role or a ClusterRole. */
export const role = z.object({
  metadata,
  rules: z.array(policyRule).optional(),
  aggregationRule: z.object({ clusterRoleSelectors: z.array(labelSelector).optional() }).optional(),
});

/** A RoleBinding or a ClusterRoleBinding. */
export const roleBinding = z.object({
  metadata,
  roleRef: z.object({ kind: text, name: text }),
  subjects: z.array(z.object({ kind: text, name: text, namespace: text.optional() })).optional(),
});

export type PolicyRule = z.infer<typeof policyRule>;
export type Role = z.infer<typeof role>;
export type RoleBinding = z.infer<typeof roleBinding>;
