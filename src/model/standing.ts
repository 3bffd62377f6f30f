import { type Component, componentPods, internalIp, isControlPlane, isWindows, kubeletVersion } from './cluster.ts';
import { isDefined } from './collections.ts';
import { orderWorkers } from './drain/window.ts';
import { UPGRADING_MARK } from './marks.ts';
import type { Node } from './objects/node.ts';
import type { Snapshot } from './snapshot.ts';
import { atLeast, imageVersion, newest, oldest, parseVersion } from './versions.ts';

const VERSIONED_COMPONENTS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;

/** How far one node has got. */
export interface Standing {
  name: string;
  address?: string;
  node: Node;
  controlPlane: boolean;
  kubelet?: string;
  apiServer?: string;
  /** The oldest of its API server, controller manager and scheduler. */
  components?: string;
  /** The version that an earlier run was taking it to, when that run left it out of service. */
  leftAt?: string;
}

export const isBehind = (version: string | undefined, target: string): boolean => !version || !atLeast(version, target);

/** Every Linux node, in upgrade order: control planes, then workers. */
export function standingsOf(snapshot: Snapshot): Standing[] {
  const systemPods = (snapshot.resources.pods ?? []).filter((pod) => pod.metadata.namespace === 'kube-system');
  const mirrored = (component: Component): Map<string | undefined, string | undefined> =>
    new Map(componentPods(systemPods, component).map((pod) => [pod.spec?.nodeName, pod.spec?.containers?.[0]?.image]));
  const images = VERSIONED_COMPONENTS.map((component) => ({ component, byNode: mirrored(component) }));

  const standings = orderWorkers((snapshot.resources.nodes ?? []).filter((node) => !isWindows(node))).map((node) => {
    const { name, annotations } = node.metadata;
    // The manifest is what kubeadm has done; its mirror pod can lag behind.
    const onDisk = snapshot.hosts?.[name]?.staticPodImages;
    const versions = images.map(({ component, byNode }) => imageVersion(onDisk?.[component] ?? byNode.get(name)));
    const controlPlane = isControlPlane(node) || versions[0] !== undefined;
    const kubelet = kubeletVersion(node);
    const apiServer = controlPlane ? (versions[0] ?? parseVersion(snapshot.serverVersion) ?? kubelet) : undefined;
    const components = oldest([apiServer, ...versions].filter(isDefined));
    const leftAt = annotations?.[UPGRADING_MARK];
    return { name, address: internalIp(node), node, controlPlane, kubelet, apiServer, components, leftAt };
  });
  return [...standings.filter((each) => each.controlPlane), ...standings.filter((each) => !each.controlPlane)];
}

export interface ApiVersions {
  oldest: string;
  newest: string;
}

/** The range of the API servers' versions, from the best evidence that the snapshot has. */
export function apiVersions(snapshot: Snapshot, standings: readonly Standing[]): ApiVersions | undefined {
  const hosts = Object.values(snapshot.hosts ?? {});
  const sources = [
    standings.map((each) => each.apiServer),
    [parseVersion(snapshot.serverVersion)],
    // On a broken control plane, a manifest may be the very thing that is missing.
    ...VERSIONED_COMPONENTS.map((component) => hosts.map((host) => imageVersion(host.staticPodImages?.[component]))),
    [newest(standings.map((each) => each.kubelet).filter(isDefined))],
    [newest(hosts.map((host) => host.binaries?.kubelet).filter(isDefined))],
  ];
  const versions = sources.map((each) => each.filter(isDefined)).find((each) => each.length > 0) ?? [];
  const [low, high] = [oldest(versions), newest(versions)];
  return low && high ? { oldest: low, newest: high } : undefined;
}

/** Whether any of a node's own parts is older than `target`. */
export function needsUpgrade(standing: Standing, target: string): boolean {
  return isBehind(standing.kubelet, target) || (standing.controlPlane && isBehind(standing.components, target));
}

/** The nodes whose kubelets can reach `target` in this run. None may move while an API server is to stay behind. */
export function kubeletsToMove(
  standings: readonly Standing[],
  chosen: ReadonlySet<string>,
  target: string,
): Standing[] {
  const held = standings.some(
    (each) => each.controlPlane && !chosen.has(each.name) && isBehind(each.apiServer, target),
  );
  return held ? [] : standings.filter((each) => chosen.has(each.name) && isBehind(each.kubelet, target));
}
