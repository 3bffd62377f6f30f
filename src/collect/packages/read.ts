import type { Host } from '../../host/host.ts';
import { UpgradeError } from '../../base/errors.ts';
import { script, type ScriptValues } from '../../base/script.ts';
import { withoutCredentials } from './address.ts';

const TIMEOUT_SECONDS = 120;
const EXPIRY_FIELD = 6;

/** Runs a file of playbooks/scripts/collect. */
export async function read(
  host: Host,
  name: string,
  values?: ScriptValues,
  timeoutSeconds = TIMEOUT_SECONDS,
): Promise<string> {
  const { code, stdout, stderr } = await host.run(script(`collect/${name}`, values), { timeoutSeconds });
  if (code !== 0) throw new UpgradeError(withoutCredentials(stderr.trim()) || `a command ended with code ${code}`);
  return stdout;
}

/** The rest of each line that begins with the word `label`. */
export function labelled(output: string, label: string): string[] {
  return output.split('\n').flatMap((line) => (line.startsWith(`${label} `) ? [line.slice(label.length + 1)] : []));
}

/** The files that `print_as` printed. */
export function filesIn(output: string): { file: string; lines: string[] }[] {
  const files: { file: string; lines: string[] }[] = [];
  for (const line of output.split(/\r?\n/)) {
    if (line.startsWith('file ')) files.push({ file: line.slice('file '.length), lines: [] });
    if (line.startsWith('| ')) files.at(-1)?.lines.push(line.slice('| '.length));
  }
  return files;
}

/** When the last key of a keyring, or rpm's without one, expires. Undefined if one never does, or the host has no gpg. */
export async function keyExpiry(host: Host, keyring?: string): Promise<string | undefined> {
  const output = await read(host, 'package-key', { KEYRING: keyring });
  const keys = output.split('\n').filter((line) => line.startsWith('pub:'));
  const expiries = keys.map((line) => Number(line.split(':')[EXPIRY_FIELD]) || Infinity);
  const last = Math.max(...expiries);
  return Number.isFinite(last) ? new Date(last * 1000).toISOString() : undefined;
}
