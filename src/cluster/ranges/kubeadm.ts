import { parseCidrs, type Cidr } from './cidr.ts';
import { componentPods, refOf } from '../objects.ts';
import { flagValue } from '../flags.ts';
import { clusterConfiguration } from '../kubeadm/config.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { clusterRange, type ClusterRange, type Origin } from './cluster-range.ts';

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
