import { createHash, createHmac, randomBytes } from 'node:crypto';
import { appendFile, mkdir, readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import pLimit from 'p-limit';
import { glob } from 'ssh-config';
import { quote } from '../../base/shell.ts';
import { HostError, type Prompts } from '../host.ts';
import { describe, isOff, isOn, option, type Target } from './target.ts';

interface KnownKey {
  marker?: '@revoked' | '@cert-authority';
  hosts: string;
  key: Buffer;
  file: string;
  line: number;
}

/** A key in SSH's wire format begins with its type. */
export const keyType = (key: Buffer): string => key.toString('latin1', 4, 4 + key.readUInt32BE(0));

const fingerprint = (key: Buffer): string =>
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

/** As ssh does, skips missing files and invalid lines. */
async function readKnownHosts(files: string[]): Promise<KnownKey[]> {
  const read = async (file: string): Promise<KnownKey[]> => {
    const text = await readFile(file, 'utf8').catch(() => '');
    return text.split('\n').flatMap((line, index) => parseLine(line, file, index));
  };
  return (await Promise.all(files.map(read))).flat();
}

async function addKnownHost(file: string, name: string, key: Buffer, hashed: boolean): Promise<void> {
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  const before = await readFile(file, 'utf8').catch(() => '');
  const lineBreak = before === '' || before.endsWith('\n') ? '' : '\n';
  const hosts = hashed ? hashName(name, randomBytes(20)) : name;
  await appendFile(file, `${lineBreak}${hosts} ${keyType(key)} ${key.toString('base64')}\n`, { mode: 0o600 });
}

/** What known_hosts says about one target. */
export interface Known {
  /** The name that the keys were found under. */
  name: string;
  keys: KnownKey[];
  revoked: KnownKey[];
  hasAuthority: boolean;
}

export async function lookUp(target: Target): Promise<Known> {
  const entries = await readKnownHosts([...target.userKnownHosts, ...target.globalKnownHosts]);
  const listed = entries.filter((entry) => target.knownAs.some((name) => listsHost(entry, name)));
  const keysOf = (name: string): KnownKey[] => listed.filter((entry) => !entry.marker && listsHost(entry, name));
  const name = target.knownAs.find((candidate) => keysOf(candidate).length > 0) ?? target.hostname;
  return {
    name,
    keys: keysOf(name),
    revoked: listed.filter(({ marker }) => marker === '@revoked'),
    hasAuthority: listed.some(({ marker }) => marker === '@cert-authority'),
  };
}

const refusal = (target: Target, message: string): HostError => new HostError('host-key', target.hostname, message);

async function refuseRevoked(target: Target, known: Known, key: Buffer): Promise<void> {
  const revokedIn = (file: string): HostError =>
    refusal(target, `The host key of ${describe(target)} is revoked in ${file}. Give the machine a new one.`);
  const entry = known.revoked.find((revoked) => revoked.key.equals(key));
  if (entry) throw revokedIn(`${entry.file}:${entry.line}`);
  const file = option(target, 'revokedhostkeys');
  if (!file) return;
  const list = await readFile(file, 'latin1').catch(() => undefined);
  if (list === undefined || list.startsWith('SSHKRL')) {
    const message = `RevokedHostKeys ${file} must be a readable list of public keys: the SSH library (ssh2) cannot read a KRL.`;
    throw new HostError('unsupported', target.hostname, message);
  }
  if (list.includes(key.toString('base64'))) throw revokedIn(file);
}

/** Ways to verify a host that ssh has and ssh2 lacks. */
function unusableProof(target: Target, known: Known): string | undefined {
  if (known.hasAuthority) return 'host certificates (@cert-authority)';
  if (option(target, 'knownhostscommand')) return 'KnownHostsCommand';
  return isOn(target, 'verifyhostkeydns') ? 'VerifyHostKeyDNS' : undefined;
}

/** Decides whether a host is the one that we expect. */
export class Trust {
  private readonly prompts?: Prompts;
  private readonly inTurn = pLimit(1);
  /** Keys that this run accepted, which holds even where known_hosts is /dev/null. */
  private readonly accepted = new Map<string, Buffer>();

  constructor(prompts: Prompts | undefined) {
    this.prompts = prompts;
  }

  async verify(target: Target, known: Known, key: Buffer): Promise<void> {
    await refuseRevoked(target, known, key);
    if (known.keys.some((entry) => entry.key.equals(key))) return;
    const [old] = known.keys;
    if (old) {
      throw refusal(
        target,
        `The host key of ${describe(target)} has changed: it is now ${fingerprint(key)}, not the one in ${old.file}:${old.line}. ` +
          `Someone may be intercepting the connection. If the machine was rebuilt, run: ssh-keygen -f ${quote(old.file)} -R ${quote(known.name)}`,
      );
    }
    await this.inTurn(() => this.meet(target, known, key));
  }

  private async meet(target: Target, known: Known, key: Buffer): Promise<void> {
    const earlier = this.accepted.get(describe(target));
    if (earlier?.equals(key)) return;
    if (earlier) {
      const message = `The host key of ${describe(target)} has changed during this run. Someone may be intercepting the connection.`;
      throw refusal(target, message);
    }
    if (!(await this.mayAccept(target, key))) {
      const proof = unusableProof(target, known);
      const unknown = `The host key of ${describe(target)} is not in known_hosts (${keyType(key)} ${fingerprint(key)})`;
      throw refusal(
        target,
        proof
          ? `${unknown}, and the SSH library (ssh2) cannot use ${proof}. Check the key, and add it with ssh-keyscan.`
          : `${unknown}. Connect once with ssh to check and save it, or set StrictHostKeyChecking accept-new.`,
      );
    }
    this.accepted.set(describe(target), key);
    const [file] = target.userKnownHosts;
    const [name = target.hostname] = target.knownAs;
    // Like ssh, go on if the file cannot be written.
    if (file) await addKnownHost(file, name, key, isOn(target, 'hashknownhosts')).catch(() => undefined);
  }

  private async mayAccept(target: Target, key: Buffer): Promise<boolean> {
    if (isOff(target, 'stricthostkeychecking') || option(target, 'stricthostkeychecking') === 'accept-new') return true;
    if (isOn(target, 'stricthostkeychecking') || isOn(target, 'batchmode') || !this.prompts) return false;
    return this.prompts.confirm(
      `The host key of ${describe(target)} is new: ${keyType(key)} ${fingerprint(key)}. Trust it?`,
    );
  }
}
