import type { Snapshot } from '../../model/snapshot.ts';
import { flagValue } from '../flags.ts';
import { clusterConfiguration } from '../kubeadm/config.ts';
import { componentPods, refOf } from '../objects.ts';
import { type Cidr, overlaps, overlapTest, parseCidrs } from './cidr.ts';

/** Who sets a range, and so where it is changed. */
type RangeOwner = 'calico' | 'installation' | 'cilium' | 'flannel' | 'kubeadm';

/** A range that the cluster takes pod or Service addresses from. */
export interface ClusterRange {
  use: 'pods' | 'services';
  cidr: Cidr;
  owner: RangeOwner;
  /** For people: `IPPool default-ipv4-ippool`. */
  source: string;
  /** For a finding's `objects`. */
  object?: string;
  /** Whether a block meets the part of the range that is really in use. */
  isUsedAt(block: Cidr): boolean;
}

export type Origin = Pick<ClusterRange, 'use' | 'owner' | 'source' | 'object'>;

/** Without `usedParts`, the whole range is in use. */
export function clusterRange(origin: Origin, cidr: Cidr, usedParts: readonly Cidr[] = [cidr]): ClusterRange {
  return { ...origin, cidr, isUsedAt: overlapTest(usedParts.filter((part) => overlaps(part, cidr))) };
}

export const KUBEADM_CONFIG = 'ConfigMap/kube-system/kubeadm-config';

export function podSubnets(snapshot: Snapshot): Cidr[] {
  return parseCidrs(clusterConfiguration(snapshot)?.networking?.podSubnet);
}

/** What the API server runs with or, if that is unknown, what kubeadm was told. */
export function serviceRanges(snapshot: Snapshot): ClusterRange[] {
  const base = { use: 'services', owner: 'kubeadm' } as const;
  for (const pod of componentPods(snapshot.resources.pods ?? [], 'kube-apiserver')) {
    const flag = flagValue(pod.spec?.containers?.[0]?.command, 'service-cluster-ip-range');
    const origin: Origin = { ...base, source: 'Service range', object: refOf('Pod', pod) };
    if (flag) return parseCidrs(flag).map((cidr) => clusterRange(origin, cidr));
  }
  const origin: Origin = { ...base, source: 'kubeadm serviceSubnet', object: KUBEADM_CONFIG };
  return parseCidrs(clusterConfiguration(snapshot)?.networking?.serviceSubnet).map((cidr) =>
    clusterRange(origin, cidr),
  );
}
