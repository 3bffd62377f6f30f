import type { Snapshot } from '../../model/snapshot.ts';
import { flagValue } from '../flags.ts';
import { componentPods, isControlPlane } from '../objects.ts';
import { type ClusterConfiguration, clusterConfiguration } from './config.ts';

/** Where kubeadm points an API server at the member on its own node. */
export const OWN_MEMBER = /^https:\/\/(127\.0\.0\.1|\[::1\]):2379$/;

/**
 * Whether etcd runs outside kubeadm's control planes. A missing pod or manifest does not show that, since a stacked
 * member is stopped by moving its manifest away.
 */
export function hasExternalEtcd(snapshot: Snapshot): boolean {
  const config = clusterConfiguration(snapshot);
  if (config?.etcd?.external) return true;
  const hosts = Object.values(snapshot.hosts ?? {});
  const pods = snapshot.resources.pods ?? [];
  if (hosts.some(({ staticPodImages }) => staticPodImages?.etcd) || componentPods(pods, 'etcd').length > 0)
    return false;
  // With the API down, only the hosts can tell.
  if (!config && hosts.some(({ etcd }) => etcd)) return hosts.some(({ etcd }) => etcd?.external);
  const apiServers = [
    ...hosts.map(({ manifests }) => manifests?.find(({ file }) => file === 'kube-apiserver.yaml')?.args),
    ...componentPods(pods, 'kube-apiserver').map(({ spec }) => spec?.containers?.[0]?.command),
  ];
  return apiServers.flatMap((args) => flagValue(args, 'etcd-servers') ?? []).some((urls) => !OWN_MEMBER.test(urls));
}

/** How many voting members etcd has on the control planes, by the best evidence. An external etcd has none. */
export function stackedMembers(snapshot: Snapshot): number {
  if (hasExternalEtcd(snapshot)) return 0;
  const views = Object.values(snapshot.hosts ?? {}).flatMap(({ etcd }) => (etcd && !etcd.external ? etcd : []));
  const listed = Math.max(0, ...views.map(({ members }) => members.filter(({ learner }) => !learner).length));
  const { pods, nodes = [] } = snapshot.resources;
  if (listed > 0) return listed;
  if (pods) return componentPods(pods, 'etcd').length;
  return clusterConfiguration(snapshot) ? nodes.filter(isControlPlane).length : 0;
}

/** With one or two stacked members, the API is down whenever one restarts, however many API servers there are. */
export const restartLosesQuorum = (snapshot: Snapshot): boolean => [1, 2].includes(stackedMembers(snapshot));

export const etcdDataDir = ({ etcd }: ClusterConfiguration): string => etcd?.local?.dataDir || '/var/lib/etcd';

/** The paths that kubeadm itself opens on every control plane, by their field under `etcd`. */
export function etcdPaths({ etcd }: ClusterConfiguration): Record<string, string> {
  if (!etcd?.external) return { 'local.dataDir': etcdDataDir({ etcd }) };
  const files = Object.entries(etcd.external).filter(([field, path]) => field.endsWith('File') && path);
  return Object.fromEntries(files.map(([field, path]) => [`external.${field}`, String(path)]));
}
