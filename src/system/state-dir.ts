import { createHash } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { writeWhole } from './write-file.ts';

/** Where logs, journals and summaries are kept on this machine. */
export function stateDir(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'kubeadm-upgrade');
}

/** One cluster's place in a folder of the state. */
export const stateOfCluster = (folder: string, server: string): string =>
  join(stateDir(), folder, createHash('sha256').update(server).digest('hex').slice(0, 16));

export async function writeStateFile(path: string, record: object): Promise<void> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await writeWhole(path, `${JSON.stringify(record)}\n`);
}
