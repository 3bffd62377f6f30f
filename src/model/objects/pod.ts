import { z } from 'zod';
import {
  condition,
  intOrString,
  labelSelector,
  metadata,
  nodeSelector,
  nodeSelectorTerm,
  stringMap,
  text,
} from './meta.ts';

const envVar = z.object({
  name: text,
  /** Kept only where a check reads it. */
  value: text.optional(),
  valueFrom: z
    .object({
      fieldRef: z.object({ fieldPath: text }),
      configMapKeyRef: z.object({ name: text.optional(), key: text }),
    })
    .partial()
    .optional(),
});

const probe = z
  .object({
    exec: z.object({ command: z.array(text).optional() }),
    httpGet: z.object({ path: text, port: intOrString }).partial(),
  })
  .partial();

const resources = z.object({ requests: stringMap, limits: stringMap }).partial();

const container = z.object({
  name: text,
  image: text.optional(),
  /** `command`, `args` and `env` are kept only for the control plane, the add-ons and the CNI. */
  command: z.array(text).optional(),
  args: z.array(text).optional(),
  env: z.array(envVar).optional(),
  /** These six are kept only for the CNI, but for the mounts of host paths and claims. */
  imagePullPolicy: text.optional(),
  envFrom: z.array(z.object({ configMapRef: z.object({ name: text.optional() }).optional() })).optional(),
  volumeMounts: z.array(z.object({ name: text, mountPath: text, readOnly: z.boolean().optional() })).optional(),
  securityContext: z.object({ privileged: z.boolean().optional() }).optional(),
  readinessProbe: probe.optional(),
  livenessProbe: probe.optional(),

  restartPolicy: text.optional(),
  resources: resources.optional(),
  ports: z.array(z.object({ hostPort: z.number(), protocol: text }).partial()).optional(),
});

const toleration = z.object({ key: text, operator: text, value: text, effect: text }).partial();

const podAffinityTerm = z.object({
  topologyKey: text,
  labelSelector: labelSelector.optional(),
  namespaces: z.array(text).optional(),
  namespaceSelector: labelSelector.optional(),
});

const podAffinity = z.object({ requiredDuringSchedulingIgnoredDuringExecution: z.array(podAffinityTerm).optional() });

const affinity = z
  .object({
    nodeAffinity: z
      .object({
        requiredDuringSchedulingIgnoredDuringExecution: nodeSelector,
        preferredDuringSchedulingIgnoredDuringExecution: z.array(z.object({ preference: nodeSelectorTerm })),
      })
      .partial(),
    podAffinity,
    podAntiAffinity: podAffinity,
  })
  .partial();

const spreadConstraint = z.object({
  maxSkew: z.number(),
  topologyKey: text,
  whenUnsatisfiable: text.optional(),
  labelSelector: labelSelector.optional(),
  matchLabelKeys: z.array(text).optional(),
  minDomains: z.number().optional(),
  nodeAffinityPolicy: text.optional(),
  nodeTaintsPolicy: text.optional(),
});

/** The types of volume whose plugins Kubernetes has dropped. */
export const IN_TREE_VOLUMES = [
  'awsElasticBlockStore',
  'azureDisk',
  'azureFile',
  'cephfs',
  'cinder',
  'flocker',
  'gcePersistentDisk',
  'gitRepo',
  'glusterfs',
  'portworxVolume',
  'quobyte',
  'rbd',
  'scaleIO',
  'storageos',
  'vsphereVolume',
] as const;
export type InTreeVolume = (typeof IN_TREE_VOLUMES)[number];

/** Only the type is kept, and none of its settings. */
const present: z.ZodOptional<z.ZodType<object>> = z.object({}).optional();
export const inTreeVolumes = Object.fromEntries(IN_TREE_VOLUMES.map((type) => [type, present])) as Record<
  InTreeVolume,
  typeof present
>;

const volume = z.object({
  name: text,
  ...inTreeVolumes,
  emptyDir: z.object({ medium: text.optional() }).optional(),
  configMap: z.object({ name: text.optional() }).optional(),
  hostPath: z.object({ path: text, type: text.optional() }).optional(),
  persistentVolumeClaim: z.object({ claimName: text, readOnly: z.boolean().optional() }).optional(),
});

export const podSpec = z
  .object({
    nodeName: text,
    serviceAccountName: text,
    hostNetwork: z.boolean(),
    priority: z.number(),
    priorityClassName: text,
    terminationGracePeriodSeconds: z.number(),
    activeDeadlineSeconds: z.number(),
    overhead: stringMap,
    resources,
    nodeSelector: stringMap,
    affinity,
    topologySpreadConstraints: z.array(spreadConstraint),
    tolerations: z.array(toleration),
    containers: z.array(container),
    initContainers: z.array(container),
    volumes: z.array(volume),
  })
  .partial();

const containerStatus = z.object({
  name: text,
  ready: z.boolean().optional(),
  restartCount: z.number().optional(),
  state: z
    .object({
      waiting: z.object({ reason: text, message: text }).partial(),
      running: z.object({ startedAt: text }).partial(),
      terminated: z.object({ reason: text, exitCode: z.number() }).partial(),
    })
    .partial()
    .optional(),
});

export const pod = z.object({
  metadata,
  spec: podSpec.optional(),
  status: z
    .object({
      phase: text,
      podIP: text,
      conditions: z.array(condition),
      containerStatuses: z.array(containerStatus),
      initContainerStatuses: z.array(containerStatus),
    })
    .partial()
    .optional(),
});

export type Pod = z.infer<typeof pod>;
export type PodSpec = z.infer<typeof podSpec>;
export type Container = z.infer<typeof container>;
export type Toleration = z.infer<typeof toleration>;
export type SpreadConstraint = z.infer<typeof spreadConstraint>;
export type PodAffinityTerm = z.infer<typeof podAffinityTerm>;
