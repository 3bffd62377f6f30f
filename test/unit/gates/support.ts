import { afterEach, beforeEach, vi } from 'vitest';
import type { GatesOptions } from '../../../src/gates/context.ts';
import { createGates } from '../../../src/gates/index.ts';
import { CLUSTER_GATES, type GateResult } from '../../../src/model/gate.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { snapshot } from '../../support/index.ts';
import { FakeCluster } from './fake-cluster.ts';

/** A new one for each test of a file that imports this, which also runs on a fake clock. */
export let cluster: FakeCluster;

beforeEach(() => {
  vi.useFakeTimers();
  cluster = new FakeCluster();
});
afterEach(() => void vi.useRealTimers());

/** Lets the clock run until the promise settles. */
export async function finish<Result>(promise: Promise<Result>): Promise<Result> {
  let pending = true;
  promise.finally(() => (pending = false)).catch(() => undefined);
  while (pending) await vi.advanceTimersByTimeAsync(100);
  return promise;
}

export function open(settings: Partial<GatesOptions['settings']> = {}) {
  const gates = createGates(cluster, {
    settings: { ...DEFAULT_SETTINGS, gateTimeoutSeconds: 30, ...settings },
    chosen: new Set(['cp', 'worker', 'worker2']),
    snapshot: snapshot(),
  });
  const all = (options = {}) => finish(gates.cluster([...CLUSTER_GATES], { focus: [], ...options }));
  return { ...gates, all };
}

export const failed = (results: GateResult[]) =>
  results.filter(({ status }) => status === 'failed').map(({ gate }) => gate);
