import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import pLimit from 'p-limit';
import { expect, it } from 'vitest';
import { conditionOf } from '../../../src/cluster/objects.ts';
import { readDrainInputs } from '../../../src/actions/drain/fresh.ts';
import { brokenRule, rulesOf } from '../../../src/forecast/node-rules.ts';
import { Quotas } from '../../../src/forecast/quotas.ts';
import { Scheduler } from '../../../src/forecast/scheduler.ts';
import { lackOfRoom } from '../../../src/forecast/simulated-node.ts';
import { hasStatus, type Kube } from '../../../src/kube/kube.ts';
import { waitFor } from '../../../src/kube/wait.ts';
import type { Pod } from '../../../src/model/objects/pod.ts';
import { trim } from '../../../src/read/trim/index.ts';
import { withApiServer } from '../../bench/api-server.ts';
import {
  CLOSING_PORT,
  DRIVER,
  fitCase,
  nodePatch,
  NODES_IN_POOL,
  podObject,
  quotaSpec,
  RUNTIME_CLASS,
  VOLUMES,
  zoneKey,
  type FitCase,
} from '../suites/fit-cases.ts';

const SEED = 20_261_225;
const POOLS = Array.from({ length: 30 }, (_, index) => `fit-${index}`);
const ROUNDS = 10;
const CLOSERS = 'fit-closers';
/** Nothing shows when the scheduler's cache, or the quota admission's, has caught up. */
const CACHE_MS = 700;
const REASONS = [
  /cordoned/,
  /too little cpu/,
  /the taint/,
  /nodeSelector/,
  /node affinity/,
  /host port/,
  /its pod affinity/,
  /its pod anti-affinity/,
  /another pod's/,
  /spread over example/,
  /spread over kubernetes/,
  /cannot be used there/,
  /too many disk/,
];

const nodesOf = (pool: string) => Array.from({ length: NODES_IN_POOL }, (_, index) => `${pool}-${index}`);
const pathOf = (namespace: string, plural = 'pods') => `/api/v1/namespaces/${namespace}/${plural}`;

// Each case has a namespace and a pool of Nodes with no kubelet.

const limit = pLimit(10);
let kube: Kube;
const post = <Reply>(path: string, body: object, query = {}) => kube.request<Reply>('POST', path, { body, query });
const remove = (path: string) => kube.request('DELETE', path, { query: { gracePeriodSeconds: 0 } });
const setStatus = (name: string, status: object) =>
  kube.request('PATCH', `/api/v1/nodes/${name}/status`, { body: { status } });

const createNamespace = (name: string) => post('/api/v1/namespaces', { metadata: { name } });

async function createPool(pool: string): Promise<void> {
  await createNamespace(pool);
  for (const [index, name] of nodesOf(pool).entries()) {
    await post('/api/v1/nodes', {
      metadata: { name, labels: { pool, 'kubernetes.io/hostname': name } },
    });
    const allocatable = index > 0 ? { count: Math.ceil(index / 2) } : undefined;
    await post('/apis/storage.k8s.io/v1/csinodes', {
      metadata: { name },
      spec: { drivers: [{ name: DRIVER, nodeID: name, allocatable }] },
    });
  }
  const inZone = {
    required: {
      nodeSelectorTerms: [{ matchExpressions: [{ key: zoneKey(pool), operator: 'In', values: ['x'] }] }],
    },
  };
  for (const claim of VOLUMES) {
    const [name, size, accessModes] = [`${pool}-${claim}`, { storage: '1Gi' }, ['ReadWriteMany']];
    const nodeAffinity = claim === 'zonal' ? inZone : undefined;
    await post('/api/v1/persistentvolumes', {
      metadata: { name },
      spec: {
        accessModes,
        nodeAffinity,
        capacity: size,
        csi: { driver: DRIVER, volumeHandle: name },
        claimRef: { namespace: pool, name: claim },
      },
    });
    await post(pathOf(pool, 'persistentvolumeclaims'), {
      metadata: { name: claim, annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } },
      spec: { accessModes, volumeName: name, resources: { requests: size } },
    });
  }
}

/** Returns the candidate as admission would store it. */
async function arrange(pool: string, { nodes, residents, candidate }: FitCase): Promise<Pod> {
  for (const [index, name] of nodesOf(pool).entries()) {
    await kube.request('PATCH', `/api/v1/nodes/${name}`, { body: nodePatch(pool, nodes[index]!) });
    const allocatable = { cpu: nodes[index]!.cpu, memory: '8Gi', pods: '110' };
    await setStatus(name, { allocatable, capacity: allocatable });
  }
  for (const [index, each] of residents.entries()) {
    await post(pathOf(pool), podObject(pool, `resident-${index}`, each, nodesOf(pool)[each.on]));
  }
  const admitted = await post(pathOf(pool), podObject(pool, 'candidate', candidate), { dryRun: 'All' });
  return trim('pods', admitted, { apiVersion: 'v1' })!;
}

/** Every node that the scheduler will use: each one that it picks is closed, and it is asked again. */
async function nodesThatFit(pool: string, { candidate }: FitCase): Promise<string[]> {
  for (const taken: string[] = []; ;) {
    await sleep(CACHE_MS);
    const name = `candidate-${taken.length}`;
    await post(pathOf(pool), podObject(pool, name, candidate));
    let nodeName: string | undefined;
    async function look() {
      const pod = await kube.request<Pod>('GET', `${pathOf(pool)}/${name}`);
      nodeName = pod.spec?.nodeName;
      return nodeName || conditionOf(pod, 'PodScheduled')?.reason === 'Unschedulable' ? undefined : name;
    }
    await waitFor(look, { seconds: 60, pollSeconds: 0.3 });
    await remove(`${pathOf(pool)}/${name}`);
    if (!nodeName) return taken.sort();
    taken.push(nodeName);
    const ports = [{ containerPort: CLOSING_PORT, hostPort: CLOSING_PORT }];
    const containers = [{ name: 'main', image: 'example.test/never-pulled', ports }];
    await post(pathOf(CLOSERS), {
      metadata: { name: nodeName },
      spec: { nodeName, containers },
    });
  }
}

async function imposeQuota(pool: string, { quota }: FitCase): Promise<void> {
  const path = pathOf(pool, 'resourcequotas');
  await post(path, { metadata: { name: 'quota' }, spec: quotaSpec(quota) });
  const look = async () =>
    (await kube.request<{ status?: { used?: object } }>('GET', `${path}/quota`)).status?.used ? undefined : 'its sums';
  await waitFor(look, { seconds: 60, pollSeconds: 0.3 });
}

const quotaRefuses = (pool: string, { candidate }: FitCase) =>
  post(pathOf(pool), podObject(pool, 'candidate', candidate), { dryRun: 'All' }).then(
    () => false,
    (error) => (hasStatus(error, 403) && /quota/.test(error.message)) || Promise.reject(error),
  );

async function compare(): Promise<void> {
  await post('/apis/node.k8s.io/v1/runtimeclasses', {
    metadata: { name: RUNTIME_CLASS },
    handler: 'none',
    overhead: { podFixed: { cpu: '400m' } },
  });
  await createNamespace(CLOSERS);
  await limit.map(POOLS, createPool);
  const disagreements: object[] = [];
  const seen: string[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    const cases = fc.sample(fitCase, { seed: SEED + round, numRuns: POOLS.length, unbiased: true });
    const inEach = <Result>(work: (pool: string, each: FitCase) => Promise<Result>) =>
      Promise.all(POOLS.map((pool, index) => work(pool, cases[index]!)));

    const candidates = await inEach(arrange);
    const resources = await readDrainInputs(kube);
    const scheduler = new Scheduler({ ...resources, pods: [...resources.pods!, ...candidates] });
    const fitting = await inEach(nodesThatFit);
    await inEach(imposeQuota);
    await sleep(CACHE_MS);
    const quotas = new Quotas(await readDrainInputs(kube));
    const refused = await inEach(quotaRefuses);

    for (const [index, pool] of POOLS.entries()) {
      const pod = candidates[index]!;
      const simulated = scheduler.pods.find((each) => each.pod === pod)!;
      const hosts = nodesOf(pool).map((name) => scheduler.host(name)!);
      const reasons = hosts.map(
        (host) =>
          brokenRule(rulesOf(pod, scheduler.volumes.affinitiesOf(pod)), host.node) ??
          lackOfRoom(simulated, host) ??
          'fits',
      );
      const ours = {
        nodes: nodesOf(pool).filter((_, nth) => scheduler.fitAmong(simulated, [hosts[nth]!])),
        anywhere: scheduler.fit(simulated) !== undefined,
        refused: quotas.refusal(pod) !== undefined,
      };
      const real = { nodes: fitting[index]!, anywhere: fitting[index]!.length > 0, refused: refused[index] };
      if (JSON.stringify(ours) !== JSON.stringify(real))
        disagreements.push({ round, ours, real, reasons, ...cases[index] });
      seen.push(...reasons, quotas.refusal(pod) ?? 'admitted');
    }
    await inEach((pool) => remove(pathOf(pool, 'resourcequotas')));
    await limit.map([...POOLS, CLOSERS], (namespace) => remove(pathOf(namespace)));
  }
  const counts = [...REASONS, /^fits/, /admitted/, /is out of (?!reach)/, /on every container/].map(
    (reason) => [reason.source, seen.filter((each) => reason.test(each)).length] as const,
  );
  console.log(Object.fromEntries(counts));
  expect(disagreements.map((each) => JSON.stringify(each))).toEqual([]);
  for (const [reason, times] of counts) expect(times, reason).toBeGreaterThan(3);
}

it(`the forecast names the nodes that the scheduler uses, and the quotas that refuse, in ${POOLS.length * ROUNDS} cases`, () =>
  withApiServer((server) => {
    kube = server.kube;
    server.add('kube-scheduler');
    server.add('kube-controller-manager', { controllers: 'resourcequota' });
    return compare();
  }));
