import { unique } from '../../base/collections.ts';
import type { KubeadmOptions, Settings } from '../../settings/index.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { atLeast } from '../versions.ts';
import phases from './phases.json' with { type: 'json' };

/** Where `fix` keeps a node's hand edits, as kubeadm patches. */
export const KEPT_PATCHES = '/etc/kubernetes/local-patches';

/** What kubeadm gets as --patches on a node. It takes one folder, and fails if that is not there. */
export function patchFolder(snapshot: Snapshot, node: string, { kubeadm }: Settings): string | undefined {
  return kubeadm.patches || (snapshot.hosts?.[node]?.hasKeptPatches ? KEPT_PATCHES : undefined);
}

type UpgradeCommand = 'apply' | 'node';

/** `apply` has every phase that `node` has. */
export const PHASES: readonly string[] = Object.keys(phases.apply);

export function canSkip(command: UpgradeCommand, phase: string, version: string): boolean {
  const since = Object.entries(phases[command]).find(([name]) => name === phase)?.[1];
  return since !== undefined && atLeast(version, since);
}

/** The options as the kubeadm of `version` takes them. It refuses a phase that the command does not have. */
export function upgradeFlags(command: UpgradeCommand, version: string, options: KubeadmOptions): string[] {
  const { patches, etcdUpgrade, skipPhases = [], ignorePreflightErrors = [] } = options;
  const skipped = unique(skipPhases).filter((phase) => canSkip(command, phase, version));
  // kubeadm refuses any other name beside "all".
  const ignored = ignorePreflightErrors.some((name) => /^all$/i.test(name)) ? ['all'] : unique(ignorePreflightErrors);
  return [
    ...(patches ? [`--${atLeast(version, '1.22') ? 'patches' : 'experimental-patches'}=${patches}`] : []),
    ...(skipped.length > 0 ? [`--skip-phases=${skipped.join(',')}`] : []),
    ...(etcdUpgrade === undefined ? [] : [`--etcd-upgrade=${etcdUpgrade}`]),
    ...(ignored.length > 0 ? [`--ignore-preflight-errors=${ignored.join(',')}`] : []),
  ];
}
