import { createHash, createHmac, randomBytes } from 'node:crypto';
import { appendFile, mkdir, readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { glob } from 'ssh-config';

export interface KnownKey {
  marker?: '@revoked' | '@cert-authority';
  hosts: string;
  key: Buffer;
  file: string;
  line: number;
}

/** A key in SSH's wire format begins with its type. */
export const keyType = (key: Buffer): string => key.toString('latin1', 4, 4 + key.readUInt32BE(0));

export const fingerprint = (key: Buffer): string =>
  `SHA256:${createHash('sha256').update(key).digest('base64').replace(/=+$/, '')}`;

function hashName(name: string, salt: Buffer): string {
  return `|1|${salt.toString('base64')}|${createHmac('sha1', salt).update(name).digest('base64')}`;
}

export function listsHost({ hosts }: KnownKey, name: string): boolean {
  if (hosts.startsWith('|1|')) return hashName(name, Buffer.from(hosts.split('|')[2] ?? '', 'base64')) === hosts;
  // The library lets `?` match nothing too, which would trust more hosts than ssh does.
  const matches = (pattern: string): boolean =>
    glob([pattern], name) && (pattern.includes('*') || pattern.length === name.length);
  const patterns = hosts.toLowerCase().split(',');
  return patterns.some(matches) && !patterns.some((pattern) => pattern.startsWith('!') && matches(pattern.slice(1)));
}

function parseLine(text: string, file: string, index: number): KnownKey[] {
  const fields = text.trim().split(/\s+/);
  const marker = fields[0] === '@revoked' || fields[0] === '@cert-authority' ? fields[0] : undefined;
  const [hosts = '', type, encoded = ''] = marker ? fields.slice(1) : fields;
  const key = Buffer.from(encoded, 'base64');
  if (hosts.startsWith('#') || key.length < 4 || keyType(key) !== type) return [];
  return [{ marker, hosts, key, file, line: index + 1 }];
}

/** As ssh does, passes over files that are missing and lines that make no sense. */
export async function readKnownHosts(files: string[]): Promise<KnownKey[]> {
  const read = async (file: string): Promise<KnownKey[]> => {
    const text = await readFile(file, 'utf8').catch(() => '');
    return text.split('\n').flatMap((line, index) => parseLine(line, file, index));
  };
  return (await Promise.all(files.map(read))).flat();
}

export async function addKnownHost(file: string, name: string, key: Buffer, hashed: boolean): Promise<void> {
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  const before = await readFile(file, 'utf8').catch(() => '');
  const lineBreak = before === '' || before.endsWith('\n') ? '' : '\n';
  const hosts = hashed ? hashName(name, randomBytes(20)) : name;
  await appendFile(file, `${lineBreak}${hosts} ${keyType(key)} ${key.toString('base64')}\n`, { mode: 0o600 });
}
