import ipaddr from 'ipaddr.js';
import { groupBy } from '../../../src/base/collections.ts';
import { count, listOf } from '../../../src/base/words.ts';
import { clusterConfiguration, extraArgs } from '../../../src/cluster/kubeadm/config.ts';
import { addressOf, type Cidr } from '../../../src/cluster/ranges/cidr.ts';
import { type ClusterRange, podSubnets } from '../../../src/cluster/ranges/cluster-range.ts';
import { collisions, freeRanges, type Layout } from '../../../src/cluster/ranges/layout.ts';
import { blockSizeOf, livesIn, rangeOf } from '../../../src/cluster/ranges/pool-move.ts';
import type { IpPool } from '../../../src/model/objects/network.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import type { CheckContext } from '../../check.ts';

/** Besides its pods, a node needs an address for its tunnel, one for a probe, and some while pods are replaced. */
const SPARE_ADDRESSES = 4;
const UNUSABLE = ['unspecified', 'broadcast', 'multicast', 'linkLocal', 'loopback'];
/** kubeadm refuses a podSubnet that is narrower than a Node's podCIDR, or has more than 2^16 of them. */
const MOST_NODE_BITS = 16;

function blocksNeeded({ resources: { nodes = [], pods = [] } }: Snapshot, from: Cidr, blockSize: number): number {
  const podsOn = groupBy(
    pods.filter((pod) => livesIn(from, pod)),
    ({ spec }) => spec?.nodeName,
  );
  const addresses = nodes.map(({ metadata }) => (podsOn.get(metadata.name)?.length ?? 0) + SPARE_ADDRESSES);
  return addresses.reduce((sum, each) => sum + Math.ceil(each / 2 ** (32 - blockSize)), 0);
}

function whyKubeadmRefuses(snapshot: Snapshot, { prefix }: Cidr): string | undefined {
  if (podSubnets(snapshot).length === 0) return undefined;
  const flags = extraArgs(clusterConfiguration(snapshot)?.controllerManager);
  const mask = Number(flags.find(({ name }) => /^node-cidr-mask-size(-ipv4)?$/.test(name))?.value ?? 24);
  if (prefix > mask) return `is too small: kubeadm takes no podSubnet narrower than /${mask}`;
  const widest = mask - MOST_NODE_BITS;
  return prefix < widest ? `is too large: kubeadm takes no podSubnet wider than /${widest}` : undefined;
}

function whyUnfit(snapshot: Snapshot, layout: Layout, old: ClusterRange, pool: IpPool, to: Cidr): string | undefined {
  if (to.bits !== old.cidr.bits) return 'is not IPv4, as the pool is';
  const taken = collisions(layout, old, to);
  if (taken.length > 0) return `collides with ${listOf(taken, 3)}`;
  if (UNUSABLE.includes(ipaddr.parse(addressOf(to.text)).range())) return 'is reserved, and cannot be routed';
  const blockSize = blockSizeOf(pool);
  const [has, needs] = [Math.floor(2 ** (blockSize - to.prefix)), blocksNeeded(snapshot, old.cidr, blockSize)];
  if (has < needs) return `is too small: it has ${count(has, 'block')} of /${blockSize}, and the nodes need ${needs}`;
  return whyKubeadmRefuses(snapshot, to);
}

/** Where the site's routers know the pods' addresses, only the user can say which others they know too. */
function whyUserChooses({ resources }: Snapshot, { spec }: IpPool): string | undefined {
  if (!spec?.natOutgoing) return 'The pool does not masquerade, so your network must route the new range';
  const hasRouters = resources.bgpPeers?.some((peer) => peer.spec?.peerIP);
  return hasRouters ? 'Calico peers with routers, which must accept the new range' : undefined;
}

/** The user's range or a free one, or else why there is none. */
export function newRange(
  { snapshot, settings }: CheckContext,
  layout: Layout,
  old: ClusterRange,
  pool: IpPool,
): Cidr | string {
  const fault = (choice: Cidr): string | undefined => whyUnfit(snapshot, layout, old, pool, choice);
  const free = freeRanges(layout, old).find((choice) => !fault(choice));
  const hint = free ? `${free.text} is free in the cluster.` : '';
  if (settings.podRange) {
    const given = rangeOf(settings.podRange);
    const why = fault(given);
    return why ? `The range ${given.text} ${why}. ${hint}`.trim() : given;
  }
  const reason = whyUserChooses(snapshot, pool);
  if (reason) return `${reason}: name one with --pod-range. ${hint}`.trim();
  return free ?? 'None of the usual ranges is free and large enough: name one with --pod-range.';
}
