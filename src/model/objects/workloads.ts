import { z } from 'zod';
import { condition, intOrString, labelSelector, metadata, nodeSelector, stringMap, text } from './meta.ts';
import { podSpec } from './pod.ts';

const count = z.number();

/** A Deployment, StatefulSet or DaemonSet. */
export const workload = z.object({
  metadata,
  spec: z
    .object({
      replicas: count,
      selector: labelSelector,
      template: z.object({ metadata: z.object({ labels: stringMap.optional() }), spec: podSpec }).partial(),
    })
    .partial()
    .optional(),
  status: z
    .object({
      observedGeneration: count,
      replicas: count,
      updatedReplicas: count,
      readyReplicas: count,
      availableReplicas: count,
      desiredNumberScheduled: count,
      updatedNumberScheduled: count,
      numberReady: count,
      numberAvailable: count,
    })
    .partial()
    .optional(),
});

export const budget = z.object({
  metadata,
  spec: z
    .object({
      selector: labelSelector,
      minAvailable: intOrString,
      maxUnavailable: intOrString,
      unhealthyPodEvictionPolicy: text,
    })
    .partial()
    .optional(),
  status: z
    .object({
      observedGeneration: count,
      expectedPods: count,
      desiredHealthy: count,
      currentHealthy: count,
      disruptionsAllowed: count,
      disruptedPods: stringMap,
      conditions: z.array(condition),
    })
    .partial()
    .optional(),
});

export const persistentVolume = z.object({
  metadata,
  spec: z
    .object({
      claimRef: z.object({ namespace: text, name: text }).partial(),
      nodeAffinity: z.object({ required: nodeSelector.optional() }),
    })
    .partial()
    .optional(),
});

export const namespace = z.object({ metadata });

export const service = z.object({
  metadata,
  spec: z
    .object({ type: text, clusterIP: text, clusterIPs: z.array(text), selector: stringMap })
    .partial()
    .optional(),
});

export const endpointSlice = z.object({
  metadata,
  endpoints: z
    .array(
      z.object({
        nodeName: text.optional(),
        conditions: z.object({ ready: z.boolean().optional() }).optional(),
        targetRef: z.object({ kind: text, name: text, namespace: text }).partial().optional(),
      }),
    )
    .optional(),
});

const webhook = z.object({
  name: text,
  failurePolicy: text.optional(),
  clientConfig: z.object({ service: z.object({ namespace: text, name: text }).optional() }).optional(),
  namespaceSelector: labelSelector.optional(),
  objectSelector: labelSelector.optional(),
  matchConditions: z.array(z.object({ name: text })).optional(),
  rules: z
    .array(
      z
        .object({ operations: z.array(text), apiGroups: z.array(text), resources: z.array(text), scope: text })
        .partial(),
    )
    .optional(),
});

export const webhookConfiguration = z.object({ metadata, webhooks: z.array(webhook).optional() });

export type Workload = z.infer<typeof workload>;
export type Budget = z.infer<typeof budget>;
export type PersistentVolume = z.infer<typeof persistentVolume>;
export type Namespace = z.infer<typeof namespace>;
export type Service = z.infer<typeof service>;
export type EndpointSlice = z.infer<typeof endpointSlice>;
export type Webhook = z.infer<typeof webhook>;
export type WebhookConfiguration = z.infer<typeof webhookConfiguration>;
