import { recordIn } from '../../base/format.ts';
import type { Resources } from '../../model/objects/catalog.ts';
import type { IpPool } from '../../model/objects/network.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Pod } from '../../model/objects/pod.ts';
import { POOL_MOVE, type PoolMove } from '../../model/pool-move.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { configMapOf, isFinished, keyOf, nameOf } from '../objects.ts';
import { contains, overlapTest, parseCidr, parseCidrs, widen, type Cidr } from './cidr.ts';
import { nodeAddresses } from './hosts.ts';

// What uses the old pool, and what keeps it connected during the move.

const TUNNEL_ADDRESSES = ['IPv4IPIPTunnelAddr', 'IPv4VXLANTunnelAddr', 'IPv4WireguardInterfaceAddr'];

export const blockSizeOf = ({ spec }: IpPool): number => spec?.blockSize || 26;

/** For a range that a schema or a plan has validated. */
export function rangeOf(text: string): Cidr {
  const range = parseCidr(text);
  if (!range) throw new Error(`${text} is not a range.`);
  return range;
}

export const recordedMove = (snapshot: Snapshot): PoolMove | undefined =>
  recordIn(POOL_MOVE, configMapOf(snapshot, POOL_MOVE.name));

/** A pod on the host's network has its node's address, and a finished one has given its own back. */
export function livesIn(range: Cidr, pod: Pod): boolean {
  const address = pod.spec?.hostNetwork || isFinished(pod) ? undefined : parseCidr(pod.status?.podIP);
  return address !== undefined && contains(range, address);
}

export function tunnelsIn(range: Cidr, { metadata }: Node): Cidr[] {
  const addresses = TUNNEL_ADDRESSES.flatMap((key) => parseCidrs(metadata.annotations?.[`projectcalico.org/${key}`]));
  return addresses.filter((address) => contains(range, address));
}

interface UsedAddress {
  address: Cidr;
  node: string;
  /** `pod shop/web-0`, or `the tunnel of worker`. */
  user: string;
}

export function usedAddresses(range: Cidr, { nodes = [], pods = [] }: Resources): UsedAddress[] {
  return [
    ...nodes.flatMap((node) =>
      tunnelsIn(range, node).map((address) => ({ address, node: nameOf(node), user: `the tunnel of ${nameOf(node)}` })),
    ),
    ...pods
      .filter((pod) => livesIn(range, pod))
      .map((pod) => ({
        address: rangeOf(pod.status?.podIP ?? ''),
        node: pod.spec?.nodeName ?? '',
        user: `pod ${keyOf(pod)}`,
      })),
  ];
}

/**
 * The parts of a range in which addresses are in use, each as wide as it can be without holding a node. Calico routes
 * whole blocks, so none is narrower than one. None is the whole range either: Calico knows a pool by its range.
 */
export function occupiedParts(snapshot: Snapshot, range: Cidr, blockSize: number): Cidr[] {
  const nodes = nodeAddresses(snapshot).filter(({ address }) => contains(range, address));
  const holdsNode = overlapTest(nodes.map(({ address }) => address));
  const parts = new Map<string, Cidr>();
  for (const { address } of usedAddresses(range, snapshot.resources)) {
    let part = widen(address, range.prefix + 1);
    while (part.prefix < blockSize && holdsNode(part)) part = widen(address, part.prefix + 1);
    parts.set(part.text, part);
  }
  return [...parts.values()].sort((left, right) => Number(left.first - right.first));
}

const dashed = ({ text }: Cidr): string => text.replace(/[./]/g, '-');
export const newPoolName = (range: Cidr): string => `pods-${dashed(range)}`;
export const interimPoolName = (part: Cidr): string => `leaving-${dashed(part)}`;

/** The pools that an earlier run put in the old one's place. */
export function interimPools({ ipPools = [] }: Resources, from: Cidr): IpPool[] {
  return ipPools.filter((pool) =>
    parseCidrs(pool.spec?.cidr).some((part) => contains(from, part) && nameOf(pool) === interimPoolName(part)),
  );
}
