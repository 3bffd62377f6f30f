import type { Resources } from '../../src/model/objects/catalog.ts';
import { SCHEMAS } from '../../src/model/objects/catalog.ts';
import type { Pod } from '../../src/model/objects/pod.ts';
import { SNAPSHOT_FORMAT, type Snapshot } from '../../src/model/snapshot.ts';
import { configMap, daemonSet, deployment, node, pod, replicas, VERSION } from './objects.ts';

const NODES = ['cp', 'worker', 'worker2'];
const COREDNS = 'registry.k8s.io/coredns/coredns:v1.11.3';

const clusterConfiguration = (version: string) => `apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v${version}
imageRepository: registry.k8s.io
certificatesDir: /etc/kubernetes/pki
etcd:
  local:
    dataDir: /var/lib/etcd
networking:
  dnsDomain: cluster.local
  podSubnet: 10.244.0.0/16
  serviceSubnet: 10.96.0.0/12
`;

/** The mirror pods of one control plane. */
export function controlPlanePods(on: string, version = VERSION): Pod[] {
  return ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'etcd'].map((component) =>
    pod(`kube-system/${component}-${on}`, {
      node: on,
      owner: `Node/${on}`,
      image: component === 'etcd' ? 'registry.k8s.io/etcd:3.5.16-0' : `registry.k8s.io/${component}:v${version}`,
      labels: { component, tier: 'control-plane' },
      annotations: { 'kubernetes.io/config.mirror': 'hash' },
    }),
  );
}

/** A healthy kubeadm cluster of `cp`, `worker` and `worker2`, with no CNI objects. Every list was read. */
export function healthyResources(version = VERSION): Required<Resources> {
  const proxy = { image: `registry.k8s.io/kube-proxy:v${version}`, labels: { 'k8s-app': 'kube-proxy' } };
  const dns = { image: COREDNS, labels: { 'k8s-app': 'kube-dns' } };
  const tolerations = [{ key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' }];
  return {
    ...(Object.fromEntries(Object.keys(SCHEMAS).map((name) => [name, []])) as unknown as Required<Resources>),
    nodes: NODES.map((name, index) =>
      node(name, {
        controlPlane: name === 'cp',
        ip: `192.0.2.${10 + index}`,
        version,
        spec: { podCIDR: `10.244.${index}.0/24`, podCIDRs: [`10.244.${index}.0/24`] },
      }),
    ),
    pods: [
      ...controlPlanePods('cp', version),
      ...NODES.map((on) => pod(`kube-system/kube-proxy-${on}`, { node: on, owner: 'DaemonSet/kube-proxy', ...proxy })),
      ...replicas('kube-system/coredns', ['cp', 'worker'], { ...dns, spec: { tolerations } }),
    ],
    namespaces: ['default', 'kube-system', 'kube-node-lease'].map((name) => ({
      metadata: { name, labels: { 'kubernetes.io/metadata.name': name } },
    })),
    services: [
      { metadata: { namespace: 'default', name: 'kubernetes' }, spec: { clusterIP: '10.96.0.1' } },
      { metadata: { namespace: 'kube-system', name: 'kube-dns' }, spec: { clusterIP: '10.96.0.10' } },
    ],
    deployments: [deployment('kube-system/coredns', { ...dns, replicas: 2 })],
    daemonSets: [daemonSet('kube-system/kube-proxy', proxy)],
    configMaps: [configMap('kube-system/kubeadm-config', { ClusterConfiguration: clusterConfiguration(version) })],
  };
}

export interface SnapshotOptions extends Partial<Snapshot> {
  version?: string;
  /** Objects to add to the healthy cluster's. `resources` replaces whole lists instead; `undefined` means not read. */
  add?: Resources;
}

export function snapshot({ version = VERSION, add = {}, resources, ...rest }: SnapshotOptions = {}): Snapshot {
  const lists: Record<string, unknown[] | undefined> = { ...healthyResources(version), ...resources };
  for (const [name, items] of Object.entries(add)) lists[name] = [...(lists[name] ?? []), ...(items ?? [])];
  return {
    kind: 'UpgradeSnapshot',
    formatVersion: SNAPSHOT_FORMAT,
    takenAt: '2026-01-15T12:00:00Z',
    serverVersion: `v${version}`,
    resources: lists as Resources,
    gaps: [],
    ...rest,
  };
}
