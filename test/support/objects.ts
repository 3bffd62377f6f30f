import type { ConfigMap } from '../../src/model/objects/catalog.ts';
import type { Node } from '../../src/model/objects/node.ts';
import type { Pod } from '../../src/model/objects/pod.ts';
import type { Budget, Workload } from '../../src/model/objects/workloads.ts';

type Labels = Record<string, string>;

export const VERSION = '1.32.3';

/** Namespaced builders take `namespace/name`; a bare name is in `default`. */
export function meta(key: string): { namespace: string; name: string } {
  const [first, second] = key.split('/') as [string, string?];
  return second ? { namespace: first, name: second } : { namespace: 'default', name: first };
}

const readyCondition = (ready: boolean) => ({ type: 'Ready', status: ready ? 'True' : 'False' });

export interface NodeOptions {
  controlPlane?: boolean;
  ip?: string;
  version?: string;
  ready?: boolean;
  labels?: Labels;
  annotations?: Labels;
  spec?: Node['spec'];
  status?: Node['status'];
}

export function node(name: string, options: NodeOptions = {}): Node {
  const { controlPlane = false, ip = '192.0.2.10', version = VERSION, ready = true } = options;
  const role = 'node-role.kubernetes.io/control-plane';
  return {
    metadata: {
      name,
      labels: {
        'kubernetes.io/hostname': name,
        'kubernetes.io/os': 'linux',
        ...(controlPlane && { [role]: '' }),
        ...options.labels,
      },
      annotations: options.annotations,
    },
    spec: { taints: controlPlane ? [{ key: role, effect: 'NoSchedule' }] : [], ...options.spec },
    status: {
      addresses: [
        { type: 'InternalIP', address: ip },
        { type: 'Hostname', address: name },
      ],
      allocatable: { cpu: '2', memory: '4Gi', pods: '110' },
      conditions: [readyCondition(ready)],
      nodeInfo: {
        kubeletVersion: `v${version}`,
        containerRuntimeVersion: 'containerd://1.7.24',
        operatingSystem: options.labels?.['kubernetes.io/os'] ?? 'linux',
        architecture: 'amd64',
      },
      ...options.status,
    },
  };
}

export interface PodOptions {
  node?: string;
  /** `Kind/name` of the controller. Without it the pod has none. */
  owner?: string;
  image?: string;
  phase?: string;
  ready?: boolean;
  labels?: Labels;
  annotations?: Labels;
  metadata?: Partial<Pod['metadata']>;
  spec?: Pod['spec'];
  status?: Pod['status'];
}

export function pod(key: string, options: PodOptions = {}): Pod {
  const { phase = 'Running', ready = phase === 'Running', image = 'example.test/app:1.0' } = options;
  const [kind, name] = options.owner?.split('/') ?? [];
  return {
    metadata: {
      ...meta(key),
      uid: `uid-${key}`,
      labels: options.labels,
      annotations: options.annotations,
      ownerReferences: kind && name ? [{ kind, name, controller: true }] : undefined,
      ...options.metadata,
    },
    spec: { nodeName: options.node, containers: [{ name: 'main', image }], ...options.spec },
    status: { phase, conditions: [readyCondition(ready)], ...options.status },
  };
}

export interface WorkloadOptions {
  replicas?: number;
  /** How many replicas are Ready; all, by default. */
  ready?: number;
  image?: string;
  /** The labels of the workload and its pods; `app: NAME`, by default. */
  labels?: Labels;
  podSpec?: Pod['spec'];
}

function workload(key: string, options: WorkloadOptions): Workload {
  const { image = 'example.test/app:1.0', labels = { app: meta(key).name } } = options;
  const spec = { containers: [{ name: meta(key).name, image }], ...options.podSpec };
  return {
    metadata: { ...meta(key), generation: 1, labels },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

/** Serves for a StatefulSet too. */
export function deployment(key: string, options: WorkloadOptions = {}): Workload {
  const { replicas = 1, ready = replicas } = options;
  const { metadata, spec } = workload(key, options);
  const status = { replicas, updatedReplicas: replicas, readyReplicas: ready, availableReplicas: ready };
  return { metadata, spec: { ...spec, replicas }, status: { observedGeneration: 1, ...status } };
}

export function daemonSet(key: string, options: WorkloadOptions = {}): Workload {
  const { replicas = 3, ready = replicas } = options;
  const scheduled = { desiredNumberScheduled: replicas, updatedNumberScheduled: replicas };
  return {
    ...workload(key, options),
    status: { observedGeneration: 1, ...scheduled, numberReady: ready, numberAvailable: ready },
  };
}

/** The pods of a Deployment, one on each of `nodes`, labelled `app: NAME` and named NAME-0, NAME-1, … */
export function replicas(key: string, nodes: (string | undefined)[], options: PodOptions = {}): Pod[] {
  const { name } = meta(key);
  const labels = { app: name, 'pod-template-hash': 'abc12', ...options.labels };
  return nodes.map((on, index) =>
    pod(`${key}-${index}`, { node: on, owner: `ReplicaSet/${name}-abc12`, ...options, labels }),
  );
}

/** Selects `app: NAME` unless the spec says otherwise. Without a status, it is as a hand-written dump has it. */
export function budget(key: string, spec: Budget['spec'], status?: Budget['status']): Budget {
  return {
    metadata: { ...meta(key), generation: 1 },
    spec: { selector: { matchLabels: { app: meta(key).name } }, ...spec },
    status: status && { observedGeneration: 1, ...status },
  };
}

export function configMap(key: string, data: Labels): ConfigMap {
  return { metadata: meta(key), data };
}
