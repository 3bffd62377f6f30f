import type { Lease } from '../objects.ts';

/** When a read was sent and answered, in milliseconds on our own monotonic clock. */
export interface Moment {
  asked: number;
  answered: number;
}

interface LeaseSighting {
  holder?: string;
  renewTime: number;
  asked: number;
  /** A lower bound on our clock minus the holder's; unknown until a renewal has been seen. */
  offset?: number;
}

/** What earlier looks showed. Only the rates of different clocks are ever compared, never their readings. */
export class History {
  private readonly leases = new Map<string, LeaseSighting>();
  private readonly healthy = new Map<string, { instance: string; since: number }>();
  private readonly faults = new Map<string, number>();
  private lastOutage = -Infinity;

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

  /** Records a healthy sighting, and tells for how long this same instance has been seen so. */
  secondsSeenHealthy(member: string, instance: string, now: number): number {
    const known = this.healthy.get(member);
    const since = known?.instance === instance ? known.since : now;
    this.healthy.set(member, { instance, since });
    return (now - since) / 1000;
  }

  /** Records a sighting, and tells the most seconds that can have passed since a renewal after the last outage. */
  leaseAge(name: string, lease: Lease, { asked, answered }: Moment): number {
    const holder = lease.spec?.holderIdentity;
    const renewTime = Date.parse(lease.spec?.renewTime ?? '');
    const before = this.leases.get(name);
    if (Number.isNaN(renewTime)) return Infinity;

    let offset = before?.holder === holder ? before?.offset : undefined;
    // The holder's clock was set forward, or the renewal would lie in our future.
    if (offset !== undefined && renewTime + offset > answered) offset = undefined;
    // A renewal that the previous read did not show came after that read was sent.
    if (before && before.renewTime !== renewTime) offset = Math.max(offset ?? -Infinity, before.asked - renewTime);
    this.leases.set(name, { holder, renewTime, asked, offset });

    if (offset === undefined || renewTime + offset < this.lastOutage) return Infinity;
    return (answered - (renewTime + offset)) / 1000;
  }
}
