import { afterAll, afterEach, beforeAll, expect, it } from 'vitest';
import { listResource } from '../../../src/collect/resources.ts';
import { uncordon } from '../../../src/actions/drain/cordon.ts';
import { drainNode } from '../../../src/actions/drain/index.ts';
import { isHealthy } from '../../../src/forecast/budgets.ts';
import { connect } from '../../../src/kube/connect.ts';
import type { Kube } from '../../../src/kube/kube.ts';
import { SURGE_MARK } from '../../../src/model/marks.ts';
import type { Pod } from '../../../src/model/objects/pod.ts';
import { DEFAULT_SETTINGS, type Settings } from '../../../src/settings/index.ts';
import { application } from '../../lab/application.ts';
import { running } from '../../lab/layout.ts';
import { BUSYBOX_IMAGE, useLab } from '../support/lab.ts';

const NODE = 'worker2';
const HOSTNAME = 'kubernetes.io/hostname';
const sleeper = (seconds: number, more = {}) => ({
  name: 'main',
  image: BUSYBOX_IMAGE,
  command: ['sleep', `${seconds}`],
  ...more,
});
const bare = (name: string, metadata: object, spec: object) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name, ...metadata },
  spec: { containers: [sleeper(9999)], ...spec },
});
const job = (seconds: number) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  metadata: { name: 'report' },
  spec: {
    backoffLimit: 0,
    template: { spec: { restartPolicy: 'Never', terminationGracePeriodSeconds: 1, containers: [sleeper(seconds)] } },
  },
});
const spreadOverHosts = (app: string) => ({
  topologySpreadConstraints: [
    { topologyKey: HOSTNAME, maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule', labelSelector: { matchLabels: { app } } },
  ],
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: [{ matchExpressions: [{ key: HOSTNAME, operator: 'NotIn', values: ['cp'] }] }],
      },
    },
  },
});

const lab = useLab({ planes: 1, workers: 2 });
let kube: Kube;
const pods = () => listResource(kube, 'pods', { namespace: 'default' });
const drain = (settings: Partial<Settings> = {}) =>
  drainNode(kube, NODE, {
    version: '1.99.0',
    settings: { ...DEFAULT_SETTINGS, drainTimeoutSeconds: 90, ...settings },
  });

async function start(objects: object[]): Promise<void> {
  await lab.apply(objects);
  const wanted = objects.reduce(
    (sum, { kind, spec }) => sum + (spec.replicas ?? Number(['Pod', 'Job'].includes(kind))),
    0,
  );
  const isOurs = ({ metadata }: Pod) => objects.some((each) => metadata.name.startsWith(each.metadata.name));
  await expect
    .poll(async () => (await pods()).filter(isOurs).filter(isHealthy).length, { timeout: 90_000, interval: 500 })
    .toBe(wanted);
}

async function startOnNode(objects: object[]): Promise<void> {
  await lab.kubectl('cordon', 'worker');
  await start(objects).finally(() => lab.kubectl('uncordon', 'worker'));
}

/** The fewest Ready pods that each application has while the work is done. */
async function fewestReady(work: () => Promise<unknown>): Promise<Record<string, number>> {
  const ready = new Map((await pods()).filter(isHealthy).map(({ metadata }) => [metadata.name, metadata.labels!.app!]));
  const fewest: Record<string, number> = {};
  const watching = new AbortController();
  const watch = kube.watch<Pod>(
    '/api/v1/namespaces/default/pods',
    ({ type, object }) => {
      const app = object.metadata.labels!.app!;
      if (type !== 'DELETED' && isHealthy(object)) ready.set(object.metadata.name, app);
      else ready.delete(object.metadata.name);
      fewest[app] = Math.min(fewest[app] ?? Infinity, [...ready.values()].filter((each) => each === app).length);
    },
    { signal: watching.signal },
  );
  await work().finally(() => watching.abort());
  await watch;
  return fewest;
}

beforeAll(async () => void (kube = await connect({ kubeconfig: lab.kubeconfig })));
afterAll(() => kube.close());
afterEach(async () => {
  await uncordon(kube, NODE);
  await lab
    .kubectl('patch', 'pod', 'held', '--type=merge', '-p', '{"metadata":{"finalizers":null}}')
    .catch(() => undefined);
  await lab.kubectl('delete', 'deployments,statefulsets,jobs,pdb,pvc,pv', '--all', '--wait=false');
  await lab.kubectl('delete', 'replicasets,pods', '--all', '--force', '--grace-period=0', '--wait=false');
  await lab.kubectl('delete', 'services', '--field-selector=metadata.name!=kubernetes');
});

it('plan lists each workload at risk', async () => {
  const [size, accessModes] = [{ storage: '1Mi' }, ['ReadWriteOnce']];
  const template = {
    metadata: { labels: { app: 'db' } },
    spec: {
      containers: [sleeper(9999, { volumeMounts: [{ name: 'data', mountPath: '/data' }] })],
      volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'db' } }],
    },
  };
  await start(
    application('spread', { replicas: 4, budget: { maxUnavailable: 1 }, podSpec: spreadOverHosts('spread') }),
  );
  await startOnNode([
    {
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: 'db' },
      spec: { accessModes, capacity: size, hostPath: { path: '/srv/db' } },
    },
    {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { name: 'db' },
      spec: { accessModes, resources: { requests: size } },
    },
    {
      apiVersion: 'apps/v1',
      kind: 'StatefulSet',
      metadata: { name: 'db' },
      spec: { serviceName: 'db', replicas: 1, selector: { matchLabels: { app: 'db' } }, template },
    },
    job(9999),
    ...application('single'),
    bare('held', { finalizers: ['example.test/keep'] }, { terminationGracePeriodSeconds: 3600 }),
  ]);
  const { code, stdout } = await lab.upgrade(['plan', '--no-ssh', '--force', '-o', 'json']);
  expect(code).toBe(3);
  const rows = JSON.parse(stdout).workloads.filter(({ object }) => object.includes('/default/'));
  expect(rows.map(({ severity, risk, object }) => `${severity} ${risk} ${object}`)).toEqual([
    'blocker data-left-behind StatefulSet/default/db',
    'blocker stalls-drain Deployment/default/spread',
    'warning job-fails Job/default/report',
    'warning outage Service/default/single',
    'warning finalizer Pod/default/held',
    'warning long-grace-period Pod/default/held',
  ]);
  await expect(drain({ force: true })).rejects.toThrow(
    /not begun: .*default\/db-0: moves without its data in \/srv\/db/,
  );
});

it("a time-out names the finalizer, the grace period and the scheduler's reason", async () => {
  await start(
    application('spread', { replicas: 4, budget: { maxUnavailable: 1 }, podSpec: spreadOverHosts('spread') }),
  );
  await startOnNode([
    bare('held', { finalizers: ['example.test/keep'] }, { terminationGracePeriodSeconds: 1 }),
    bare('slow', {}, { terminationGracePeriodSeconds: 3600 }),
  ]);
  const { message } = await drain({
    force: true,
    drainTimeoutSeconds: 12,
    ignore: { 'drain-capacity:default/spread': '' },
  }).catch((error) => error);
  console.log(message);
  expect(message).toContain('pod default/held is held by its finalizer example.test/keep');
  expect(message).toContain('pod default/slow is still stopping, within its grace period of 1h');
  expect(message).toMatch(
    /it waits for spread-\S+ is Pending: 0\/3 nodes .*didn't match pod topology spread constraints/,
  );
});

it('keeps the last Ready pod of two, and lets a Job finish', async () => {
  await startOnNode([...application('pair', { replicas: 2 }), ...application('single')]);
  await startOnNode([job(10)]);
  expect(await fewestReady(() => drain({ waitForJobsSeconds: 60 }))).toMatchObject({ pair: 1, single: 0 });
  expect((await lab.get('job', 'report')).status.succeeded).toBe(1);
});

it('with surge, passes budgets that allow nothing, and a run that knows nothing of it leaves all as it was', async () => {
  await startOnNode([
    ...application('single'),
    ...application('floor', { budget: { minAvailable: 1 } }),
    ...application('ceiling', { replicas: 2, budget: { maxUnavailable: 0 } }),
    ...application('alone', { spec: { strategy: { type: 'Recreate' } } }),
  ]);
  const specs = async () =>
    (await lab.get('deployments,replicasets,pdb')).items.map(({ metadata, spec }) => [metadata.generation, spec]);
  const before = await specs();
  const fewest = await fewestReady(async () => {
    await drain({ surge: true });
    expect((await pods()).some(({ metadata }) => metadata.labels?.[SURGE_MARK])).toBe(true);
    await uncordon(kube, NODE);
    expect((await lab.upgrade(['status'])).output).toMatch(/Extra pods of --surge[^]*default\/single-/);
    const { kubeletVersion } = (await lab.get('node', NODE)).status.nodeInfo;
    const env = { XDG_STATE_HOME: running('other-state') };
    const { code, output } = await lab.upgrade(['apply', '--to', kubeletVersion, '--yes'], { env });
    expect(code, output).toBe(0);
  });
  expect(fewest).toMatchObject({ single: 1, floor: 1, ceiling: 2, alone: 0 });
  expect(await specs()).toEqual(before);
  expect((await pods()).filter(({ metadata }) => metadata.labels?.[SURGE_MARK])).toEqual([]);
});
