import { expect, test } from 'vitest';
import { STATIC_PODS } from '../../../src/cluster/objects.ts';
import { judgeNode, type NodeExpectation, type NodeState } from '../../../src/gates/judge/node.ts';
import { stillThere } from '../../../src/gates/scope.ts';
import { controlPlanePods, daemonSet, node, pod } from '../../support/index.ts';
import { lease, LONG_AGO, NOW } from './fake-cluster.ts';

const hashed = (hash: string) =>
  controlPlanePods('cp').map((each) => {
    each.metadata.annotations!['kubernetes.io/config.hash'] = hash;
    return each;
  });
const agentPod = (ready: boolean) => pod('kube-system/calico-node-x', { owner: 'DaemonSet/calico-node', ready });
const kubelet = (view = {}) => ({ kubelet: { startedAt: Date.parse(LONG_AGO), staticPods: hashed('old'), ...view } });

function problems(state: Partial<NodeState> = {}, expected: Partial<NodeExpectation> = {}): string[] {
  return judgeNode(
    {
      node: node('cp', { version: '1.33.4' }),
      heartbeat: lease('kube-node-lease', 'cp'),
      pods: [...hashed('old'), agentPod(true)],
      agent: daemonSet('kube-system/calico-node'),
      ...kubelet(),
      ...state,
    },
    { version: '1.33.4', components: STATIC_PODS, hasAgent: true, firstHeartbeat: NOW, quietSeconds: 0, ...expected },
  ).problems;
}

test('static pods that the new kubelet keeps cost no wait', () => {
  expect(problems()).toEqual([]);
});

test('static pods that it is about to replace are waited for, though all looks Ready', () => {
  const view = kubelet({ staticPods: hashed('new') });
  expect(problems(view)).toEqual(STATIC_PODS.map((component) => `cp: ${component} is restarting`));
  expect(problems({ ...view, pods: [...hashed('new'), agentPod(true)] })).toEqual([]);
});

test('a Ready node whose kubelet could not ask its runtime is waited for', () => {
  const restarting = node('cp', { version: '1.33.4' });
  restarting.status!.nodeInfo!.containerRuntimeVersion = 'containerd://Unknown';
  expect(problems({ node: restarting })).toEqual(['cp: the kubelet has not reached its container runtime']);
});

test('a heartbeat must be newer than the restart', () => {
  const justStarted = kubelet({ startedAt: Date.parse(NOW) + 1000 });
  expect(problems(justStarted)).toEqual(['cp: the kubelet has sent no heartbeat since its restart']);
  expect(problems(justStarted, { firstHeartbeat: LONG_AGO })).toEqual([]);
});

test('a kubelet that may not be asked is watched instead', () => {
  expect(problems({ kubelet: undefined }, { firstHeartbeat: LONG_AGO })).toEqual([
    expect.stringContaining('less than 30s'),
  ]);
  expect(problems({ kubelet: undefined }, { firstHeartbeat: LONG_AGO, quietSeconds: 30 })).toEqual([]);
  const worker = { firstHeartbeat: LONG_AGO, components: [] };
  expect(problems({ kubelet: undefined }, worker)).toEqual([expect.stringContaining('less than 30s')]);
  expect(problems({ kubelet: undefined }, { ...worker, hasAgent: false })).toEqual([]);
});

test.each<[Partial<NodeState>, string]>([
  [{ node: node('cp', { version: '1.32.3' }) }, 'the kubelet reports 1.32.3, not 1.33.4'],
  [{ node: node('cp', { version: '1.33.4', ready: false }) }, 'the node is not Ready: no status'],
  [{ kubelet: { silence: 'refused' } }, 'the kubelet does not answer: refused'],
  [{ pods: [...hashed('old'), agentPod(false)] }, 'calico-node is not Ready: Running, but not Ready'],
  [{ pods: hashed('old') }, 'calico-node has no pod'],
  [{ pods: [...hashed('old').slice(0, 3), agentPod(true)] }, 'etcd has no pod'],
  [{ readiness: { state: 'unready', detail: 'shutdown' } }, 'kube-apiserver fails /readyz: shutdown'],
])('fault %#', (state, problem) => {
  expect(problems(state)).toEqual([`cp: ${problem}`]);
});

test('an agent that the API shows as Ready must pass a probe after the restart', () => {
  const agent = agentPod(true);
  agent.metadata.uid = 'uid';
  agent.spec!.containers = [{ name: 'node', readinessProbe: {} }, { name: 'sidecar' }];
  const counts = (count?: number) => new Map(count ? [['uid/node', count]] : []);
  const judge = (first?: number, now?: number) =>
    problems(
      { pods: [...hashed('old'), agent], ...kubelet({ passedProbes: counts(now) }) },
      { firstProbes: counts(first) },
    );
  const waiting = ['cp: calico-node has not passed a readiness probe since the restart'];
  // A new kubelet counts from nothing. One that outlived a restart of containerd counts on.
  expect([judge(), judge(70, 70), judge(70)]).toEqual([waiting, waiting, waiting]);
  expect([judge(undefined, 1), judge(70, 71), judge(70, 1)]).toEqual([[], [], []]);
});

test('a static pod is not back while its old copy runs, and answers its probes', () => {
  const running = [...hashed('old'), agentPod(true)];
  expect(problems(kubelet({ running }))).toEqual([]);
  const etcd = running.find(({ metadata }) => metadata.name === 'etcd-cp')!;
  const old = { ...etcd, metadata: { ...etcd.metadata, uid: 'of-the-old-kubelet' } };
  expect(problems(kubelet({ running: [...running, old] }))).toEqual(['cp: etcd is restarting']);
  expect(problems(kubelet({ running: [...running, { ...old, spec: { containers: null } }] }))).toEqual([]);
});

test('after a reboot, nothing that the last boot reported counts', () => {
  expect(problems(kubelet({ running: hashed('old') }))).toEqual([
    'cp: pod kube-system/calico-node-x is shown as Ready, but is not running',
  ]);
  const rebooted = node('cp', { version: '1.33.4' });
  rebooted.status!.nodeInfo!.bootID = 'first';
  expect(problems({ node: rebooted }, { endedBoot: 'first' })).toEqual([expect.stringContaining('since its reboot')]);
  expect(problems({ node: rebooted }, { endedBoot: 'earlier' })).toEqual([]);
});

test('a Node that was deleted and registered again is not the same Node', () => {
  const withUid = (uid: string) => ({ metadata: { name: 'worker', uid } });
  expect(stillThere('worker', withUid('a'), withUid('a'))).toEqual(withUid('a'));
  expect(() => stillThere('worker', withUid('b'), withUid('a'))).toThrow(
    /deleted during the run, and has registered again/,
  );
});
