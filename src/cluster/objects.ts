import { CORDON_MARK, PROBE_LABEL } from '../model/marks.ts';
import type { ConfigMap } from '../model/objects/catalog.ts';
import type { Condition, Metadata, OwnerReference } from '../model/objects/meta.ts';
import type { Node } from '../model/objects/node.ts';
import type { Pod } from '../model/objects/pod.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { imageVersion, parseVersion } from './versions.ts';

const CONTROL_PLANE_LABELS = ['node-role.kubernetes.io/control-plane', 'node-role.kubernetes.io/master'];

export const nameOf = (object: { metadata: Metadata }): string => object.metadata.name;

/** `namespace/name`, or the name alone where there is no namespace. */
export function keyOf({ metadata }: { metadata: Metadata }): string {
  return metadata.namespace ? `${metadata.namespace}/${metadata.name}` : metadata.name;
}

/** How a finding names an object. */
export const refOf = (kind: string, object: { metadata: Metadata }): string => `${kind}/${keyOf(object)}`;

export function conditionOf(object: { status?: { conditions?: Condition[] } }, type: string): Condition | undefined {
  return object.status?.conditions?.find((each) => each.type === type);
}

export const isReady = (object: Node | Pod): boolean => conditionOf(object, 'Ready')?.status === 'True';

export function controllerOf(object: { metadata: Metadata }): OwnerReference | undefined {
  return object.metadata.ownerReferences?.find((owner) => owner.controller);
}

export function isControlPlane(node: Node): boolean {
  return CONTROL_PLANE_LABELS.some((label) => node.metadata.labels?.[label] !== undefined);
}

export function isWindows(node: Node): boolean {
  return (node.status?.nodeInfo?.operatingSystem ?? node.metadata.labels?.['kubernetes.io/os']) === 'windows';
}

export const isCordonedByUs = (node: Node): boolean => node.metadata.annotations?.[CORDON_MARK] !== undefined;
export const isProbe = (pod: Pod): boolean => pod.metadata.labels?.[PROBE_LABEL] !== undefined;
export const isMirror = (pod: Pod): boolean => pod.metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined;
export const isFinished = (pod: Pod): boolean => pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';

export const kubeletVersion = (node: Node): string | undefined => parseVersion(node.status?.nodeInfo?.kubeletVersion);

export function internalIp(node: Node): string | undefined {
  return node.status?.addresses?.find((each) => each.type === 'InternalIP')?.address;
}

export function configMapOf(snapshot: Snapshot, name: string, namespace = 'kube-system'): ConfigMap | undefined {
  return snapshot.resources.configMaps?.find(
    ({ metadata }) => metadata.name === name && metadata.namespace === namespace,
  );
}

/** The components of the control plane that have Kubernetes' own version. */
export const KUBE_COMPONENTS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;
export const STATIC_PODS = ['etcd', ...KUBE_COMPONENTS] as const;
export type Component = (typeof STATIC_PODS)[number];

/** The mirror pods of one control-plane component. */
export function componentPods<Each extends Pod>(pods: readonly Each[], component: Component): Each[] {
  return pods.filter(
    ({ metadata }) => metadata.namespace === 'kube-system' && metadata.labels?.component === component,
  );
}

/** What a node runs of a component: by its mirror pod or, without one, by the manifest on the host. */
export function componentVersion(snapshot: Snapshot, node: string, component: Component): string | undefined {
  const pod = componentPods(snapshot.resources.pods ?? [], component).find((each) => each.spec?.nodeName === node);
  return imageVersion(pod?.spec?.containers?.[0]?.image ?? snapshot.hosts?.[node]?.staticPodImages?.[component]);
}

export function zoneOf({ metadata: { labels } }: Node): string {
  return labels?.['topology.kubernetes.io/zone'] ?? labels?.['failure-domain.beta.kubernetes.io/zone'] ?? '';
}

export const clusterIdOf = ({ resources }: Snapshot): string | undefined =>
  resources.namespaces?.find((namespace) => nameOf(namespace) === 'kube-system')?.metadata.uid;

export const byName = (nodes: readonly Node[] = []): Map<string, Node> =>
  new Map(nodes.map((node) => [nameOf(node), node]));

/** Plans ask for each of thousands of nodes. */
const nodeIndexes = new WeakMap<Node[], Map<string, Node>>();

export function nodeNamed({ resources: { nodes = [] } }: Snapshot, name: string): Node | undefined {
  const index = nodeIndexes.get(nodes) ?? byName(nodes);
  nodeIndexes.set(nodes, index);
  return index.get(name);
}
