import { createHash } from 'node:crypto';
import type { Readable, Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { StringDecoder } from 'node:string_decoder';
import { UpgradeError } from '../base/errors.ts';
import { script } from '../base/script.ts';
import { lines, sh } from '../base/shell.ts';
import { duration } from '../base/words.ts';
import { limitFor, slownessFrom } from '../model/slowness.ts';
import { unlessAborted } from '../system/abort.ts';
import { type Channel, type Host, HostError, type RunOptions, type RunResult, type Transport } from './host.ts';
import type { Passwords } from './passwords.ts';
import { dropped, lastWords } from './root-failures.ts';
import { framed, type Login, openRootShell } from './sudo.ts';

/** As host/speed.sh prints it, with the decimal mark of the host's language. */
const SPEED = /^speed (\d+)[.,](\d+)$/m;

interface Exchange extends RunOptions {
  source?: Readable;
  sink?: Writable;
}

/** Opens a root shell. A connection can die unnoticed while idle; nothing has run yet, so a second try is safe. */
async function openShell(login: Login, signal?: AbortSignal): Promise<Channel> {
  try {
    return await openRootShell(login, signal);
  } catch (error) {
    if (error instanceof HostError && error.kind === 'dropped') return openRootShell(login, signal);
    throw error;
  }
}

async function exchange(login: Login, text: string, options: Exchange = {}): Promise<RunResult> {
  const { timeoutSeconds, isExact, onOutput, signal, source, sink } = options;
  const { node, transport } = login;
  if (text.includes('\0'))
    throw new UpgradeError(`A command for ${node} holds a NUL character, which bash cannot run.`);
  const shell = await openShell(login, signal);
  const output = { stdout: '', stderr: '' };
  let listening = true;
  let timer: NodeJS.Timeout | undefined;
  for (const name of sink ? (['stderr'] as const) : (['stdout', 'stderr'] as const)) {
    const decoder = new StringDecoder();
    shell[name].on('data', (chunk: Buffer) => {
      const fresh = decoder.write(chunk);
      output[name] += fresh;
      if (listening && !isExact) timer?.refresh();
      if (listening && fresh) onOutput?.(fresh);
    });
  }
  shell.stdin.write(framed(text));
  source?.pipe(shell.stdin);
  if (sink) shell.stdout.pipe(sink, { end: false });

  const outcome = new Promise<number | undefined>((resolve, reject) => {
    source?.once('error', reject);
    sink?.once('error', reject);
    Promise.all([shell.exit, finished(shell.stdout), finished(shell.stderr)]).then(([code]) => resolve(code), reject);
    if (timeoutSeconds === undefined) return;
    const message = `A command on ${node} did not finish within ${duration(timeoutSeconds)}, and was stopped.`;
    timer = setTimeout(() => reject(new HostError('timeout', transport.address, message)), timeoutSeconds * 1000);
  });
  try {
    const code = await unlessAborted(outcome, signal);
    if (code === undefined) throw dropped(node, transport.address);
    return { code, ...output };
  } finally {
    listening = false;
    clearTimeout(timer);
    source?.unpipe(shell.stdin);
    if (sink) shell.stdout.unpipe(sink);
    shell.close();
  }
}

/** Root on a node, over whichever transport reaches it. A script that names one of the `secrets` gets that variable. */
export function rootHost(
  node: string,
  findTransport: () => Promise<Transport>,
  sudoPasswords: Passwords,
  secrets: Record<string, string> = {},
): Host {
  let firstLogin: Promise<{ login: Login; proxies: string }> | undefined;
  let reached = false;
  let slowness: number | undefined;

  async function logIn(): Promise<{ login: Login; proxies: string }> {
    const login = { node, transport: await findTransport(), sudoPasswords };
    const { stdout } = await exchange(login, lines(script('host/speed'), script('host/login-proxies')), {
      timeoutSeconds: 60,
    });
    slowness = slownessFrom(Number(SPEED.exec(stdout)?.slice(1).join('.')));
    reached = true;
    return { login, proxies: stdout.replace(SPEED, '').trim() };
  }

  // The first command goes alone, so that a wrong password is tried once and not by every command at once.
  async function send(text: string, options: Exchange = {}): Promise<RunResult> {
    options.signal?.throwIfAborted();
    firstLogin ??= logIn().catch((error: unknown) => {
      firstLogin = undefined;
      throw error;
    });
    const { login, proxies } = await unlessAborted(firstLogin, options.signal);
    const needed = Object.entries(secrets).filter(([name]) => text.includes(name));
    const variables = [['SLOWNESS', slowness], ...needed].map((variable) => sh`export ${variable.join('=')}`);
    const { timeoutSeconds, isExact } = options;
    return exchange(login, lines(proxies, ...variables, text), {
      ...options,
      timeoutSeconds: timeoutSeconds && limitFor(timeoutSeconds, isExact ? 1 : slowness),
    });
  }

  async function transfer(what: string, text: string, streams?: Exchange): Promise<void> {
    const { code, stderr } = await send(text, streams);
    if (code !== 0) throw new UpgradeError(`Could not ${what} on ${node}: ${lastWords(stderr)}`);
  }

  return {
    node,
    get reached() {
      return reached;
    },
    get slowness() {
      return slowness;
    },
    run: (text, options) => send(script('host/supervise', { SCRIPT: text }), options),

    async download(path, sink, signal) {
      // Listening from the start catches a sink that fails while we are still logging in.
      const written = finished(sink, { readable: false });
      const copied = transfer(`read ${path}`, script('host/download', { FILE: path }), { sink, signal }).then(() =>
        sink.end(),
      );
      await Promise.all([copied, written]).catch((error: unknown) => {
        sink.destroy();
        throw error;
      });
    },

    async upload(path, source, signal) {
      const hash = createHash('sha256');
      const read = finished(source.pause(), { writable: false });
      source.on('data', (chunk: Buffer) => hash.update(chunk));
      const sent = transfer(`write ${path}`, script('host/upload-receive', { FILE: path }), { source, signal });
      await Promise.all([sent, read]).catch((error: unknown) => {
        source.destroy();
        throw error;
      });
      const keep = script('host/upload-keep', { FILE: path, SHA256: hash.digest('hex') });
      await transfer(`write ${path}`, keep, { signal });
    },
  };
}
