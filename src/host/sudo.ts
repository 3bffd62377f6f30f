import { randomBytes } from 'node:crypto';
import { Transform, type TransformCallback } from 'node:stream';
import { finished } from 'node:stream/promises';
import { script } from '../base/script.ts';
import { unlessAborted } from '../system/abort.ts';
import { type Channel, HostError, type Transport } from './host.ts';
import type { Passwords } from './passwords.ts';
import { dropped, lastWords, noPassword, noRootShell } from './root-failures.ts';
import { Deadline } from './deadline.ts';

const START_SECONDS = 60;
const MOST_KEPT = 64 * 1024;
const SYSTEM_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin';

export interface Login {
  node: string;
  transport: Transport;
  sudoPasswords: Passwords;
}

/** The markers are put together on the node, so that an echo of our command line cannot be mistaken for one. */
const markers = (nonce: string): { password: string; begin: string } => ({
  password: `${nonce}:password`,
  begin: `${nonce}:begin\n`,
});

/**
 * The only command line that a node ever sees. It becomes root, says so on both streams, and reads the script from
 * standard input. It cannot be a file: the user's login shell parses it, which may be tcsh or fish, so it must be one
 * line with no backslash, `!` or nested single quote.
 */
function rootCommand(nonce: string): string {
  const becomeRoot = [
    `PATH="$PATH:${SYSTEM_PATH}"; LC_ALL=C; export PATH LC_ALL`,
    'if [ "$(id -u)" = 0 ]; then exec bash --norc -c "$2" bash "$1"; fi',
    'exec sudo -H -S -p "$1:password" bash --norc -c "$2" bash "$1"',
  ].join('; ');
  // Whatever comes before the first NUL was meant for sudo. A script without the second is incomplete.
  const readScript = [
    // Hardened hosts export it, and it makes `read` give up: here, or in the middle of a long command.
    'unset TMOUT',
    'echo "$1:begin"; echo "$1:begin" >&2',
    'read -r -d "" _ && IFS= read -r -d "" script && eval "$script"',
  ].join('; ');
  return `exec /bin/sh -c '${becomeRoot}' sh ${nonce} '${readScript}'`;
}

/** A script as the root shell reads it. */
export const framed = (text: string): string => `\0${script('host/environment', { SYSTEM_PATH })}\n${text}\0`;

/** Passes on what follows a marker. What the login printed before it is kept, to explain a failure. */
export class AfterMarker extends Transform {
  private readonly marker: string;
  private skipped = Buffer.alloc(0);
  private passing = false;

  /** Emits `skipped` as text comes before the marker, then `marker`. */
  constructor(marker: string) {
    super();
    this.marker = marker;
  }

  /** Returns the skipped text so far. */
  get before(): string {
    return this.skipped.toString();
  }

  /** Whether this text has been skipped since the last time that it was asked for. */
  consume(text: string): boolean {
    const at = this.skipped.indexOf(text);
    if (at >= 0) this.skipped = this.skipped.subarray(at + text.length);
    return at >= 0;
  }

  override _transform(chunk: Buffer, _encoding: BufferEncoding, done: TransformCallback): void {
    if (this.passing) return done(null, chunk);
    const seen = Buffer.concat([this.skipped, chunk]);
    const at = seen.indexOf(this.marker);
    if (at < 0) {
      this.skipped = seen.subarray(-MOST_KEPT);
      this.emit('skipped');
      return done();
    }
    this.passing = true;
    this.emit('marker');
    done(null, seen.subarray(at + this.marker.length));
  }
}

/** Our side of one sudo's questions. */
class SudoDialogue {
  private readonly login: Login;
  private readonly account: string;
  #sent?: string;

  constructor(login: Login) {
    this.login = login;
    this.account = `${login.transport.user}@${login.node}`;
  }

  /** A second prompt means that the first answer was wrong. */
  async answer(): Promise<string> {
    const { node, transport, sudoPasswords } = this.login;
    const { user, loginPassword: guess } = transport;
    this.noteRefusal();
    const question = `sudo password for ${user} on ${node}:`;
    this.#sent = await sudoPasswords.next({ account: this.account, group: user, question, guess });
    if (this.#sent === undefined) throw noPassword(node, transport, sudoPasswords.wasRefused(this.account));
    return this.#sent;
  }

  /** Why the login ended early. After the last try that it allows, sudo ends and does not prompt again. */
  failure(said: string): HostError {
    const { node, transport } = this.login;
    if (this.#sent === undefined || !/incorrect|authentication fail/i.test(said))
      return noRootShell(node, transport, said);
    this.noteRefusal();
    return noPassword(node, transport, true);
  }

  private noteRefusal(): void {
    if (this.#sent !== undefined) this.login.sudoPasswords.refuse(this.account, this.#sent);
  }
}

/**
 * Opens a root bash that waits for its script. The password is written only in answer to sudo's own prompt, and the
 * streams that come back hold nothing from the login.
 */
export async function openRootShell(login: Login, signal?: AbortSignal): Promise<Channel> {
  const { node, transport } = login;
  const nonce = randomBytes(8).toString('hex');
  const { begin, password } = markers(nonce);
  const channel = await transport.start(rootCommand(nonce), signal);
  const stdout = channel.stdout.pipe(new AfterMarker(begin));
  const stderr = channel.stderr.pipe(new AfterMarker(begin));
  const said = (): string => lastWords(stderr.before) || lastWords(stdout.before);
  const close = (): void => {
    channel.close();
    stdout.resume();
    stderr.resume();
  };
  const dialogue = new SudoDialogue(login);

  let deadline: Deadline | undefined;
  const ready = new Promise<void>((resolve, reject) => {
    const limit = new Deadline(START_SECONDS, () => {
      const message = `The login on ${node} gave no root shell within ${START_SECONDS}s. Look for a start-up file or a sudo module that waits for input. ${said()}`;
      reject(new HostError('timeout', transport.address, message.trim()));
    });
    deadline = limit;
    stdout.once('marker', resolve);
    stderr.on('skipped', () => {
      if (!stderr.consume(password)) return;
      limit.pausedFor(dialogue.answer()).then((answer) => channel.stdin.write(`${answer}\n`), reject);
    });
    void channel.exit.then(async (code) => {
      if (code === undefined) return reject(dropped(node, transport.address));
      // The end of the error can arrive after the exit code.
      await finished(stderr, { readable: false }).catch(() => undefined);
      reject(dialogue.failure(said()));
    });
  });
  try {
    await unlessAborted(ready, signal);
    return { stdin: channel.stdin, stdout, stderr, exit: channel.exit, close };
  } catch (error) {
    close();
    throw error;
  } finally {
    deadline?.cancel();
  }
}
