import { expect, test, vi } from 'vitest';
import { ApiError } from '../../../src/kube/kube.ts';
import { isMirror, isProbe } from '../../../src/cluster/objects.ts';
import { CLUSTER_GATES, type GateId } from '../../../src/model/gate.ts';
import { PROBE_LABEL, PROBE_NAMESPACE } from '../../../src/model/marks.ts';
import { pod, VERSION } from '../../support/index.ts';
import { cluster, failed, finish, open } from './support.ts';

const probes = () => cluster.objects.pods!.filter(isProbe);
const labelled = () =>
  Object.values(cluster.objects).flatMap((items) => items.filter(({ metadata }) => metadata.labels?.[PROBE_LABEL]));

test('later gates reuse the probes, with one exec a node and no wait; close leaves nothing', async () => {
  const gates = open();
  expect(failed(await gates.all())).toEqual([]);
  const onWait = vi.fn();
  expect(failed(await gates.all({ onWait }))).toEqual([]);
  expect([cluster.created.length, cluster.execs, onWait.mock.calls]).toEqual([3, 6, []]);
  await finish(gates.close());
  expect(labelled()).toEqual([]);
});

test('concurrent calls share one probe a node', async () => {
  const gates = open();
  const calls = ['worker', 'worker2'].map((name) => gates.cluster(['dns'], { focus: [name] }));
  expect(failed((await finish(Promise.all(calls))).flat())).toEqual([]);
  expect(cluster.created).toHaveLength(3);
});

test('a kept probe does not hide a node that can start no pod after its kubelet restarted', async () => {
  const gates = open();
  await gates.all();
  cluster.start = (each) => ({ ...each, status: { phase: 'Pending' } });
  expect((await finish(gates.node('worker', { version: VERSION }))).status).toBe('passed');
  const results = await gates.all();
  expect(failed(results)).toEqual(['dns', 'api-service', 'pod-network']);
  expect(results[2]!.problems).toEqual(['no probe runs on worker: Pending']);
});

test.each([
  [{}, 4],
  [{ afterNode: [{ run: 'systemctl restart containerd' }] }, 3],
])('the new probe starts with the node gate, unless a hook follows: %j', async (hooks, created) => {
  const gates = open({ hooks });
  await gates.all();
  await finish(gates.node('worker', { version: VERSION }));
  expect(cluster.created).toHaveLength(created);
  expect([failed(await gates.all()), cluster.created.length]).toEqual([[], 4]);
});

test('an API server is watched for five seconds after its kubelet restarted, whatever its pod says', async () => {
  for (const { metadata } of cluster.objects.pods!.filter(isMirror))
    metadata.annotations['kubernetes.io/config.source'] = 'file';
  const gates = open();
  await gates.all();
  const began = Date.now();
  expect((await finish(gates.node('cp', { version: VERSION }))).status).toBe('passed');
  expect(failed(await gates.all())).toEqual([]);
  expect(Date.now() - began).toBeGreaterThanOrEqual(5000);
});

test('an expired probe is replaced, and one that its node refuses is not recreated in a tight loop', async () => {
  const gates = open();
  await gates.all();
  probes()[0].status = { phase: 'Failed', reason: 'DeadlineExceeded' };
  expect(failed(await gates.all())).toEqual([]);

  probes()[0].status = { phase: 'Failed' };
  cluster.start = (each) => ({ ...each, status: { phase: 'Failed', reason: 'OutOfpods' } });
  expect(failed(await gates.all())).toContain('dns');
  expect(cluster.created.length).toBeLessThan(4 + 8);
});

test("a run sweeps another's probes, and the other recovers even when their namespace is going", async () => {
  const [apply, verify] = [open(), open()];
  await apply.all();
  await verify.all();
  expect(probes()).toHaveLength(3);
  await finish(verify.close());
  cluster.objects.namespaces!.push({ metadata: { name: PROBE_NAMESPACE, deletionTimestamp: 'now' } });

  expect(failed(await apply.all())).toEqual([]);
  expect(probes()[0].metadata.namespace).toBe(`${PROBE_NAMESPACE}-1`);
  await finish(apply.close());
  expect(labelled()).toEqual([]);
});

test('close leaves the namespace to a run that still uses it', async () => {
  const gates = open();
  await gates.all();
  cluster.objects.pods!.push(pod(`${PROBE_NAMESPACE}/other`, { labels: { [PROBE_LABEL]: 'other' } }));
  await finish(gates.close());
  expect(labelled().map(({ metadata }) => metadata.name)).toEqual([PROBE_NAMESPACE, 'other']);
});

test("pull secrets are copied in and removed, and the user's namespace stays", async () => {
  const data = { '.dockerconfigjson': 'e30=' };
  cluster.objects.secrets!.push({ metadata: { namespace: 'kube-system', name: 'far' }, data });
  const gates = open({ probeNamespace: 'default', probePullSecrets: ['far', 'default/near'] });
  await gates.all();
  const [copy, near] = probes()[0].spec.imagePullSecrets;
  expect(near.name).toBe('near');
  expect(cluster.objects.secrets![1]).toMatchObject({ metadata: { namespace: 'default', name: copy.name }, data });
  await finish(gates.close());
  expect([cluster.objects.secrets!.length, cluster.objects.namespaces!.length]).toEqual([1, 3]);
});

test.each([
  [{ probeNamespace: 'absent' }, 'the namespace absent does not exist'],
  [{ probePullSecrets: ['shop/key'] }, 'the pull secret shop/key does not exist'],
])('bad settings fail at once, and leave nothing: %j', async (settings, message) => {
  const [gates, onWait] = [open(settings), vi.fn()];
  expect((await gates.all({ onWait }))[2]).toMatchObject({
    status: 'failed',
    summary: expect.stringContaining(message),
  });
  expect(onWait).not.toHaveBeenCalled();
  await finish(gates.close());
  expect(labelled()).toEqual([]);
});

test('an outage is waited out, and one that lasts fails every gate', async () => {
  const away = () => {
    throw new ApiError(0, 'connection refused');
  };
  const [gates, onWait] = [open(), vi.fn()];
  cluster.intercept = away;
  setTimeout(() => (cluster.intercept = () => undefined), 10_000);
  expect(failed(await gates.all({ onWait }))).toEqual([]);
  expect(onWait.mock.calls[0]).toEqual(['the API does not answer: connection refused']);
  expect(onWait.mock.calls.flat().join()).toContain('healthy for less than 5s');

  cluster.intercept = away;
  expect(failed(await gates.all())).toEqual(CLUSTER_GATES);
});

test('probes that may not be created fail only the gates that need them', async () => {
  cluster.intercept = (method) => {
    if (method === 'POST') throw new ApiError(403, 'namespaces is forbidden');
  };
  const results = await open().all();
  expect(failed(results)).toEqual(['dns', 'api-service', 'pod-network']);
  expect(results[2]!.summary).toContain('namespaces is forbidden');
});

test('one broken path fails its gate alone, with a diagnosis', async () => {
  cluster.isCut = (node, command) => node === 'worker2' && command.endsWith('10.96.0.10');
  const results = await open().all();
  expect(failed(results)).toEqual(['dns']);
  expect(results[2]).toMatchObject({
    summary: 'pods on worker2 get no answer from the DNS Service 10.96.0.10',
    diagnosis: { cause: 'kube-proxy' },
  });
});

test('a worker that is out of service is left out, visibly', async () => {
  cluster.isCut = (node) => node === 'worker2';
  const results = await open().all({ outOfService: ['worker2'] });
  expect(failed(results)).toEqual([]);
  expect(results[4]!.notes).toEqual(['Left out worker2: out of service.']);
});

test('skipped gates say so, and create no pod', async () => {
  const gates = open({ skipGates: ['dns', 'api-service', 'pod-network', 'node'] });
  const results = [...(await gates.all()), await gates.node('cp', { version: '9.9.9' })];
  expect(results.map(({ status }) => status).join()).toBe('passed,passed,skipped,skipped,skipped,skipped');
  expect(cluster.created).toEqual([]);
});

test('a deleted Node stops both kinds of gate with exit 4', async () => {
  cluster.objects.nodes!.pop();
  const gates = open();
  const expected = { exitCode: 4, message: expect.stringMatching(/worker2 was deleted.*no provider ID/) };
  await expect(gates.all()).rejects.toMatchObject(expected);
  await expect(finish(gates.node('worker2', { version: VERSION }))).rejects.toMatchObject(expected);
});

test('an interruption ends the wait', async () => {
  cluster.isCut = () => true;
  const stop = new AbortController();
  const onWait = () => stop.abort(new Error('interrupted'));
  await expect(open().all({ signal: stop.signal, onWait })).rejects.toThrow('interrupted');
});

test.each(['typo', 'node', 'constructor'])('%s is no cluster gate, and never passes as one', async (gate) => {
  await expect(open().cluster([gate as GateId], { focus: [] })).rejects.toThrow('There is no cluster gate');
});

test("the pods' own resolver is asked too, and shown where it is not the Service", async () => {
  const targets = async () => (await open().all())[2]!.paths.map(({ to }) => to).join();
  expect(await targets()).not.toContain('own resolver');

  cluster.resolver = '169.254.25.10';
  cluster.isCut = (node, command) => node === 'worker' && command.endsWith('cluster.local.');
  const results = await open().all();
  expect(failed(results)).toEqual(['dns']);
  expect(results[2]).toMatchObject({
    summary: 'pods on worker get no answer from their own resolver 169.254.25.10',
    diagnosis: { cause: 'dns-cache' },
  });
});

test.each([
  [400, 'admission webhook "validate.kyverno.svc-fail" denied the request: Unknown image registry.', /--probe-image/],
  [403, 'admission webhook "validation.gatekeeper.sh" denied the request: has an invalid image repo', /--probe-image/],
  [403, 'pods "x" is forbidden: image policy webhook backend denied one or more images', /--probe-image/],
  [422, "ValidatingAdmissionPolicy 'owner' denied request: a team label is needed", /^Exempt pods/],
  [403, 'pods "x" is forbidden: exceeded quota: none, requested: pods=1', /^Exempt pods/],
  [500, 'failed calling webhook "images.example.test": connection refused', /webhook's backend/],
  [403, 'pods is forbidden: User "ci" cannot create resource "pods"', /upgrade plan/],
])('a probe refused with %i %s is diagnosed', async (status, message, advice) => {
  cluster.intercept = (method, path) => {
    if (method === 'POST' && path.endsWith('/pods')) throw new ApiError(status, message);
  };
  const { diagnosis } = (await open().all({ timeoutSeconds: 8 }))[2]!;
  expect(diagnosis).toMatchObject({ cause: 'probe-refused', advice: expect.stringMatching(advice) });
});

test('so is a probe image that cannot be pulled', async () => {
  const containerStatuses = [{ name: 'probe', state: { waiting: { reason: 'ImagePullBackOff' } } }];
  cluster.start = (each) => ({ ...each, status: { phase: 'Pending', containerStatuses } });
  expect((await open().all({ timeoutSeconds: 8 }))[2]!.diagnosis!.cause).toBe('probe-image');
});

test('while an APIService is down, runs share one empty namespace, which goes once it is back', async () => {
  const available = { type: 'Available', status: 'False' };
  cluster.objects.apiservices!.push({
    metadata: { name: 'v1beta1.metrics.k8s.io' },
    status: { conditions: [available] },
  });
  const leftByRun = async () => {
    const gates = open();
    await gates.all();
    await finish(gates.close());
    return labelled().map(({ metadata }) => metadata.name);
  };
  expect([await leftByRun(), await leftByRun()]).toEqual([[PROBE_NAMESPACE], [PROBE_NAMESPACE]]);
  available.status = 'True';
  expect(await leftByRun()).toEqual([]);
});
