import { lines } from '../../src/base/shell.ts';
import { findCni, runsCalico } from '../../src/cluster/cni/agent.ts';
import { contains } from '../../src/cluster/ranges/cidr.ts';
import type { ClusterRange } from '../../src/cluster/ranges/cluster-range.ts';
import { addressLayout, type Layout, nodesInside } from '../../src/cluster/ranges/layout.ts';
import { ciliumIpam, usesCloudAddresses } from '../../src/cluster/ranges/pods.ts';
import { recordedMove } from '../../src/cluster/ranges/pool-move.ts';
import type { Check, CheckContext } from '../check.ts';
import { hostNetworksInRange, moveAdvice, nodesInRange, podsAgainstServices } from './overlap/findings.ts';
import { moveRemedy, refused, unfinishedMove } from './overlap/remedy.ts';
import { noteUnreadHosts, noteUnreadList } from './unread.ts';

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
