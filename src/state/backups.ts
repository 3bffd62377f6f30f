import { PassThrough } from 'node:stream';
import { z } from 'zod';
import { UpgradeError } from '../base/errors.ts';
import { type Format, parseRecord } from '../base/format.ts';
import { script, type ScriptValues } from '../base/script.ts';
import { parseVersion } from '../cluster/versions.ts';
import type { Host } from '../host/host.ts';
import { lastWords } from '../host/root-failures.ts';
import { BACKUP_FORMAT, type BackupManifest, BACKUPS_DIR, ROLLBACK_MARKS, type StoredBackup } from '../model/backup.ts';
import type { StepResult } from '../model/stage.ts';
import type { BackupStatus } from '../model/status.ts';

const manifestSchema: z.ZodType<BackupManifest> = z.object({
  formatVersion: z.literal([1, BACKUP_FORMAT]),
  from: z.string(),
  to: z.string(),
  etcd: z.enum(['stacked', 'external']),
  nodes: z.array(z.object({ name: z.string(), address: z.string().optional(), controlPlane: z.boolean() })),
});

const MANIFEST: Format<BackupManifest> = {
  version: BACKUP_FORMAT,
  schema: manifestSchema,
  ifDamaged: 'move its folder out of the backups folder, and keep it',
};

async function ask(host: Host, name: string, values: ScriptValues, signal?: AbortSignal): Promise<string> {
  const { code, stdout, stderr } = await host.run(script(name, values), { timeoutSeconds: 600, signal });
  if (code !== 0) throw new UpgradeError(`The backup on ${host.node} cannot be used: ${lastWords(stderr || stdout)}`);
  return stdout;
}

/** Reads one line of backup/list.sh. */
export function parseBackup(line: string, node: string): StoredBackup {
  const [path = '', seconds, kilobytes, fileNames = '', versions = '', manifest] = line.split('\t');
  const files = fileNames.split(' ');
  const versionOf = (program: string): string | undefined =>
    parseVersion(new RegExp(`${program} (\\S+)`).exec(versions)?.[1]);
  return {
    path,
    takenAt: new Date(Number(seconds) * 1000).toISOString(),
    kilobytes: Number(kilobytes),
    kubeadm: versionOf('kubeadm'),
    kubelet: versionOf('kubelet'),
    hasSnapshot: files.includes('etcd.db'),
    hasPrograms: files.includes('programs'),
    hasImages: files.includes('images.tar'),
    marks: ROLLBACK_MARKS.filter((mark) => files.includes(mark)),
    manifest: manifest ? parseRecord(MANIFEST, manifest, `${node}:${path}/backup.json`) : undefined,
  };
}

export async function listBackups(host: Host, signal?: AbortSignal): Promise<string[]> {
  return (await ask(host, 'backup/list', { BACKUPS: BACKUPS_DIR }, signal)).split('\n').filter(Boolean);
}

export const newestFirst = (left: StoredBackup, right: StoredBackup): number =>
  right.takenAt.localeCompare(left.takenAt);

export async function readBackups(host: Host, signal?: AbortSignal): Promise<StoredBackup[]> {
  return (await listBackups(host, signal)).map((line) => parseBackup(line, host.node)).toSorted(newestFirst);
}

export function stateOf({ marks }: StoredBackup): BackupStatus['state'] {
  if (marks.includes('rolled-back')) return 'rolled-back';
  return marks.includes('stopped') ? 'rollback-unfinished' : 'ready';
}

/** Empty when there is no such file. */
export async function checksum(host: Host, path: string, signal?: AbortSignal): Promise<string> {
  return (await ask(host, 'backup/checksum', { FILE: path }, signal)).slice(0, 64);
}

/** Copies a file between two nodes through memory, so that it never rests on this machine's disk. */
export async function copyBetween(source: Host, target: Host, path: string): Promise<StepResult> {
  const [wanted, found] = await Promise.all([checksum(source, path), checksum(target, path)]);
  if (!wanted)
    throw new UpgradeError(`${path} is missing on ${source.node}, so it cannot be copied to ${target.node}.`);
  if (found === wanted) return 'already-done';
  if (found) {
    throw new UpgradeError(
      `${path} differs between ${source.node} and ${target.node}; move the stale backup's folder away.`,
    );
  }
  const pipe = new PassThrough();
  const accept = (): Promise<string> => ask(target, 'backup/accept-file', { FILE: path, SUM: wanted });
  try {
    await Promise.all([source.download(path, pipe), target.upload(`${path}.partial`, pipe)]);
  } catch (error) {
    pipe.destroy();
    // It refuses half a file, and removes it.
    await accept().catch(() => undefined);
    throw error;
  }
  await accept();
  return 'done';
}
