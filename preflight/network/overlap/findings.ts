import { groupBy, isDefined, unique } from '../../../src/base/collections.ts';
import { count, listOf } from '../../../src/base/words.ts';
import { addressOf, parseCidr } from '../../../src/cluster/ranges/cidr.ts';
import type { ClusterRange } from '../../../src/cluster/ranges/cluster-range.ts';
import type { NodeAddress } from '../../../src/cluster/ranges/hosts.ts';
import { freeRanges, type Layout, nodesInside, rangesCollide } from '../../../src/cluster/ranges/layout.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import { orIgnore, POOL_GUIDE } from '../../advice.ts';
import type { Draft } from '../../check.ts';

// Each finding's `fix` is what can be done instead of moving the range.

const titleOf = ({ use }: ClusterRange): string => (use === 'pods' ? 'The pod network' : 'The Service range');
const rowOf = ({ source, cidr }: ClusterRange): string => `${source}\t${cidr.text}`;
const objectsOf = (...ranges: ClusterRange[]): string[] => unique(ranges.map(({ object }) => object).filter(isDefined));

function nodeRow({ node, address, device }: NodeAddress): string {
  return `node ${node}\t${addressOf(address.text)}${device ? ` (${device})` : ''}`;
}

export function nodesInRange(layout: Layout, range: ClusterRange, to: string): Draft | undefined {
  const inside = nodesInside(range, layout.nodes);
  if (inside.length === 0) return undefined;
  const inUse = inside.some(({ address }) => range.isUsedAt(address));
  const nodes = unique(inside.map(({ node }) => node));
  const whose = `the ${nodes.length === 1 ? 'address' : 'addresses'} of ${count(nodes.length, 'node')}`;
  const common = {
    nodes,
    objects: [...objectsOf(range), ...nodes.map((node) => `Node/${node}`)],
    evidence: [rowOf(range), ...inside.map(nodeRow)],
  };
  if (!inUse) {
    return {
      ...common,
      severity: 'warning',
      message: `A range reserved for pods contains ${whose}`,
      impact: 'Nothing shows that pods have been given those addresses, but they could be.',
      fix: '',
    };
  }
  const risk = 'The gates stop the run if pods lose DNS or the API, but you must then fix the network yourself.';
  return {
    ...common,
    severity: 'blocker',
    message: `${titleOf(range)} contains ${whose}`,
    impact:
      range.use === 'pods'
        ? 'Pods that a drain moves to another node may no longer reach the API server.'
        : "kube-proxy mistakes a node's address for a Service's, and can cut that node off.",
    fix: orIgnore('cidr-overlap', to, risk),
  };
}

function nameserversIn(range: ClusterRange, { hosts = {} }: Snapshot): { row: string; nodes: string[] }[] {
  // Hosts are often pointed at the cluster's DNS Service on purpose.
  if (range.use === 'services') return [];
  const uses = Object.entries(hosts).flatMap(([node, host]) => host.nameservers?.map((ip) => ({ node, ip })) ?? []);
  return [...groupBy(uses, ({ ip }) => ip)].flatMap(([ip, same]) => {
    const address = parseCidr(ip);
    return address && range.isUsedAt(address) ? { row: `nameserver\t${ip}`, nodes: same.map(({ node }) => node) } : [];
  });
}

export function hostNetworksInRange(layout: Layout, range: ClusterRange, snapshot: Snapshot): Draft | undefined {
  const hits = [
    ...layout.networks
      .filter(({ cidr }) => range.isUsedAt(cidr))
      .map(({ label, cidr, nodes }) => ({ row: `${label}\t${cidr.text}`, nodes: [...nodes] })),
    ...nameserversIn(range, snapshot),
  ];
  if (hits.length === 0) return undefined;
  return {
    severity: 'warning',
    message: `${titleOf(range)} overlaps addresses that the hosts use`,
    nodes: unique(hits.flatMap(({ nodes }) => nodes)),
    objects: objectsOf(range),
    evidence: [rowOf(range), ...hits.map(({ row, nodes }) => `${row} on ${listOf(nodes, 3)}`)],
    impact: 'Traffic to the shared addresses can go to the wrong place, and pods that a drain moves get new addresses.',
    fix: 'Or, if nothing uses the other network, remove it from the hosts.',
  };
}

export function podsAgainstServices(layout: Layout, pods: ClusterRange): Draft | undefined {
  const services = layout.ranges.filter((range) => pods.use === 'pods' && rangesCollide(pods, range));
  if (services.length === 0) return undefined;
  return {
    severity: 'warning',
    message: 'The pod network overlaps the Service range',
    objects: objectsOf(pods, ...services),
    evidence: [pods, ...services].map(rowOf),
    impact: 'A pod that a drain moves may get the address of a Service, whose rules then take its traffic.',
    fix: '',
  };
}

/** How to move a range out of the way, by who sets it. */
export function moveAdvice(layout: Layout, range: ClusterRange): string {
  const [free] = freeRanges(layout, range);
  const target = free ? `a free range, such as ${free.text}` : 'a range that nothing else uses';
  if (range.use === 'services') {
    return `Renumber the hosts, or move the Service range to ${target}. Moving it means a new API server certificate, and recreating every Service.`;
  }
  switch (range.owner) {
    case 'calico':
      return `Move the pool to ${target}. The steps are in ${POOL_GUIDE}.`;
    case 'installation':
      return `Before the operator creates this pool, change spec.calicoNetwork.ipPools in the Installation to ${target}.`;
    case 'cilium':
      return `Set Cilium's cluster pool to ${target}. Nodes keep their blocks until their CiliumNode is deleted, so plan to drain each one.`;
    case 'flannel':
      return `Move Flannel's Network and kubeadm's podSubnet to ${target}. A Node's podCIDR cannot change, so each node must leave and join again.`;
    case 'kubeadm':
      if (!range.isUsedAt(range.cidr)) {
        return `Change podSubnet and kube-proxy's clusterCIDR to match the CNI's pool, as in ${POOL_GUIDE}.`;
      }
      return `Move kubeadm's podSubnet, kube-proxy's clusterCIDR and any pool that the CNI has to ${target}. A Node's podCIDR cannot change, so each node must leave and join again.`;
  }
}
