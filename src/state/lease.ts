import { z } from 'zod';
import { parseHint } from '../base/format.ts';
import type { Kube } from '../kube/kube.ts';
import { objects, type Objects } from '../kube/objects.ts';
import { STATE_NAME } from '../model/marks.ts';
import type { Lease } from '../model/objects/live.ts';
import type { LockHolder } from '../model/run-record.ts';
import { hasEnded } from './process-identity.ts';

export const LEASE = { resource: 'leases', namespace: 'kube-system', name: STATE_NAME } as const;
export const LEASE_SECONDS = 90;
const HOLDER = `${STATE_NAME}/holder`;

/** `token` identifies the run. */
const schema = z.object({
  ...{ formatVersion: z.literal(1), token: z.string() },
  ...{ machine: z.string(), pid: z.int().positive(), began: z.string().optional() },
});
export type Claim = z.infer<typeof schema>;

export const microTime = (): string => new Date().toISOString().replace('Z', '000Z');

export function leaseFor(claim: Claim, identity: string): Lease {
  const now = microTime();
  return {
    metadata: { name: STATE_NAME, annotations: { [HOLDER]: JSON.stringify(claim) } },
    spec: { holderIdentity: identity, leaseDurationSeconds: LEASE_SECONDS, acquireTime: now, renewTime: now },
  };
}

/** Without a claim that this release can read, the lock is held until it expires. */
export const claimOn = (lease: Lease | undefined): Claim | undefined =>
  parseHint(schema, lease?.metadata.annotations?.[HOLDER]);

/** A renewal that hangs would delay the next one, so each request is short and is tried once. */
export const leaseApi = (kube: Kube): Objects => objects({ kube, retrySeconds: 0, requestSeconds: 5 });

export const readLease = (kube: Kube): Promise<Lease | undefined> => leaseApi(kube).get(LEASE);

export function holderIsDead(lease: Lease): boolean {
  const claim = claimOn(lease);
  return claim !== undefined && hasEnded(claim);
}

export function hasExpired({ spec }: Lease): boolean {
  return !(Date.parse(spec?.renewTime ?? '') + (spec?.leaseDurationSeconds ?? LEASE_SECONDS) * 1000 > Date.now());
}

export function holderOf(lease: Lease): LockHolder {
  const identity = lease.spec?.holderIdentity ?? 'an unnamed holder';
  return { identity, since: lease.spec?.acquireTime, alive: !holderIsDead(lease) && !hasExpired(lease) };
}
