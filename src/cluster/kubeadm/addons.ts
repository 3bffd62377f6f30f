import type { Snapshot } from '../../model/snapshot.ts';
import { configMapOf } from '../objects.ts';
import { type Addon, addonWorkload, clusterConfiguration } from './config.ts';

export const isDisabled = (snapshot: Snapshot, addon: Addon): boolean =>
  clusterConfiguration(snapshot)?.[addon === 'coredns' ? 'dns' : 'proxy']?.disabled === true;

/** The selector that keeps kube-proxy off every node, as CNIs that replace it advise. */
function noNodeSelector(snapshot: Snapshot): string | undefined {
  const { spec, status } = addonWorkload(snapshot, 'kube-proxy') ?? {};
  const { nodeSelector = {}, affinity } = spec?.template?.spec ?? {};
  const own = Object.entries(nodeSelector).filter(([key]) => !/kubernetes\.io\/(os|arch)$/.test(key));
  const required = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  if (status?.desiredNumberScheduled !== 0 || (own.length === 0 && !required)) return undefined;
  return own.map(([key, value]) => `${key}=${value}`).join(',') || 'a node affinity';
}

/** How the user has turned off or removed an add-on without telling kubeadm, if they have. */
export function howTurnedOff(snapshot: Snapshot, addon: Addon): string | undefined {
  const { deployments, daemonSets, pods } = snapshot.resources;
  const selector = addon === 'kube-proxy' && noNodeSelector(snapshot);
  if (selector) return `${addon} is kept off every node by ${selector}`;
  // kubeadm's other ConfigMaps show that kube-system was read, so that what is not there is really absent.
  if (!configMapOf(snapshot, 'kubeadm-config') || !configMapOf(snapshot, 'kubelet-config')) return undefined;
  if (addonWorkload(snapshot, addon)) return configMapOf(snapshot, addon) ? undefined : `${addon} has no ConfigMap`;
  const wasRead = (addon === 'coredns' ? deployments : daemonSets) !== undefined;
  const owner = addon === 'coredns' ? /^coredns-\w+$/ : /^kube-proxy$/;
  const runs = pods?.some(
    ({ metadata }) => metadata.namespace === 'kube-system' && owner.test(metadata.ownerReferences?.[0]?.name ?? ''),
  );
  return wasRead && !runs ? `${addon} is not installed` : undefined;
}
