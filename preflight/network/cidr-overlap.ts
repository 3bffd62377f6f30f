import { groupBy, isDefined, unique } from '../../src/base/collections.ts';
import { lines } from '../../src/base/shell.ts';
import { count, listOf } from '../../src/base/words.ts';
import { findCni, runsCalico } from '../../src/cluster/cni/agent.ts';
import { addressOf, contains, parseCidr } from '../../src/cluster/ranges/cidr.ts';
import type { ClusterRange } from '../../src/cluster/ranges/cluster-range.ts';
import type { NodeAddress } from '../../src/cluster/ranges/hosts.ts';
import { addressLayout, freeRanges, type Layout, nodesInside, rangesCollide } from '../../src/cluster/ranges/layout.ts';
import { ciliumIpam, usesCloudAddresses } from '../../src/cluster/ranges/pods.ts';
import { recordedMove } from '../../src/cluster/ranges/pool-move.ts';
import type { Snapshot } from '../../src/model/snapshot.ts';
import { orIgnore, POOL_GUIDE } from '../advice.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { moveRemedy, refused, unfinishedMove } from './overlap/remedy.ts';
import { noteUnreadHosts, noteUnreadList } from './unread.ts';

// Each finding's `fix` is what can be done instead of moving the range.

const titleOf = ({ use }: ClusterRange): string => (use === 'pods' ? 'The pod network' : 'The Service range');
const rowOf = ({ source, cidr }: ClusterRange): string => `${source}\t${cidr.text}`;
const objectsOf = (...ranges: ClusterRange[]): string[] => unique(ranges.map(({ object }) => object).filter(isDefined));

function nodeRow({ node, address, device }: NodeAddress): string {
  return `node ${node}\t${addressOf(address.text)}${device ? ` (${device})` : ''}`;
}

function nodesInRange(layout: Layout, range: ClusterRange, to: string): Draft | undefined {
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

function hostNetworksInRange(layout: Layout, range: ClusterRange, snapshot: Snapshot): Draft | undefined {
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

function podsAgainstServices(layout: Layout, pods: ClusterRange): Draft | undefined {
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
function moveAdvice(layout: Layout, range: ClusterRange): string {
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

function noteWhatIsUnknown(context: CheckContext, { ranges }: Layout): void {
  const { snapshot, missing } = context;
  const cni = findCni(snapshot.resources.daemonSets ?? []);
  const ipam = ciliumIpam(snapshot, cni);
  if (runsCalico(cni)) noteUnreadList(context, 'ipPools');
  if (ipam === 'cluster-pool') noteUnreadList(context, 'ciliumNodes');
  if (ipam === 'multi-pool') missing("Cilium's pools are CiliumPodIPPool objects, which are not read");
  if (!ranges.some(({ use }) => use === 'services')) missing('the Service range is not known');
  noteUnreadHosts(context, 'interfaces and routes', (host) => host.interfaces && host.routes);
}

/** An unused range that holds the same nodes as a pool in use, as podSubnet around a pool does, is the same fault. */
function repeatsAnother(range: ClusterRange, { ranges, nodes }: Layout): boolean {
  const inside = nodesInside(range, nodes);
  const isHeldByPool = (other: ClusterRange): boolean =>
    other !== range &&
    other.use === range.use &&
    contains(range.cidr, other.cidr) &&
    inside.some(({ address }) => other.isUsedAt(address));
  return !range.isUsedAt(range.cidr) && ranges.some(isHeldByPool);
}

export const cidrOverlap: Check = {
  id: 'cidr-overlap',
  title: 'Pod, Service and host addresses do not collide',
  looksAt:
    "The ranges that pods really get their addresses from (Calico's IPPools, the blocks that Cilium has handed out, Flannel's Network, or else kubeadm's podSubnet) and the Service range, against each other and against the nodes' addresses, subnets, routes and nameservers, in IPv4 and IPv6. The CNI's own interfaces and routes do not count. A node inside a range in use blocks; other overlaps warn. A move that was begun and not finished blocks too.",
  why: "Calico does not masquerade traffic to an address inside its pools, so where a pool covers the nodes, pods on one node may never reach the API server on another. A cluster can run like that for months while CoreDNS happens to run on the control plane. The first drain moves it, and DNS fails. Calico's default pool, 192.168.0.0/16, covers most home and lab networks.",
  fix: '`upgrade fix cidr-overlap` moves a Calico pool and its pods to a free range, or to that of --pod-range; docs/moving-a-calico-pool.md has its steps and limits. Or run `upgrade verify` to see whether every node can reach the API and DNS, then continue with --ignore cidr-overlap; the gates still stop the run if the network breaks.',
  needs: ['nodes'],
  uses: ['configMaps', 'daemonSets', 'pods', 'hosts'],
  run(context) {
    const { snapshot, to } = context;
    const layout = addressLayout(snapshot);
    if (layout.ranges.length === 0) return context.skip('neither the pod range nor the Service range is known');
    if (!layout.ranges.some(({ use }) => use === 'pods') && !usesCloudAddresses(snapshot)) {
      context.missing("the pod range is not known: kubeadm has no podSubnet, and the CNI's pools were not found");
    }
    noteWhatIsUnknown(context, layout);
    const move = recordedMove(snapshot);
    if (move) return [unfinishedMove(context, move)];
    let isMoving = false;
    return layout.ranges.flatMap((range) => {
      if (repeatsAnother(range, layout)) return [];
      // Moving a range fixes all its overlaps, so only the worst is reported.
      const draft =
        nodesInRange(layout, range, to) ??
        podsAgainstServices(layout, range) ??
        hostNetworksInRange(layout, range, snapshot);
      if (!draft) return [];
      const found = moveRemedy(context, layout, range);
      const remedy = found.move && isMoving ? refused('It moves one pool at a time, and moves this one next.') : found;
      isMoving ||= found.move !== undefined;
      return { ...draft, remedy, fix: lines(!remedy.move && moveAdvice(layout, range), draft.fix) };
    });
  },
};
