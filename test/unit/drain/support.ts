import { expect, vi } from 'vitest';
import { drainNode } from '../../../src/actions/drain/index.ts';
import { ApiError } from '../../../src/kube/kube.ts';
import { DEFAULT_SETTINGS, type Settings } from '../../../src/settings/index.ts';
import { budget, node, replicas } from '../../support/index.ts';
import { DrainedCluster } from './fake-cluster.ts';

export const version = '1.33.4';
export const spent = new ApiError(429, "Cannot evict pod as it would violate the pod's disruption budget.", {
  causes: [{ reason: 'DisruptionBudget', message: 'needs 1 healthy pods and has 1 currently' }],
});

type Cluster = DrainedCluster;

export const clusterWith = (more = {}, gitVersion?: string) =>
  new DrainedCluster(
    {
      nodes: [node('a'), node('b')],
      pods: replicas('web', ['a', 'b']),
      budgets: [budget('web', { maxUnavailable: 1 })],
      ...more,
    },
    gitVersion,
  );

export function onEviction(cluster: Cluster, act: (attempt: number) => void): void {
  let attempts = 0;
  cluster.before = (_method, path) => void (path.endsWith('/eviction') && act(++attempts));
}

export function fail(error: Error): never {
  throw error;
}

/** Runs a drain of node a on a fake clock. Returns its error, if any, and the seconds that it took. */
export async function drain({ kube }: Cluster, settings: Partial<Settings> = {}, signal?: AbortSignal) {
  const start = Date.now();
  const evicted: string[] = [];
  const options = {
    version,
    settings: { ...DEFAULT_SETTINGS, ...settings },
    signal,
    onEvicted: (key: string) => evicted.push(key),
  };
  const ended = drainNode(kube, 'a', options)
    .then(
      () => undefined,
      (error) => error,
    )
    .then((error) => ({ error, evicted, seconds: (Date.now() - start) / 1000 }));
  await vi.runAllTimersAsync();
  return ended;
}

export function expectInService(cluster: Cluster): void {
  expect(cluster.node('a').spec?.unschedulable).toBeUndefined();
  expect(cluster.node('a').metadata.annotations ?? {}).toEqual({});
}
