import { createPrivateKey } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import ssh2, { type BaseAgent, type ParsedKey, type SignCallback, type SigningRequestOptions } from 'ssh2';
import { isDefined } from '../../base/collections.ts';
import type { Prompts } from '../host.ts';
import { isOn, type Target } from './target.ts';

const MOST_QUESTIONS = 3;

interface KeyFile {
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

async function readKeyFile(path: string): Promise<KeyFile | undefined> {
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
      // As with ssh, an empty answer skips the key.
      const key = passphrase ? parse(text, passphrase) : undefined;
      if (key || !passphrase) return key;
    }
    return undefined;
  }
}

/** A key to offer. One of `agent` and `file` can sign with it. */
export interface Identity {
  publicKey?: ParsedKey;
  agent?: BaseAgent<ParsedKey>;
  file?: KeyFile;
}

function listAgent(socket: string | undefined): Promise<Identity[]> {
  if (!socket) return Promise.resolve([]);
  const agent = ssh2.createAgent(socket) as BaseAgent<ParsedKey>;
  return new Promise((resolve) => {
    // A stale SSH_AUTH_SOCK is common, and ssh ignores it too.
    agent.getIdentities((_error, keys = []) => resolve(keys.map((key) => ({ publicKey: key as ParsedKey, agent }))));
  });
}

export async function readKeyFiles(target: Target): Promise<KeyFile[]> {
  return (await Promise.all(target.identityFiles.map(readKeyFile))).filter(isDefined);
}

/** Servers allow few tries, so the keys that the config names come first. Those that need a passphrase come last. */
export async function findIdentities(target: Target): Promise<Identity[]> {
  const [files, inAgent] = await Promise.all([readKeyFiles(target), listAgent(target.agent)]);
  const named = files.map((file): Identity => {
    const held = inAgent.find(
      ({ publicKey }) => publicKey && file.publicKey?.getPublicSSH().equals(publicKey.getPublicSSH()),
    );
    return held ?? { file, publicKey: file.publicKey };
  });
  return [
    ...named.filter(({ agent, file }) => agent || file?.state === 'ready'),
    ...(isOn(target, 'identitiesonly') ? [] : inAgent.filter((identity) => !named.includes(identity))),
    ...named.filter(({ file }) => file?.state === 'locked'),
  ];
}

type Sign = (data: Buffer, options: SigningRequestOptions) => Promise<Buffer>;

/** Offers one key. ssh2 asks an agent to sign only once the server wants the key, so no passphrase is asked for needlessly. */
export class SingleKeyAgent extends ssh2.BaseAgent<ParsedKey> {
  private readonly publicKey: ParsedKey;
  private readonly signWithKey: Sign;

  constructor(publicKey: ParsedKey, sign: Sign) {
    super();
    this.publicKey = publicKey;
    this.signWithKey = sign;
  }

  getIdentities(done: (error: undefined, keys: ParsedKey[]) => void): void {
    done(undefined, [this.publicKey]);
  }

  sign(_key: ParsedKey, data: Buffer, options: SigningRequestOptions | SignCallback, done?: SignCallback): void {
    this.signWithKey(data, options as SigningRequestOptions).then(
      (signature) => done?.(undefined, signature),
      (error: Error) => done?.(error),
    );
  }
}
