import {
  type Component,
  componentPods,
  internalIp,
  isControlPlane,
  isWindows,
  KUBE_COMPONENTS,
  kubeletVersion,
  nameOf,
  zoneOf,
} from './objects.ts';
import { groupBy, isDefined } from '../base/collections.ts';
import { listOf } from '../base/words.ts';
import type { HostFacts } from '../model/host-facts.ts';
import { UPGRADING_MARK } from '../model/marks.ts';
import type { Node } from '../model/objects/node.ts';
import type { Pod } from '../model/objects/pod.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { atLeast, imageVersion, minorNumber, newest, oldest, parseVersion } from './versions.ts';

/** How far one node has got. */
export interface NodeVersions {
  name: string;
  address?: string;
  node: Node;
  controlPlane: boolean;
  kubelet?: string;
  /** The kubeadm on disk, and the state of the settings that it writes. Absent where the host was not read. */
  kubeadm?: string;
  settings?: HostFacts['kubeletSettings'];
  apiServer?: string;
  /** The oldest of its API server, controller manager and scheduler. */
  components?: string;
  /** The version that an earlier run was taking it to, when that run left it out of service. */
  leftAt?: string;
}

export const isBehind = (version: string | undefined, target: string): boolean => !version || !atLeast(version, target);

const natural = new Intl.Collator('en', { numeric: true }).compare;

/** Zone by zone, and within a zone worker2 before worker10. */
export function orderWorkers(nodes: readonly Node[]): Node[] {
  return nodes.toSorted((one, other) => natural(zoneOf(one), zoneOf(other)) || natural(nameOf(one), nameOf(other)));
}

/** Every Linux node, in upgrade order: control planes, then workers. */
export function nodeVersionsOf(snapshot: Snapshot): NodeVersions[] {
  const systemPods = (snapshot.resources.pods ?? []).filter((pod) => pod.metadata.namespace === 'kube-system');
  const mirrored = (component: Component): Map<string | undefined, string | undefined> =>
    new Map(componentPods(systemPods, component).map((pod) => [pod.spec?.nodeName, pod.spec?.containers?.[0]?.image]));
  const images = KUBE_COMPONENTS.map((component) => ({ component, byNode: mirrored(component) }));

  const nodeVersions = orderWorkers((snapshot.resources.nodes ?? []).filter((node) => !isWindows(node))).map((node) => {
    const { name, annotations } = node.metadata;
    // The manifest is what kubeadm has done; its mirror pod can lag behind.
    const host = snapshot.hosts?.[name];
    const onDisk = host?.staticPodImages;
    const versions = images.map(({ component, byNode }) => imageVersion(onDisk?.[component] ?? byNode.get(name)));
    const controlPlane = isControlPlane(node) || versions[0] !== undefined;
    // An older kubelet on disk, as an interrupted rollback leaves it, runs from the next restart on.
    const running = kubeletVersion(node);
    const kubelet = running && oldest([running, host?.binaries?.kubelet].filter(isDefined));
    const apiServer = controlPlane ? (versions[0] ?? parseVersion(snapshot.serverVersion) ?? kubelet) : undefined;
    const components = oldest([apiServer, ...versions].filter(isDefined));
    const leftAt = annotations?.[UPGRADING_MARK];
    const versionsOnDisk = { kubeadm: host?.binaries?.kubeadm, settings: host?.kubeletSettings };
    return {
      name,
      address: internalIp(node),
      node,
      controlPlane,
      kubelet,
      ...versionsOnDisk,
      apiServer,
      components,
      leftAt,
    };
  });
  return [...nodeVersions.filter((each) => each.controlPlane), ...nodeVersions.filter((each) => !each.controlPlane)];
}

export interface ApiVersions {
  oldest: string;
  newest: string;
}

/** The range of the API servers' versions, from the best evidence that the snapshot has. */
export function apiVersions(snapshot: Snapshot, nodeVersions: readonly NodeVersions[]): ApiVersions | undefined {
  const hosts = Object.values(snapshot.hosts ?? {});
  const sources = [
    nodeVersions.map((each) => each.apiServer),
    [parseVersion(snapshot.serverVersion)],
    // On a broken control plane, a manifest may be what is missing.
    ...KUBE_COMPONENTS.map((component) => hosts.map((host) => imageVersion(host.staticPodImages?.[component]))),
    [newest(nodeVersions.map((each) => each.kubelet).filter(isDefined))],
    [newest(hosts.map((host) => host.binaries?.kubelet).filter(isDefined))],
  ];
  const versions = sources.map((each) => each.filter(isDefined)).find((each) => each.length > 0) ?? [];
  const [low, high] = [oldest(versions), newest(versions)];
  return low && high ? { oldest: low, newest: high } : undefined;
}

/** Whether the kubeadm of `version` has yet to write this node's kubelet settings. */
export function needsKubeadm({ kubelet, kubeadm = kubelet, settings }: NodeVersions, version: string): boolean {
  if (!kubeadm || isBehind(kubeadm, version)) return true;
  return settings === 'outdated' && (isBehind(kubelet, version) || minorNumber(kubeadm) === minorNumber(version));
}

/** A kubelet that someone upgraded by hand is not finished until it runs on the settings of the target's kubeadm. */
export function kubeletIsDue(versions: NodeVersions, target: string): boolean {
  const { kubelet = '', settings } = versions;
  if (isBehind(kubelet, target)) return true;
  return minorNumber(kubelet) === minorNumber(target) && (needsKubeadm(versions, target) || settings === 'not-loaded');
}

/** Whether any of a node's own parts has yet to reach `target`. */
export function needsUpgrade(versions: NodeVersions, target: string): boolean {
  return kubeletIsDue(versions, target) || (versions.controlPlane && isBehind(versions.components, target));
}

/** `1.33.4 on cp; 1.32.3 on cp2 and cp3`, from pairs of a node and its version. */
export function versionsByNode(pairs: readonly (readonly [string, string])[]): string {
  const groups = [...groupBy(pairs, ([, version]) => version)];
  return groups.map(([version, some]) => `${version} on ${listOf(some.map(([name]) => name))}`).join('; ');
}

/** A sentence for each part that runs another version than `target` on some node, Windows nodes included. */
export function otherVersions(snapshot: Snapshot, target: string): string[] {
  const { nodes = [], pods = [] } = snapshot.resources;
  const systemPods = pods.filter(({ metadata }) => metadata.namespace === 'kube-system');
  const versionsOf = (some: readonly Pod[]): [string | undefined, string | undefined][] =>
    some.map(({ spec }) => [spec?.nodeName, imageVersion(spec?.containers?.[0]?.image)]);
  const parts = {
    'The kubelet': nodes.map((node) => [nameOf(node), kubeletVersion(node)]),
    ...Object.fromEntries(KUBE_COMPONENTS.map((name) => [name, versionsOf(componentPods(systemPods, name))])),
    'kube-proxy': versionsOf(systemPods.filter(({ metadata }) => metadata.labels?.['k8s-app'] === 'kube-proxy')),
  };
  return Object.entries(parts).flatMap(([part, all]) => {
    const others = all.flatMap(([node, version]): [string, string][] =>
      node && version && version !== target ? [[node, version]] : [],
    );
    return others.length > 0 ? `${part} is ${versionsByNode(others)}.` : [];
  });
}

/** The order of a run: control planes first, and within each role the order in which the user named them. */
export function inChosenOrder(nodeVersions: readonly NodeVersions[], chosen: ReadonlySet<string>): NodeVersions[] {
  const places = new Map([...chosen].map((name, index) => [name, index]));
  const placeOf = ({ name }: NodeVersions): number => places.get(name) ?? places.size;
  return nodeVersions.toSorted(
    (one, other) => Number(other.controlPlane) - Number(one.controlPlane) || placeOf(one) - placeOf(other),
  );
}

/** The nodes whose kubelets can reach `target` in this run. None may move while an API server is to stay behind. */
export function kubeletsToMove(
  nodeVersions: readonly NodeVersions[],
  chosen: ReadonlySet<string>,
  target: string,
): NodeVersions[] {
  const held = nodeVersions.some(
    (each) => each.controlPlane && !chosen.has(each.name) && isBehind(each.apiServer, target),
  );
  const behind = nodeVersions.filter((each) => chosen.has(each.name) && kubeletIsDue(each, target));
  return held ? [] : inChosenOrder(behind, chosen);
}
