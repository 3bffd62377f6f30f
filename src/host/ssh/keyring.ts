import { createPrivateKey } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import ssh2, { type ParsedKey } from 'ssh2';
import type { Prompts } from '../transport.ts';

const MOST_QUESTIONS = 3;

export interface KeyFile {
  path: string;
  text: string;
  state: 'ready' | 'locked' | 'public-only' | 'unreadable';
  /** Unknown for a locked key in the old PEM format that has no .pub file beside it. */
  publicKey?: ParsedKey;
}

/** Cloud consoles hand out PKCS #8 keys, which ssh reads and ssh2 does not. */
function fromPkcs8(data: string | Buffer, passphrase?: string): string | Buffer {
  if (!/BEGIN (ENCRYPTED )?PRIVATE KEY/.test(data.toString())) return data;
  try {
    const key = createPrivateKey({ key: data, passphrase: passphrase ?? '' });
    return key.export({ format: 'pem', type: key.asymmetricKeyType === 'rsa' ? 'pkcs1' : 'sec1' });
  } catch {
    return data;
  }
}

function parse(data: string | Buffer, passphrase?: string): ParsedKey | undefined {
  const key = ssh2.utils.parseKey(fromPkcs8(data, passphrase), passphrase);
  return key instanceof Error ? undefined : key;
}

/** OpenSSH's format leaves the public key in the clear, after the cipher, the KDF, its options and a count. */
export function embeddedPublicKey(text: string): Buffer | undefined {
  const body = /BEGIN OPENSSH PRIVATE KEY-+([^-]+)/.exec(text)?.[1];
  const data = Buffer.from(body ?? '', 'base64');
  try {
    let at = 'openssh-key-v1\0'.length;
    for (let field = 0; field < 3; field++) at += 4 + data.readUInt32BE(at);
    return data.subarray(at + 8, at + 8 + data.readUInt32BE(at + 4));
  } catch {
    return undefined;
  }
}

export async function readKeyFile(path: string): Promise<KeyFile | undefined> {
  const [text, beside] = await Promise.all([path, `${path}.pub`].map((file) => readFile(file, 'utf8').catch(() => '')));
  if (!text) return beside ? { path, text: beside, state: 'public-only', publicKey: parse(beside) } : undefined;
  const key = ssh2.utils.parseKey(fromPkcs8(text));
  if (key && !(key instanceof Error)) {
    return { path, text, state: key.isPrivateKey() ? 'ready' : 'public-only', publicKey: key };
  }
  const embedded = embeddedPublicKey(text);
  const publicKey = parse(embedded ?? beside ?? '');
  const encrypted = /passphrase/i.test(key?.message ?? '') || text.includes('BEGIN ENCRYPTED');
  const locked = encrypted && (publicKey !== undefined || !embedded);
  return { path, text, state: locked ? 'locked' : 'unreadable', publicKey };
}

/** Private keys, each unlocked at most once in a run. */
export class Keyring {
  readonly #unlocked = new Map<string, Promise<ParsedKey | undefined>>();
  private readonly prompts?: Prompts;

  constructor(prompts: Prompts | undefined) {
    this.prompts = prompts;
  }

  privateKey(file: KeyFile): Promise<ParsedKey | undefined> {
    const key = this.#unlocked.get(file.path) ?? this.unlock(file);
    this.#unlocked.set(file.path, key);
    return key;
  }

  private async unlock({ path, text, state }: KeyFile): Promise<ParsedKey | undefined> {
    if (state === 'ready') return parse(text);
    for (let attempt = 0; this.prompts && attempt < MOST_QUESTIONS; attempt++) {
      const passphrase = await this.prompts.askSecret(`${attempt ? 'That was wrong. ' : ''}Passphrase for ${path}:`);
      // As with ssh, an empty answer passes over the key.
      const key = passphrase ? parse(text, passphrase) : undefined;
      if (key || !passphrase) return key;
    }
    return undefined;
  }
}
