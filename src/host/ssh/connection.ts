import type { Duplex } from 'node:stream';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { ClientChannel } from 'ssh2';
import { UpgradeError } from '../../base/errors.ts';
import { unlessAborted } from '../../system/abort.ts';
import { type Channel, HostError, type Transport } from '../host.ts';
import { dropped, oneLine } from '../root-failures.ts';
import { dial, type Dialer, type Link } from './dial.ts';
import { describe, type Target } from './target.ts';
import { commandWire, directWire, jumpWire } from './wire.ts';

/** Below sshd's default MaxSessions of 10, which also counts sessions that are still closing. */
const MOST_SESSIONS = 8;
const MOST_REFUSALS = 6;

function exec({ client }: Link, command: string): Promise<Channel> {
  const wrap = (stream: ClientChannel): Channel => ({
    stdin: stream,
    stdout: stream,
    stderr: stream.stderr,
    // The code is null after a signal, and undefined when the connection went first.
    exit: new Promise((resolve) => stream.once('close', (code?: number | null) => resolve(code === null ? 255 : code))),
    close: () => stream.close(),
  });
  return new Promise((resolve, reject) => {
    client.exec(command, (error, stream) =>
      error ? reject(error) : resolve(wrap(stream.on('error', () => undefined))),
    );
  });
}

/** The one connection to a machine. It is made on first use, and again after it was lost. */
class Connection implements Transport {
  readonly user: string;
  readonly address: string;
  private readonly target: Target;
  private readonly dial: () => Promise<Link>;
  private pending?: Promise<Link>;
  #link?: Link;
  private readonly sessions = new Set<Promise<unknown>>();
  private mostSessions = MOST_SESSIONS;

  constructor(target: Target, dial: () => Promise<Link>) {
    this.target = target;
    this.dial = dial;
    this.user = target.user;
    this.address = target.hostname;
  }

  get loginPassword(): string | undefined {
    return this.#link?.password;
  }

  async link(): Promise<Link> {
    if (this.#link && !this.#link.wire.destroyed) return this.#link;
    this.pending ??= this.dial().finally(() => (this.pending = undefined));
    this.#link = await this.pending;
    return this.#link;
  }

  async start(command: string, signal?: AbortSignal): Promise<Channel> {
    for (let refusals = 0; ;) {
      const link = await unlessAborted(this.link(), signal);
      if (this.sessions.size >= this.mostSessions) {
        await unlessAborted(Promise.race(this.sessions), signal);
        continue;
      }
      const opening = this.open(link, command);
      try {
        return await unlessAborted(opening, signal);
      } catch (error) {
        opening.then((channel) => discard(channel)).catch(() => undefined);
        signal?.throwIfAborted();
        if (link.wire.destroyed || !link.wire.writable) throw dropped(this.target.name, this.address);
        // The server allows fewer sessions than we thought, or has not closed the last one yet.
        if (this.sessions.size > 1) this.mostSessions = this.sessions.size - 1;
        else if (++refusals > MOST_REFUSALS) throw this.refusal(error as Error);
        await sleep(10 * 2 ** refusals);
      }
    }
  }

  close(): void {
    this.#link?.client.end();
  }

  private open(link: Link, command: string): Promise<Channel> {
    const opening = exec(link, command);
    const session: Promise<unknown> = opening
      .then(({ exit }) => exit)
      .catch(() => undefined)
      .finally(() => this.sessions.delete(session));
    this.sessions.add(session);
    return opening;
  }

  private refusal(error: Error): HostError {
    const message = `${describe(this.target)} let ${this.user} log in, but will not run commands (${oneLine(error.message)}). Check MaxSessions in its sshd_config.`;
    return new HostError('connect', this.address, message, { cause: error });
  }
}

function discard(channel: Channel): void {
  channel.close();
  channel.stdout.resume();
  channel.stderr.resume();
}

/** A ProxyCommand usually logs in to one bastion, whose sshd refuses more than 10 logins at once. */
const MOST_PROXY_LOGINS = 8;

function identify(target: Target | undefined): unknown {
  return target && [target.name, target.user, target.hostname, target.port, identify(target.jump)];
}

/** Every connection of a run. Nodes behind the same jump host share the connection to it. */
export class Connections {
  private readonly dialer: Dialer;
  private readonly connections = new Map<string, Connection>();
  private readonly wires = new Set<Duplex>();
  private readonly proxyLogins = pLimit(MOST_PROXY_LOGINS);
  private closed = false;

  constructor(dialer: Dialer) {
    this.dialer = dialer;
  }

  to(target: Target): Connection {
    const key = JSON.stringify(identify(target));
    const logIn = (): Promise<Link> => dial(target, () => this.openWire(target), this.dialer);
    const connection =
      this.connections.get(key) ?? new Connection(target, target.proxyCommand ? () => this.proxyLogins(logIn) : logIn);
    this.connections.set(key, connection);
    return connection;
  }

  /** Does not wait for an answer, since a node that is down never gives one. */
  async close(): Promise<void> {
    this.closed = true;
    for (const connection of this.connections.values()) connection.close();
    await nextTurn();
    for (const wire of this.wires) wire.destroy();
  }

  private async openWire(target: Target): Promise<Duplex> {
    const { jump, proxyCommand } = target;
    const through = jump && (await this.to(jump).link());
    if (this.closed) throw new UpgradeError(`The connection to ${target.name} was used after it had been closed.`);
    let wire: Duplex;
    if (jump && through) wire = jumpWire(target, jump, through.client);
    else if (proxyCommand) wire = commandWire(target, proxyCommand, this.dialer.prompts !== undefined);
    else wire = directWire(target);
    this.wires.add(wire);
    return wire.once('close', () => this.wires.delete(wire));
  }
}
