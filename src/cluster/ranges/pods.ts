import { parseCidrs, span, type Cidr } from './cidr.ts';
import { agentConfig } from '../cni/settings.ts';
import { findCni, type Cni } from '../cni/agent.ts';
import { groupBy } from '../../base/collections.ts';
import { parseMapping } from '../kubeadm/config.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { calicoRanges } from './calico.ts';
import { clusterRange, type ClusterRange, KUBEADM_CONFIG, type Origin, podSubnets } from './cluster-range.ts';

const CLOUD_AGENTS = ['aws-node', 'azure-cns', 'terway-eniip'];
const CLOUD_IPAM = ['eni', 'azure', 'alibabacloud'];

export function nodePodCidrs({ spec }: Node): Cidr[] {
  return parseCidrs(spec?.podCIDRs?.join(',') ?? spec?.podCIDR);
}

export function ciliumIpam(snapshot: Snapshot, cni: Cni | undefined): string | undefined {
  const config = cni?.name === 'cilium' ? agentConfig(snapshot, cni, 'cilium-config') : undefined;
  return config && (config.ipam ?? 'cluster-pool');
}

/** Pods get addresses from the nodes' own subnets, by design. */
export function usesCloudAddresses(snapshot: Snapshot): boolean {
  const { daemonSets = [] } = snapshot.resources;
  return (
    CLOUD_IPAM.includes(ciliumIpam(snapshot, findCni(daemonSets)) ?? '') ||
    daemonSets.some(({ metadata }) => CLOUD_AGENTS.includes(metadata.name))
  );
}

/** Cilium routes only the blocks that it has handed to nodes, so its vast default pool is harmless in itself. */
function ciliumRanges(snapshot: Snapshot, cni: Cni): ClusterRange[] {
  if (ciliumIpam(snapshot, cni) !== 'cluster-pool') return [];
  const config = agentConfig(snapshot, cni, 'cilium-config');
  const object = `ConfigMap/${cni.agent.metadata.namespace}/cilium-config`;
  const handedOut = (snapshot.resources.ciliumNodes ?? []).flatMap(({ spec }) =>
    parseCidrs(spec?.ipam?.podCIDRs?.join(',')),
  );
  return ['cluster-pool-ipv4-cidr', 'cluster-pool-ipv6-cidr']
    .flatMap((key) => parseCidrs(config?.[key]))
    .map((cidr) => clusterRange({ use: 'pods', owner: 'cilium', source: 'Cilium pool', object }, cidr, handedOut));
}

export function flannelRanges(snapshot: Snapshot, cni: Cni): ClusterRange[] {
  const name = cni.name === 'canal' ? 'canal-config' : 'kube-flannel-cfg';
  const config = parseMapping<{ Network?: string; IPv6Network?: string }>(
    agentConfig(snapshot, cni, name)?.['net-conf.json'],
  );
  const object = `ConfigMap/${cni.agent.metadata.namespace}/${name}`;
  return [config?.Network, config?.IPv6Network]
    .flatMap((text) => parseCidrs(text))
    .map((cidr) => clusterRange({ use: 'pods', owner: 'flannel', source: 'Flannel network', object }, cidr));
}

function cniRanges(snapshot: Snapshot, cni: Cni | undefined): ClusterRange[] {
  if (cni?.name === 'cilium') return ciliumRanges(snapshot, cni);
  if (cni?.name === 'flannel' || cni?.name === 'canal') return flannelRanges(snapshot, cni);
  return calicoRanges(snapshot, cni);
}

function rangesFromNodes(nodes: readonly Node[]): ClusterRange[] {
  const origin: Origin = { use: 'pods', owner: 'kubeadm', source: "the nodes' podCIDRs" };
  const families = groupBy(nodes.flatMap(nodePodCidrs), (cidr) => cidr.bits);
  return [...families.values()].map((blocks) => clusterRange(origin, blocks.reduce(span), blocks));
}

/** The CNI's own pools first. kubeadm's podSubnet is in use only where the CNI has none of that family. */
export function podRanges(snapshot: Snapshot): ClusterRange[] {
  const { daemonSets = [], nodes = [] } = snapshot.resources;
  const cni = findCni(daemonSets);
  if (usesCloudAddresses(snapshot)) return [];

  const pools = cniRanges(snapshot, cni);
  const origin: Origin = { use: 'pods', owner: 'kubeadm', source: 'kubeadm podSubnet', object: KUBEADM_CONFIG };
  const subnets = podSubnets(snapshot).flatMap((subnet) => {
    const realPools = pools.filter((pool) => pool.cidr.bits === subnet.bits && pool.isUsedAt(pool.cidr));
    if (realPools.some((pool) => pool.cidr.text === subnet.text)) return [];
    return clusterRange(origin, subnet, realPools.length > 0 ? [] : [subnet]);
  });
  const inUse = subnets.filter((subnet) => subnet.isUsedAt(subnet.cidr)).map(({ cidr }) => cidr.text);
  const ranges = [...pools.filter(({ cidr }) => !inUse.includes(cidr.text)), ...subnets];
  return ranges.length > 0 ? ranges : rangesFromNodes(nodes);
}
