import { nameOf } from '../../cluster/objects.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Lease } from '../../model/objects/live.ts';

/** When a read was sent and answered, in milliseconds on our own monotonic clock. */
export interface Moment {
  asked: number;
  answered: number;
}

interface LeaseSighting {
  holder?: string;
  renewTime: number;
  moment: Moment;
  /** A lower bound on our clock minus the holder's; unknown until a renewal has been seen. */
  offset?: number;
}

function follow(before: LeaseSighting | undefined, now: LeaseSighting): LeaseSighting {
  if (!before) return now;
  // Two gates were reading at once, and this is the older of their answers.
  if (now.moment.asked < before.moment.answered && now.renewTime < before.renewTime) return before;

  // An offset is invalid for a new holder, and for one whose clock was set forward: its renewal would lie in our future.
  const holds = before.holder === now.holder && now.renewTime + (before.offset ?? 0) <= now.moment.answered;
  const offset = holds ? before.offset : undefined;
  if (now.renewTime === before.renewTime) return { ...now, offset };
  // A renewal that the previous read did not show came after that read was sent.
  return { ...now, offset: Math.max(offset ?? -Infinity, before.moment.asked - now.renewTime) };
}

export const bootIdOf = (node: Node): string | undefined => node.status?.nodeInfo?.bootID;

/** What earlier looks showed. Only the rates of different clocks are ever compared, never their readings. */
export class History {
  private readonly leases = new Map<string, LeaseSighting>();
  private readonly healthy = new Map<string, { instance: string; since: number }>();
  private readonly faults = new Map<string, number>();
  private readonly boots = new Map<string, string | undefined>();
  private readonly endedBoots = new Map<string, string>();
  private lastOutage = -Infinity;
  private lastRestart = -Infinity;

  constructor(nodes: readonly Node[] = []) {
    this.acceptBoots(nodes);
  }

  /** Only a later reboot of these nodes is reported. */
  acceptBoots(nodes: readonly Node[]): void {
    for (const node of nodes) this.boots.set(nameOf(node), bootIdOf(node));
  }

  /** For a reboot that this run has ordered. */
  noteReboot(node: string, ids: { before: string; after: string }): void {
    this.endedBoots.set(node, ids.before);
    this.boots.set(node, ids.after);
  }

  endedBootOf(node: string): string | undefined {
    return this.endedBoots.get(node);
  }

  /** Whether this boot began without an order from this run. */
  isUnexpectedBoot(node: string, id: string | undefined): boolean {
    const known = this.boots.get(node);
    return Boolean(id && known) && id !== known && id !== this.endedBoots.get(node);
  }

  rebooted(nodes: readonly Node[]): string[] {
    return nodes.filter((node) => this.isUnexpectedBoot(nameOf(node), bootIdOf(node))).map(nameOf);
  }

  /** A control plane has restarted, so earlier renewals of the leader leases no longer count. */
  noteRestart(now: number): void {
    this.lastRestart = now;
  }

  noteOutage(now: number): void {
    this.lastOutage = now;
  }

  noteFault(member: string, now: number): void {
    this.healthy.delete(member);
    this.faults.set(member, now);
  }

  secondsSinceFault(member: string, now: number): number {
    return (now - Math.max(this.lastOutage, this.faults.get(member) ?? -Infinity)) / 1000;
  }

  /** Records a healthy sighting, and returns for how long this same instance has been seen so. */
  secondsSeenHealthy(member: string, instance: string, now: number): number {
    const known = this.healthy.get(member);
    const since = known?.instance === instance ? known.since : now;
    this.healthy.set(member, { instance, since });
    return (now - since) / 1000;
  }

  /** Records a sighting, and returns the most seconds that can have passed since a renewal after the last outage or restart. */
  leaseAge(name: string, lease: Lease, moment: Moment): number {
    const renewTime = Date.parse(lease.spec?.renewTime ?? '');
    if (Number.isNaN(renewTime)) return Infinity;
    const latest = follow(this.leases.get(name), { holder: lease.spec?.holderIdentity, renewTime, moment });
    this.leases.set(name, latest);

    const renewedAt = latest.renewTime + (latest.offset ?? -Infinity);
    return renewedAt < Math.max(this.lastOutage, this.lastRestart) ? Infinity : (moment.answered - renewedAt) / 1000;
  }
}
