import { isDeepStrictEqual } from 'node:util';
import { listOf } from '../base/words.ts';
import type { RecordedSettings, RunRecord } from '../model/run-record.ts';
import { HOOK_POINTS, type Settings } from '../model/settings.ts';
import type { UpgradePath } from './target.ts';

const FLAGS = {
  patches: '--patches',
  skipPhases: '--skip-phases',
  etcdUpgrade: '--etcd-upgrade',
  ignorePreflightErrors: '--ignore-preflight-errors',
  binaries: '--binaries',
} as const satisfies Record<Exclude<keyof RecordedSettings, 'hooks' | 'with'>, string>;

export function settingsToRecord({ kubeadm, binaries, hooks, with: extras }: Settings): RecordedSettings {
  return {
    ...kubeadm,
    binaries,
    hooks: HOOK_POINTS.filter((point) => hooks[point]?.length),
    with: extras && Object.keys(extras),
  };
}

/**
 * An upgrade keeps the settings that it began with, unless a later run names others: without its --patches, kubeadm
 * would wipe them from the remaining nodes. A run that moved nothing binds no later one.
 */
export function withRecordedSettings(
  given: Settings,
  { unfinished }: UpgradePath,
  record: RunRecord | undefined,
): { settings: Settings; notes: string[] } {
  if (!record?.moved || !record.settings || record.to !== unfinished) return { settings: given, notes: [] };
  const { settings: earlier } = record;
  const { hooks = [], with: extras = [], binaries, ...kubeadm } = earlier;
  const now = settingsToRecord(given);
  const notes = (Object.keys(FLAGS) as (keyof typeof FLAGS)[]).flatMap((key) => {
    const shown = ({ [key]: value }: RecordedSettings): string =>
      String(value ?? '') ? `${FLAGS[key]}=${String(value)}` : `no ${FLAGS[key]}`;
    if (isDeepStrictEqual(now[key], earlier[key])) return [];
    if (now[key] === undefined) return `This upgrade began with ${shown(earlier)}, and this run keeps to that.`;
    return `This upgrade began with ${shown(earlier)}, and this run has ${shown(now)}. Nodes that are done stay as they are.`;
  });
  const lost = hooks.filter((point) => !now.hooks?.includes(point));
  if (lost.length > 0) notes.push(`This upgrade began with ${listOf(lost)} hooks, which this run does not have.`);
  const dropped = extras.filter((name) => !now.with?.includes(name));
  if (dropped.length > 0) notes.push(`This upgrade began with --with ${dropped.join()}, which this run does not have.`);
  return {
    settings: { ...given, binaries: given.binaries ?? binaries, kubeadm: { ...kubeadm, ...given.kubeadm } },
    notes,
  };
}
