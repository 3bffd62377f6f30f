import type { Duplex } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import pLimit from 'p-limit';
import { UpgradeError } from '../../base/errors.ts';
import { Connection } from './connection.ts';
import { dial, type Dialer, type Link } from './dial.ts';
import type { Target } from './target.ts';
import { commandWire, directWire, jumpWire } from './wire.ts';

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
