import { contains, parseCidr, parseCidrs, type Cidr } from './cidr.ts';
import { isFinished, nameOf, refOf } from '../objects.ts';
import { agentEnv, calicoInstallation } from '../cni/settings.ts';
import { runsCalico, type Cni } from '../cni/agent.ts';
import type { IpPool } from '../../model/objects/network.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { clusterRange, type ClusterRange, type Origin } from './cluster-range.ts';

export function givesOutAddresses({ spec }: IpPool): boolean {
  const forPods = !spec?.allowedUses?.length || spec.allowedUses.includes('Workload');
  return forPods && !spec?.disabled && spec?.nodeSelector?.replaceAll(' ', '') !== '!all()';
}

function holdsPods(snapshot: Snapshot, cidr: Cidr): boolean {
  const nodeAddresses = new Set(
    snapshot.resources.nodes?.flatMap((node) => node.status?.addresses ?? []).map(({ address }) => address),
  );
  return (snapshot.resources.pods ?? []).some((pod) => {
    const podIP = pod.status?.podIP;
    if (!podIP || pod.spec?.hostNetwork || isFinished(pod) || nodeAddresses.has(podIP)) return false;
    const address = parseCidr(podIP);
    return address !== undefined && contains(cidr, address);
  });
}

/**
 * A pool that gives out no addresses counts only while pods use it. Such pools are also how one tells Calico
 * not to masquerade traffic to the node network, and what an uninstalled Calico leaves behind.
 */
function poolRanges(snapshot: Snapshot, cni: Cni | undefined): ClusterRange[] {
  const calicoMayRun = runsCalico(cni) || !snapshot.resources.daemonSets;
  return (snapshot.resources.ipPools ?? []).flatMap((pool) => {
    const cidr = parseCidr(pool.spec?.cidr);
    if (!cidr || !((calicoMayRun && givesOutAddresses(pool)) || holdsPods(snapshot, cidr))) return [];
    const source = `IPPool ${nameOf(pool)}`;
    return clusterRange({ use: 'pods', owner: 'calico', source, object: refOf('IPPool', pool) }, cidr);
  });
}

/** The IPPools are the truth. What the Installation or the DaemonSet asks for may never have been created. */
export function calicoRanges(snapshot: Snapshot, cni: Cni | undefined): ClusterRange[] {
  const pools = poolRanges(snapshot, cni);
  if (pools.length > 0) return pools;

  const installation = calicoInstallation(snapshot);
  if (installation) {
    const object = refOf('Installation', installation);
    const origin: Origin = { use: 'pods', owner: 'installation', source: 'Installation default', object };
    return (installation.spec?.calicoNetwork?.ipPools ?? [])
      .flatMap((pool) => parseCidrs(pool.cidr))
      .map((cidr) => clusterRange(origin, cidr, []));
  }
  if (!runsCalico(cni)) return [];
  const object = refOf('DaemonSet', cni.agent);
  return ['CALICO_IPV4POOL_CIDR', 'CALICO_IPV6POOL_CIDR'].flatMap((source) =>
    parseCidrs(agentEnv(snapshot, cni, source)).map((cidr) =>
      clusterRange({ use: 'pods', owner: 'calico', source, object }, cidr, holdsPods(snapshot, cidr) ? [cidr] : []),
    ),
  );
}
