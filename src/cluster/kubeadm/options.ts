import { unique } from '../../base/collections.ts';
import type { KubeadmOptions } from '../../model/settings.ts';
import { atLeast } from '../versions.ts';
import phases from './phases.json' with { type: 'json' };

export type UpgradeCommand = 'apply' | 'node';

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
