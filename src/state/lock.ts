import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Kube } from '../kube/kube.ts';
import { objectsOnce } from '../kube/objects.ts';
import { retrying } from '../kube/retry.ts';
import { EXIT, UpgradeError } from '../base/errors.ts';
import type { Lease } from '../model/objects/live.ts';
import {
  type Claim,
  claimOn,
  hasExpired,
  holderIsDead,
  holderOf,
  LEASE,
  LEASE_SECONDS,
  leaseFor,
  microTime,
  readLease,
  leaseApi,
} from './lease.ts';
import { describeThisProcess, thisProcess } from './process-identity.ts';

interface LockOptions {
  onLost: (error: UpgradeError) => void;
  onNotice: (message: string) => void;
  signal?: AbortSignal;
  renewSeconds?: number;
}

/** How many renewals an expired holder may still miss before its lock is taken. */
const GRACE_RENEWALS = 5;

function heldError(lease: Lease): UpgradeError {
  const { identity, since } = holderOf(lease);
  return new UpgradeError(
    `Another run holds the lock: ${identity}${since ? `, since ${since.replace(/\.\d+Z$/, 'Z')}` : ''}. ` +
      `Wait for it; if it was killed, its lock expires within ${LEASE_SECONDS} s.`,
    EXIT.locked,
  );
}

/** The cluster-wide lock: a Lease that its holder keeps renewing. */
export class Lock {
  readonly #kube: Kube;
  readonly #options: LockOptions;
  readonly #claim: Claim = { formatVersion: 1, token: randomUUID(), ...thisProcess() };
  readonly #renewMs: number;
  #timer?: NodeJS.Timeout;
  #renewal?: Promise<void>;
  #renewedAt = 0;

  constructor(kube: Kube, options: LockOptions) {
    this.#kube = kube;
    this.#options = options;
    this.#renewMs = (options.renewSeconds ?? 3) * 1000;
  }

  async acquire(): Promise<void> {
    await retrying(() => this.#claimLease(), { seconds: 60, signal: this.#options.signal });
    this.#renewedAt = Date.now();
    // A failed renewal does not lose the lock: while the API is down, nobody else can take the lock either.
    this.#timer = setInterval(() => void this.#renew().catch(() => undefined), this.#renewMs).unref();
  }

  /** Called before each step. After a long time with no renewal (an outage, a closed laptop) the lock may be someone else's. */
  async confirm(seconds: number, onWait: (reason: string) => void): Promise<void> {
    if (!this.#timer || Date.now() - this.#renewedAt < (LEASE_SECONDS * 1000) / 2) return;
    await retrying(() => this.#renew(), { seconds, onWait, signal: this.#options.signal });
  }

  /** Stops renewing, and leaves the Lease as it is. */
  async abandon(): Promise<void> {
    clearInterval(this.#timer);
    this.#timer = undefined;
    await this.#renewal?.catch(() => undefined);
  }

  async release(): Promise<void> {
    await this.abandon();
    const lease = await readLease(this.#kube);
    if (!lease || !this.#isOurs(lease)) return;
    await leaseApi(this.#kube).delete(LEASE, { resourceVersion: lease.metadata.resourceVersion });
  }

  #isOurs(lease: Lease | undefined): boolean {
    return claimOn(lease)?.token === this.#claim.token;
  }

  async #claimLease(): Promise<void> {
    const found = await readLease(this.#kube);
    if (found && this.#isOurs(found)) return;
    if (found) await this.#makeSureHolderIsGone(found);
    await objectsOnce(this.#kube).update(LEASE, (live) => {
      // The holder has renewed meanwhile, or another run was quicker.
      if (live && live.metadata.resourceVersion !== found?.metadata.resourceVersion) throw heldError(live);
      return leaseFor(this.#claim, describeThisProcess());
    });
    if (found) this.#options.onNotice(`Took over the lock of ${holderOf(found).identity}, which is no longer running.`);
  }

  async #makeSureHolderIsGone(lease: Lease): Promise<void> {
    if (holderIsDead(lease)) return;
    if (!hasExpired(lease)) throw heldError(lease);
    // It may look expired only because the API was down, or because our clocks differ. A live holder renews now.
    this.#options.onNotice(
      `The lock of ${holderOf(lease).identity} has expired; waiting to see whether it is renewed.`,
    );
    await sleep(this.#renewMs * GRACE_RENEWALS, undefined, { signal: this.#options.signal });
  }

  #renew(): Promise<void> {
    this.#renewal ??= this.#writeRenewal().finally(() => (this.#renewal = undefined));
    return this.#renewal;
  }

  async #writeRenewal(): Promise<void> {
    const renewed = await leaseApi(this.#kube).update(LEASE, (lease) => {
      if (!this.#timer) return undefined;
      if (lease && this.#isOurs(lease)) return { ...lease, spec: { ...lease.spec, renewTime: microTime() } };
      clearInterval(this.#timer);
      this.#timer = undefined;
      const how = lease ? `to ${holderOf(lease).identity}` : 'because its Lease was deleted';
      return this.#options.onLost(new UpgradeError(`This run lost its lock ${how}, and has stopped.`, EXIT.locked));
    });
    if (renewed) this.#renewedAt = Date.now();
  }
}
