import { contains, overlaps, parseCidr, parseCidrs, type Cidr } from './cidr.ts';
import { unique } from '../../base/collections.ts';
import { nameOf } from '../objects.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { type ClusterRange, serviceRanges } from './cluster-range.ts';
import { hostNetworks, nodeAddresses, type HostNetwork, type NodeAddress } from './hosts.ts';
import { podRanges } from './pods.ts';

/** Every address that the cluster and its hosts use. */
export interface Layout {
  ranges: ClusterRange[];
  nodes: NodeAddress[];
  networks: HostNetwork[];
  /** What no new range may take either: idle pools, and the hosts' nameservers. */
  reserved: { label: string; cidr: Cidr }[];
}

function reservedRanges({ resources, hosts = {} }: Snapshot): Layout['reserved'] {
  const named = (label: string, text: string | undefined): Layout['reserved'] =>
    parseCidrs(text).map((cidr) => ({ label, cidr }));
  return [
    ...(resources.ipPools ?? []).flatMap((pool) => named(`IPPool ${nameOf(pool)}`, pool.spec?.cidr)),
    ...unique(Object.values(hosts).flatMap((host) => host.nameservers ?? [])).flatMap((ip) => named('nameserver', ip)),
  ];
}

export function addressLayout(snapshot: Snapshot): Layout {
  const ranges = [...podRanges(snapshot), ...serviceRanges(snapshot)];
  return {
    ranges,
    nodes: nodeAddresses(snapshot),
    networks: hostNetworks(snapshot, ranges),
    reserved: reservedRanges(snapshot),
  };
}

export function nodesInside(range: ClusterRange, nodes: readonly NodeAddress[]): NodeAddress[] {
  return nodes.filter(({ address }) => contains(range.cidr, address));
}

export function rangesCollide(left: ClusterRange, right: ClusterRange): boolean {
  return left.use !== right.use && left.isUsedAt(right.cidr) && right.isUsedAt(left.cidr);
}

const IPV4_CHOICES = ['10.244.0.0/16', '172.20.0.0/16', '10.200.0.0/16', '172.28.0.0/16', '100.64.0.0/16'];
const IPV6_CHOICES = ['fd00:10:244::/56', 'fd00:10:200::/56', 'fd44:10:244::/56'];

/** kubeadm's podSubnet says where pools belong, so it does not conflict with a pool. */
const isSetAside = (other: ClusterRange, range: ClusterRange): boolean =>
  other !== range && range.use === 'pods' && other.use === 'pods' && other.owner === 'kubeadm';

/** What lies in a range that `range` might move to, by name. */
export function collisions({ ranges, nodes, networks, reserved }: Layout, range: ClusterRange, choice: Cidr): string[] {
  const taken = [
    ...ranges.filter((each) => !isSetAside(each, range)).map(({ source, cidr }) => ({ label: source, cidr })),
    ...nodes.map(({ node, address }) => ({ label: `node ${node}`, cidr: address })),
    ...networks,
    ...reserved,
  ];
  return unique(taken.filter(({ cidr }) => overlaps(cidr, choice)).map(({ label, cidr }) => `${label} (${cidr.text})`));
}

/** The ranges that `range` could move to. kubeadm's podSubnet is the best, if the CNI has left it unused. */
export function freeRanges(layout: Layout, range: ClusterRange): Cidr[] {
  const subnets = layout.ranges.filter((each) => isSetAside(each, range)).map(({ cidr }) => cidr);
  const usual = [...IPV4_CHOICES, ...IPV6_CHOICES].flatMap((text) => parseCidr(text) ?? []);
  return [...subnets, ...usual].filter(
    (choice) => choice.bits === range.cidr.bits && collisions(layout, range, choice).length === 0,
  );
}
