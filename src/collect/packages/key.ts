import type { Host } from '../../host/host.ts';
import { read, TEMPORARY_FOLDER } from './read.ts';

const EXPIRY_FIELD = 6;

/** When the last of the keys that a command prints expires. Undefined if one never does, or the host has no gpg. */
export async function keyExpiry(host: Host, printKeys: string): Promise<string | undefined> {
  const show = 'gpg --homedir "$tmp" --batch --no-autostart --with-colons --show-keys';
  const output = await read(host, `${TEMPORARY_FOLDER}\n{ ${printKeys} | ${show}; } 2>/dev/null || true`);
  const keys = output.split('\n').filter((line) => line.startsWith('pub:'));
  const expiries = keys.map((line) => Number(line.split(':')[EXPIRY_FIELD]) || Infinity);
  const last = Math.max(...expiries);
  return Number.isFinite(last) ? new Date(last * 1000).toISOString() : undefined;
}
