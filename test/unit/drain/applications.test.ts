import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { drainNode } from '../../../src/actions/drain/index.ts';
import { removeExtraPods } from '../../../src/actions/drain/surge.ts';
import { isExtraPod } from '../../../src/forecast/owners.ts';
import { ApiError } from '../../../src/kube/kube.ts';
import { SURGE_MARK } from '../../../src/model/marks.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { budget, deployment, node, pod, replicas } from '../../support/index.ts';
import { clusterWith, drain, expectInService, fail, onEviction, spent, version } from './support.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const READY = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
const after = (seconds: number, act: () => unknown) => setTimeout(act, seconds * 1000);
const inSeconds = (seconds: number) => new Date(Date.now() + seconds * 1000).toISOString();
const unschedulable = (message: string) => ({
  phase: 'Pending',
  conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message }],
});

/** Replaces each evicted pod with one that turns Ready after `seconds`. Returns the second of each eviction. */
function replaceAfter(cluster, seconds?: number, status: object = { phase: 'Pending' }): number[] {
  const [start, times] = [Date.now(), [] as number[]];
  cluster.onEvict = (name) => {
    times.push(Math.floor((Date.now() - start) / 1000));
    const metadata = { ...cluster.pod(name).metadata, name: `${name}-new`, uid: name, creationTimestamp: inSeconds(0) };
    const replacement = { metadata, spec: { nodeName: 'c' }, status };
    cluster.removePod(name);
    cluster.objects.pods.push(replacement);
    if (seconds !== undefined) after(seconds, () => (replacement.status = READY));
  };
  return times;
}

describe('the last Ready pod', () => {
  const pair = (on = ['a', 'a']) =>
    clusterWith({ nodes: ['a', 'b', 'c'].map((name) => node(name)), pods: replicas('web', on), budgets: [] });

  it.each([
    ['stays until a replacement is Ready', 20.5, undefined, 21],
    ['goes at once if that fits nowhere', undefined, unschedulable('no room'), 0],
    ['goes after half the timeout if that never is', undefined, undefined, 50],
  ])('%s', async (_name, seconds, status, expected) => {
    const cluster = pair();
    const times = replaceAfter(cluster, seconds, status);
    expect((await drain(cluster, { drainTimeoutSeconds: 100 })).error).toBeUndefined();
    expect(times).toEqual([0, expected]);
  });

  it('stays when two drains run side by side', async () => {
    const cluster = pair(['a', 'b']);
    const times = replaceAfter(cluster, 20.5);
    await Promise.all([drainNode(cluster.kube, 'b', { version, settings: DEFAULT_SETTINGS }), drain(cluster)]);
    expect(times).toEqual([0, 21]);
  });
});

describe('a time-out names', () => {
  it.each([
    [1, ['example.test/keep'], 'is held by its finalizer example.test/keep'],
    [3600, [], 'is still stopping, within its grace period of 1h'],
    [1, [], 'is past its grace period, and its kubelet has not yet reported it stopped'],
  ])('a grace period of %i s with the finalizers %j', async (grace, finalizers, words) => {
    const options = { metadata: { finalizers }, spec: { terminationGracePeriodSeconds: grace } };
    const cluster = clusterWith({ pods: replicas('web', ['a'], options), budgets: [] });
    cluster.onEvict = (name) => void (cluster.pod(name)!.metadata.deletionTimestamp = inSeconds(grace));
    const { error } = await drain(cluster, { drainTimeoutSeconds: 20 });
    expect(error.message).toContain(`timed out after 20s: pod default/web-0 ${words}`);
    const ignored = await drain(cluster, { drainTimeoutSeconds: 20, ignore: { 'slow-termination:default/web': '' } });
    expect(Boolean(ignored.error)).toBe(grace > 20);
  });

  it('the clean-up of a pod that has stopped, and not its grace period', async () => {
    const cluster = clusterWith({ pods: replicas('web', ['a'], { phase: 'Succeeded' }), budgets: [] });
    cluster.onEvict = (name) => void (cluster.pod(name)!.metadata.deletionTimestamp = inSeconds(3600));
    expect((await drain(cluster)).error.message).toContain('pod default/web-0 has stopped, and its kubelet has yet to');
  });

  it("the scheduler's reason for the Pending replacement", async () => {
    const cluster = clusterWith({ pods: replicas('web', ['a', 'a', 'b']) });
    replaceAfter(cluster, undefined, unschedulable('0/2 nodes are available: 1 Insufficient cpu. preemption: no use.'));
    onEviction(cluster, (attempt) => attempt > 1 && fail(spent));
    const { error } = await drain(cluster, { drainTimeoutSeconds: 20 });
    expect(error.message).toContain(
      'it waits for web-0-new is Pending: 0/2 nodes are available: 1 Insufficient cpu. The node',
    );
  });

  it('why no replacement could be created', async () => {
    const web = deployment('web', { replicas: 3 });
    web.status!.conditions = [{ type: 'ReplicaFailure', status: 'True', message: 'exceeded quota' }];
    const cluster = clusterWith({ pods: replicas('web', ['a', 'a', 'b']), deployments: [web] });
    onEviction(cluster, (attempt) => attempt > 1 && fail(spent));
    expect((await drain(cluster)).error.message).toContain('no replacement could be created: exceeded quota');
  });
});

describe("Rook's budget at zero", () => {
  const recovering = () =>
    clusterWith({
      budgets: [budget('rook-ceph-osd-host-a', { maxUnavailable: 0, selector: { matchLabels: { app: 'web' } } })],
    });

  it('is waited for, with the node in service', async () => {
    const cluster = recovering();
    after(
      300,
      () => (cluster.objects.poddisruptionbudgets = cluster.patches.length === 0 ? [] : fail(new Error('cordoned'))),
    );
    const { error, seconds } = await drain(cluster);
    expect([error, Math.round(seconds / 10)]).toEqual([undefined, 30]);
  });

  it('is never said to be hopeless', async () => {
    const { error } = await drain(recovering());
    expect(error.message).toMatch(/not begun within 10m: Rook holds .* leave the budget as it is/);
  });
});

describe('--wait-for-jobs', () => {
  const withJob = () =>
    clusterWith({ pods: [...replicas('web', ['a', 'b']), pod('report-x', { node: 'a', owner: 'Job/report' })] });

  it('evicts nothing until the Job has ended, however short the drain timeout', async () => {
    const cluster = withJob();
    after(900, () => cluster.evictions.length === 0 && cluster.removePod('report-x'));
    expect(await drain(cluster, { waitForJobsSeconds: 3600 })).toMatchObject({
      error: undefined,
      evicted: ['default/web-0'],
    });
  });

  it('gives the node back when the time is up, and its advice works', async () => {
    const cluster = withJob();
    const { error, evicted } = await drain(cluster, { waitForJobsSeconds: 60 });
    expect(evicted).toEqual([]);
    expectInService(cluster);
    const ignore = { [/--ignore (\S+)\./.exec(error.message)![1]!]: '' };
    expect((await drain(cluster, { waitForJobsSeconds: 60, ignore })).evicted).toContain('default/report-x');
  });
});

describe('--surge', () => {
  function single() {
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'Deployment', name: 'web', uid: 'web', controller: true }];
    const template = { metadata: { labels: { app: 'web', 'pod-template-hash': 'abc12' } }, spec: { containers: [] } };
    const cluster = clusterWith({
      pods: replicas('web', ['a']),
      budgets: [budget('web', { minAvailable: 1 })],
      deployments: [deployment('web')],
      replicasets: [{ metadata: { namespace: 'default', name: 'web-abc12', ownerReferences }, spec: { template } }],
    });
    return Object.assign(cluster, { extras: () => cluster.objects.pods.filter(isExtraPod) });
  }

  async function surged() {
    const cluster = single();
    const times = replaceAfter(cluster);
    after(10.5, () => cluster.extras().forEach((extra) => (extra.status = READY)));
    expect((await drain(cluster, { surge: true })).error).toBeUndefined();
    expect(times).toEqual([11]);
    return cluster;
  }

  async function remove({ kube }) {
    const [left] = await Promise.all([
      removeExtraPods(kube, { seconds: 30 }).catch((error) => error.message),
      vi.runAllTimersAsync(),
    ]);
    return left;
  }

  it('evicts only once an extra pod is Ready, which no ReplicaSet would adopt', async () => {
    const [extra, ...others] = (await surged()).extras();
    expect([extra!.metadata.labels, others]).toEqual([{ app: 'web', [SURGE_MARK]: 'true' }, []]);
    expect(JSON.parse(extra!.metadata.annotations![SURGE_MARK]!)).toEqual({ formatVersion: 1, node: 'a', ready: 1 });
  });

  it('keeps the extra pod for as long as it is all that serves', async () => {
    const cluster = await surged();
    expect(await remove(cluster)).toContain('is still needed for a replica');
    cluster.pod('web-0-new')!.status = READY;
    expect([await remove(cluster), cluster.extras()]).toEqual([undefined, []]);
  });

  it('does not keep it for the replica that an autoscaler has added, having counted the extra pod', async () => {
    const cluster = await surged();
    cluster.objects.deployments = [deployment('web', { replicas: 2 })];
    cluster.pod('web-0-new')!.status = READY;
    expect([await remove(cluster), cluster.extras()]).toEqual([undefined, []]);
  });

  it('removes it when its Deployment has been scaled to nothing', async () => {
    const cluster = await surged();
    cluster.objects.deployments = [deployment('web', { replicas: 0 })];
    expect([await remove(cluster), cluster.extras()]).toEqual([undefined, []]);
  });

  it("leaves alone one with a newer release's record", async () => {
    const cluster = await surged();
    cluster.extras()[0]!.metadata.annotations![SURGE_MARK] = '{"formatVersion":2}';
    expect(await remove(cluster)).toContain('Install a newer kubeadm-upgrade');
    expect(cluster.extras()).toHaveLength(1);
  });

  it.each([
    ['never turns Ready', undefined, /timed out .*the extra pod for Deployment\/default\/web: \S+ is Pending/],
    ['is refused', new ApiError(403, 'denied by policy'), /was refused: denied by policy/],
  ])('evicts nothing, and leaves nothing, when the extra pod %s', async (_name, refusal, words) => {
    const cluster = single();
    cluster.before = (method) => void (refusal && method === 'POST' && fail(refusal));
    const { error, evicted } = await drain(cluster, { surge: true });
    expect(error.message).toMatch(words);
    expect([evicted, cluster.extras()]).toEqual([[], []]);
    expectInService(cluster);
  });
});
