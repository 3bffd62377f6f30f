import { addressOf, contains, parseCidr, type Cidr } from './cidr.ts';
import { nameOf } from '../objects.ts';
import { findCni } from '../cni/agent.ts';
import type { HostRoute } from '../../model/host-facts.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { ClusterRange } from './cluster-range.ts';
import { nodePodCidrs } from './pods.ts';

/** Devices that a CNI or kube-proxy makes. Their addresses lie in the cluster's ranges because they should. */
const CLUSTER_DEVICE =
  /^(lo$|cali|tunl|vxlan|wireguard\.cali|wg-v6\.cali|bpf(in|out)\.cali|cilium|lxc(?!br)|flannel|cni|cbr|veth|kube-|nodelocaldns|weave|datapath|antrea|ovn|genev|tun-)/;
/** Wider than this, a route is really a default route, as VPN clients set them. */
const WIDEST_ROUTE = 8;

export interface NodeAddress {
  node: string;
  address: Cidr;
  device?: string;
  /** The subnet of that device, where the host was read. */
  network?: Cidr;
}

/** A subnet that hosts are attached to, or have a route for. */
export interface HostNetwork {
  cidr: Cidr;
  /** `docker0`, or `route via 10.8.0.1`. */
  label: string;
  nodes: Set<string>;
}

export function nodeAddresses(snapshot: Snapshot): NodeAddress[] {
  return (snapshot.resources.nodes ?? []).flatMap((each) => {
    const node = nameOf(each);
    const own = (each.status?.addresses ?? []).filter(({ type }) => type === 'InternalIP');
    const attached = (snapshot.hosts?.[node]?.interfaces ?? [])
      .filter(({ name }) => !CLUSTER_DEVICE.test(name))
      .flatMap(({ name, addresses }) => addresses.map((text) => ({ name, text })));
    return own.flatMap(({ address: text }) => {
      const address = parseCidr(text);
      const found = attached.find((candidate) => addressOf(candidate.text) === text);
      return address ? { node, address, device: found?.name, network: parseCidr(found?.text) } : [];
    });
  });
}

function clusterRouteTest(snapshot: Snapshot, ranges: readonly ClusterRange[]): (route: HostRoute) => boolean {
  const { nodes = [], daemonSets = [] } = snapshot.resources;
  const cniIsKnown = findCni(daemonSets) !== undefined;
  const peers = new Set(nodes.flatMap((node) => node.status?.addresses ?? []).map(({ address }) => address));
  return ({ destination, device = '', gateway, protocol, type }) => {
    // 80 is the protocol number of the routes that Calico's Felix writes.
    if (type || protocol === 'bird' || protocol === '80' || CLUSTER_DEVICE.test(device)) return true;
    if (gateway && peers.has(gateway)) return true;
    const cidr = parseCidr(destination);
    if (!cidr || cidr.prefix < WIDEST_ROUTE) return true;
    // A route for a whole cluster range is deliberate; and an unknown CNI may route parts of its range in any way.
    const isPart = (range: ClusterRange): boolean => !cniIsKnown && range.use === 'pods' && contains(range.cidr, cidr);
    return ranges.some((range) => range.cidr.text === cidr.text || (gateway !== undefined && isPart(range)));
  };
}

/** The hosts' own subnets and routes, each once, without those that the cluster itself made. */
export function hostNetworks(snapshot: Snapshot, ranges: readonly ClusterRange[]): HostNetwork[] {
  const isClusterRoute = clusterRouteTest(snapshot, ranges);
  const podBlocks = (snapshot.resources.nodes ?? []).flatMap((node) =>
    nodePodCidrs(node).map((block) => ({ node: nameOf(node), block })),
  );
  const ownBlocks = new Set(podBlocks.map(({ node, block }) => `${node} ${block.text}`));
  const networks = new Map<string, HostNetwork>();
  const add = (node: string, text: string, label: string): void => {
    const cidr = parseCidr(text);
    if (!cidr || /^(fe80|ff00|169\.254)/.test(cidr.text) || ownBlocks.has(`${node} ${cidr.text}`)) return;
    const network = networks.get(cidr.text) ?? { cidr, label, nodes: new Set() };
    networks.set(cidr.text, network);
    network.nodes.add(node);
  };
  for (const [node, { interfaces = [], routes = [] }] of Object.entries(snapshot.hosts ?? {})) {
    for (const { name, addresses } of interfaces.filter((each) => !CLUSTER_DEVICE.test(each.name))) {
      for (const address of addresses) add(node, address, name);
    }
    for (const route of routes.filter((each) => !isClusterRoute(each))) {
      add(node, route.destination, `route via ${route.gateway ?? route.device ?? 'several gateways'}`);
    }
  }
  return [...networks.values()];
}
