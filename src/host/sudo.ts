import { randomBytes } from 'node:crypto';
import { finished } from 'node:stream/promises';
import { SUDO_PASSWORD_VARIABLE } from '../system/environment.ts';
import { AfterMarker } from './after-marker.ts';
import { HostError } from './host.ts';
import type { Passwords } from './passwords.ts';
import { markers, rootCommand } from './root-scripts.ts';
import { dropped, lastWords, noRootShell } from './root-failures.ts';
import type { Channel, Transport } from './transport.ts';
import { Deadline, unlessAborted } from './waiting.ts';

const START_SECONDS = 60;

export interface Login {
  node: string;
  transport: Transport;
  sudoPasswords: Passwords;
}

/** Returns a function that answers one prompt of sudo's. A second prompt means that the first answer was wrong. */
function passwordSource({ node, transport, sudoPasswords }: Login): () => Promise<string> {
  const { user, address, loginPassword } = transport;
  const account = `${user}@${node}`;
  let sent: string | undefined;
  return async () => {
    if (sent !== undefined) sudoPasswords.refuse(account, sent);
    const question = `sudo password for ${user} on ${node}:`;
    sent = await sudoPasswords.next({ account, group: user, question, guess: loginPassword });
    if (sent !== undefined) return sent;
    const message = sudoPasswords.wasRefused(account)
      ? `sudo on ${node} refused the password of ${user}. Check what you typed, or ${SUDO_PASSWORD_VARIABLE}.`
      : `sudo on ${node} wants a password for ${user}. Set ${SUDO_PASSWORD_VARIABLE}, or run in a terminal to be asked.`;
    throw new HostError('sudo', address, message);
  };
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
  const nextPassword = passwordSource(login);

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
      limit.pausedFor(nextPassword()).then((answer) => channel.stdin.write(`${answer}\n`), reject);
    });
    void channel.exit.then(async (code) => {
      if (code === undefined) return reject(dropped(node, transport.address));
      // The last of the complaint can trail the exit code.
      await finished(stderr, { readable: false }).catch(() => undefined);
      reject(noRootShell(node, transport, said()));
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
