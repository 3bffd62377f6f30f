import type { PoolMove } from '../../model/pool-move.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { flagValue } from '../flags.ts';
import { parseMapping } from '../kubeadm/config.ts';
import { componentPods, configMapOf, isControlPlane, nameOf } from '../objects.ts';
import { givesOutAddresses } from './calico.ts';
import { contains, overlaps, parseCidr, parseCidrs, type Cidr } from './cidr.ts';
import { rangeOf } from './pool-move.ts';

// The settings that give Kubernetes the pod range.

export const MANAGER_MANIFEST = 'kube-controller-manager.yaml';

interface ProxyConfig {
  clusterCIDR?: string;
  detectLocalMode?: string;
  /** From 1.24. */
  detectLocal?: { interfaceNamePrefix?: string };
}

export const proxyConfig = (snapshot: Snapshot): ProxyConfig | undefined =>
  parseMapping(configMapOf(snapshot, 'kube-proxy')?.data?.['config.conf']);

/** Each control plane's `--cluster-cidr`: by its manifest or, where the host was not read, by its mirror pod. */
export function managerRanges({ resources: { nodes = [], pods = [] }, hosts }: Snapshot): [string, string][] {
  const managers = componentPods(pods, 'kube-controller-manager');
  return nodes
    .filter(isControlPlane)
    .map(nameOf)
    .flatMap((node): [string, string][] => {
      const manifest = hosts?.[node]?.manifests?.find(({ file }) => file === MANAGER_MANIFEST);
      const running = managers.find(({ spec }) => spec?.nodeName === node)?.spec?.containers?.[0]?.command;
      const value = flagValue(manifest?.args ?? running, 'cluster-cidr');
      return value ? [[node, value]] : [];
    });
}

/** The pools in use that a move leaves as they are. */
function otherPools({ resources }: Snapshot, { from, to }: Pick<PoolMove, 'from' | 'to'>): Cidr[] {
  return (resources.ipPools ?? [])
    .filter(givesOutAddresses)
    .flatMap(({ spec }) => parseCidrs(spec?.cidr))
    .filter((pool) => !overlaps(pool, rangeOf(from)) && pool.text !== to);
}

/** What a list of ranges, one for each family, is to be after a move. A range that other pools lie in stays. */
export function afterMove(snapshot: Snapshot, move: PoolMove, setting: string): string {
  const [from, to, others] = [rangeOf(move.from), rangeOf(move.to), otherPools(snapshot, move)];
  const stays = (range: Cidr | undefined): boolean =>
    range?.bits !== to.bits ||
    others.some((pool) => contains(range, pool)) ||
    (contains(range, to) && !overlaps(range, from));
  return setting
    .split(',')
    .map((each) => (stays(parseCidr(each)) ? each : to.text))
    .join();
}
