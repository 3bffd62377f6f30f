import type { ClusterRange } from '../../../src/cluster/ranges/cluster-range.ts';
import { freeRanges, type Layout } from '../../../src/cluster/ranges/layout.ts';
import { POOL_GUIDE } from '../../advice.ts';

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
