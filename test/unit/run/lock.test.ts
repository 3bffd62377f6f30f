import { spawnSync } from 'node:child_process';
import { afterEach, expect, test, vi } from 'vitest';
import { ApiError, type Kube } from '../../../src/kube/kube.ts';
import type { Lease } from '../../../src/model/objects/live.ts';
import { leaseFor } from '../../../src/state/lease.ts';
import { Lock } from '../../../src/state/lock.ts';
import { hasEnded, thisProcess } from '../../../src/state/process-identity.ts';
import { FakeKube } from '../../support/fake-kube.ts';

class LeaseServer extends FakeKube {
  readonly kube = this;
  away = false;
  writes = 0;
  intercept = () => {
    if (this.away) throw new ApiError(0, 'connection refused');
  };

  get lease(): Lease {
    return this.objects.leases![0];
  }

  set lease(lease: Lease) {
    this.objects.leases = [{ ...lease, metadata: { ...lease.metadata, namespace: 'kube-system' } }];
  }

  written(): void {
    this.writes++;
  }
}

const leaseServer = (lease?: Lease) => Object.assign(new LeaseServer(), lease && { lease });

const locks: Lock[] = [];
afterEach(() => Promise.all(locks.splice(0).map((lock) => lock.abandon())));

function lockOn({ kube }: { kube: Kube }, onNotice: (message: string) => void = () => undefined) {
  const onLost = vi.fn();
  locks.push(new Lock(kube, { onLost, onNotice, renewSeconds: 0.01 }));
  return { lock: locks.at(-1)!, onLost };
}

function heldBy(process: object, renewTime = new Date().toISOString()): Lease {
  const lease = leaseFor({ formatVersion: 1, token: 'theirs', ...thisProcess(), ...process }, 'them@there');
  return { ...lease, spec: { ...lease.spec, renewTime } };
}

const LONG_AGO = '2020-01-01T00:00:00Z';
const deadPid = () => spawnSync(process.execPath, ['-e', '0']).pid;

test('of two runs at once, one gets the lock and the other exit 5', async () => {
  const server = leaseServer();
  const results = await Promise.allSettled([lockOn(server).lock.acquire(), lockOn(server).lock.acquire()]);
  expect(results).toMatchObject([
    { status: 'fulfilled' },
    { reason: { exitCode: 5, message: expect.stringContaining(`pid ${process.pid}`) } },
  ]);
});

test('a dead holder on this machine is replaced at once', async () => {
  const server = leaseServer(heldBy({ pid: deadPid() }));
  await lockOn(server).lock.acquire();
  expect(server.lease?.spec?.holderIdentity).toContain(`pid ${process.pid}`);
});

test("another machine's holder is replaced only after expiry", async () => {
  const elsewhere = { machine: 'elsewhere', pid: deadPid() };
  await expect(lockOn(leaseServer(heldBy(elsewhere))).lock.acquire()).rejects.toThrow('them@there');
  await expect(lockOn(leaseServer(heldBy(elsewhere, LONG_AGO))).lock.acquire()).resolves.toBeUndefined();
});

test('a holder that looks expired after an outage keeps the lock by renewing it', async () => {
  const server = leaseServer(heldBy({ machine: 'elsewhere' }, LONG_AGO));
  const renew = () => void (server.lease.spec!.renewTime = new Date().toISOString());
  await expect(lockOn(server, renew).lock.acquire()).rejects.toMatchObject({ exitCode: 5 });
});

test('an outage is no loss, and a takeover is', async () => {
  const server = leaseServer();
  const { lock, onLost } = lockOn(server);
  await lock.acquire();
  server.away = true;
  await new Promise((resolve) => setTimeout(resolve, 50));
  const writes = server.writes;
  server.away = false;
  await vi.waitFor(() => expect(server.writes).toBeGreaterThan(writes), 10_000);
  expect(onLost).not.toHaveBeenCalled();

  server.lease = heldBy({ machine: 'elsewhere' });
  await vi.waitFor(() => expect(onLost).toHaveBeenCalledWith(expect.objectContaining({ exitCode: 5 })), 10_000);
  await lock.release();
  expect(server.lease.spec?.holderIdentity).toBe('them@there');
});

test.runIf(process.platform === 'linux')('a reused pid is not taken for the holder', () => {
  expect(hasEnded(thisProcess())).toBe(false);
  expect(hasEnded({ ...thisProcess(), began: '1' })).toBe(true);
});
