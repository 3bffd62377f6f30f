import { randomBytes } from 'node:crypto';
import { finished } from 'node:stream/promises';
import { AfterMarker } from './after-marker.ts';
import { HostError } from './host.ts';
import type { Passwords } from './passwords.ts';
import { markers, rootCommand } from './root-scripts.ts';
import { dropped, lastWords, noPassword, noRootShell } from './root-failures.ts';
import type { Channel, Transport } from './transport.ts';
import { Deadline, unlessAborted } from './waiting.ts';

const START_SECONDS = 60;

export interface Login {
  node: string;
  transport: Transport;
  sudoPasswords: Passwords;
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
      // The last of the complaint can trail the exit code.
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
