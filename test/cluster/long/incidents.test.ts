import { writeFileSync } from 'node:fs';
import { afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { collectCluster } from '../../../src/collect/cluster.ts';
import { createGates } from '../../../src/gates/index.ts';
import { connect } from '../../../src/kube/connect.ts';
import { PROBE_LABEL } from '../../../src/model/marks.ts';
import { matchesSelector } from '../../../src/cluster/selectors.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { running } from '../../lab/layout.ts';
import { CNI_DIR, calicoIsReady, clusterRole, installCalicoStandIn, ipPool, restartAgent } from '../calico/index.ts';
import {
  blockers,
  diagnosisOf,
  expectNothingDrained,
  failingPaths,
  failures,
  hookAt,
  stoppedApply,
  verify,
} from '../support/gates.ts';
import { BUSYBOX_IMAGE, useLab } from '../support/lab.ts';

// The four founding incidents, on one cluster with a stand-in for Calico. The last two tests change it permanently.

const lab = useLab({ planes: 1, workers: 2 });
const POLICIES = 'networkpolicies.networking.k8s.io';

/** Drops some of a node's pod traffic until the test ends, in a table that kube-proxy leaves alone. */
async function dropOn(node: string, chain: string, match: string) {
  await lab.ssh(node, `iptables -t mangle -I ${chain} ${match} -j DROP`);
  onTestFinished(async () => void (await lab.ssh(node, `iptables -t mangle -D ${chain} ${match} -j DROP`)));
}

beforeAll(() => installCalicoStandIn(lab));

afterEach(async () => {
  expect(await lab.kubectl('get', `pods,secrets,${POLICIES}`, '-A', '-l', PROBE_LABEL, '-o', 'name')).toBe('');
  const { items } = await lab.get('namespaces', '-l', PROBE_LABEL);
  expect(items.filter(({ status }) => status.phase === 'Active')).toEqual([]);
});

test('a healthy cluster has no blocker and passes every gate', async () => {
  expect(await blockers(lab)).toEqual([]);
  const { code, output, gates } = await verify(lab);
  expect(code, output).toBe(0);
  expect(gates.map(({ paths }) => paths.length)).toEqual([0, 0, 9, 3, 6, 0]);
  expect(gates[1]!.summary).toMatch(/calico-node is rolled out.*calico-kube-controllers is available/);
});

// The lab's CNI enforces no NetworkPolicy, so this shows the probes' own policy, not its effect.
test('probes run under restricted Pod Security and a default deny, and come back when they vanish', async () => {
  const namespace = 'locked';
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await lab.apply([
    { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, labels } },
    {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      metadata: { name: 'deny', namespace },
      spec: { podSelector: {}, policyTypes: ['Ingress', 'Egress'] },
    },
    {
      apiVersion: 'v1',
      kind: 'Secret',
      type: 'kubernetes.io/dockerconfigjson',
      metadata: { name: 'registry', namespace: 'kube-system' },
      stringData: { '.dockerconfigjson': '{"auths":{}}' },
    },
  ]);
  const kube = await connect({ kubeconfig: lab.kubeconfig });
  const settings = { ...DEFAULT_SETTINGS, probeNamespace: namespace, probePullSecrets: ['registry'] };
  const gates = createGates(kube, { settings, chosen: new Set(), snapshot: await collectCluster(kube, { settings }) });
  const probesAfterGates = async () => {
    expect(failures(await gates.cluster(['dns', 'pod-network'], { focus: [] }))).toEqual([]);
    return (await lab.get('pods', '-n', namespace)).items;
  };

  try {
    const [probe] = await probesAfterGates();
    const [policy] = (await lab.get(POLICIES, '-n', namespace, '-l', PROBE_LABEL)).items;
    expect(matchesSelector(policy.spec.podSelector, probe.metadata.labels)).toBe(true);
    expect(matchesSelector(policy.spec.ingress[0].from[0].podSelector, probe.metadata.labels)).toBe(true);
    expect(policy.spec.egress).toEqual([{}]);
    const secret = await lab.get('secret', probe.spec.imagePullSecrets[0].name, '-n', namespace);
    expect(secret.type).toBe('kubernetes.io/dockerconfigjson');

    await lab.kubectl('delete', 'pod', probe.metadata.name, '-n', namespace);
    expect(await probesAfterGates()).toHaveLength(3);
  } finally {
    await gates.close();
    kube.close();
  }
});

test('every pod is Ready, and DNS fails from one node only', async () => {
  await dropOn('worker2', 'PREROUTING', '-d 10.96.0.10');
  const { code, gates } = await verify(lab, '--gate-timeout', '12s');
  expect(code).toBe(4);
  expect(failures(gates).map(({ gate }) => gate)).toEqual(['dns']);
  expect(failingPaths(gates)).toEqual(['worker2 to the DNS Service 10.96.0.10']);
  expect(diagnosisOf(gates).cause).toBe('kube-proxy');
  await lab.kubectl('wait', 'pods', '-A', '--all', '--for=condition=Ready', '--timeout=0');
});

// The stand-in routes nothing, so a firewall rule plays the overlap's effect.
test("cidr-overlap: a worker's pods cannot reach the API Service, and the first gates find it", async () => {
  await lab.apply([ipPool('192.168.0.0/16')]);
  onTestFinished(() => lab.apply([ipPool()]));
  const found = await blockers(lab);
  expect(found).toContain('cidr-overlap');

  await dropOn('worker', 'PREROUTING', '-s 10.244.0.0/16 -d 10.96.0.1 -m conntrack --ctstate NEW');
  const { gates, started, ending } = await stoppedApply(lab, '--ignore', found.join(), '--gate-timeout', '12s');
  expect(failingPaths(gates)).toEqual(['worker to the API Service 10.96.0.1']);
  expect(diagnosisOf(gates)).toMatchObject({ cause: 'overlap', summary: expect.stringContaining('192.168.0.0/16') });
  expect(started).toEqual(['Gates, before anything changes']);
  expect(ending.resume).toContain('apply');
  await expectNothingDrained(lab, started);
});

test('cni-not-ready: the agent installs no CNI config on one worker', async () => {
  await lab.ssh('worker2', `cd ${CNI_DIR} && mv pod-network.template /root && rm 10-calico.conflist`);
  onTestFinished(async () => {
    await lab.ssh('worker2', `mv /root/pod-network.template ${CNI_DIR}`);
    await restartAgent(lab, 'worker2');
    await lab.kubectl('wait', 'node/worker2', '--for=condition=Ready', '--timeout=60s');
    await calicoIsReady(lab);
  });
  await restartAgent(lab, 'worker2');
  await lab.kubectl('wait', 'node/worker2', '--for=condition=Ready=false', '--timeout=60s');
  // The check only warns until the agent has crashed, and while the node is under 90 s old.
  await expect.poll(() => blockers(lab), { timeout: 150_000 }).toContain('cni-ready');
  const found = await blockers(lab);

  const { gates, started } = await stoppedApply(lab, '--ignore', found.join(), '--gate-timeout', '5s');
  expect(failures(gates).map(({ gate }) => gate)).toContain('cni');
  expect(diagnosisOf(gates).cause).toBe('cni-not-initialised');
  expect(JSON.stringify(diagnosisOf(gates).quotes)).toContain('failed to install the CNI config');
  await expectNothingDrained(lab, started);
});

test('rbac-drift: calico-node loses its permissions after the control plane has moved', async () => {
  const olderRole = running('older-role.json');
  const lost = ['nodes/status', 'ipamblocks'];
  writeFileSync(olderRole, JSON.stringify(clusterRole('calico-node', ({ resource }) => !lost.includes(resource))));
  onTestFinished(async () => {
    await lab.apply([clusterRole('calico-node')]);
    await restartAgent(lab, 'worker');
    await calicoIsReady(lab);
  });
  const restart = 'kubectl -n kube-system delete pod -l k8s-app=calico-node --field-selector spec.nodeName=worker';
  const plant = hookAt('beforeDrain', `kubectl apply -f ${olderRole} && ${restart}`);

  const { gates, started } = await stoppedApply(lab, ...plant, '--gate-timeout', '20s');
  expect(await lab.kubectl('get', '--raw', '/version')).toContain('v1.33.4');
  expect(gates.find(({ gate }) => gate === 'cni')).toMatchObject({ status: 'failed', failedBefore: false });
  expect(diagnosisOf(gates).cause).toBe('rbac');
  expect(diagnosisOf(gates).summary).toContain('patch nodes/status and list ipamblocks');
  await expectNothingDrained(lab, started);
  expect(await blockers(lab)).toContain('cni-rbac-drift');
});

// A pod of that name plays the cloud controller, and a hook deletes the Node as the real one would.
test('node-name: a Node without a provider ID blocks, and its deletion stops the run', async () => {
  for (const name of ['cp', 'worker']) {
    await lab.kubectl('patch', 'node', name, '-p', JSON.stringify({ spec: { providerID: `stand-in:///${name}` } }));
  }
  await lab.kubectl('taint', 'node', 'worker2', 'node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule');
  const inSystem = (...args: string[]) => lab.kubectl('-n', 'kube-system', ...args);
  await inSystem('create', 'deployment', 'cloud-controller-manager', '--image', BUSYBOX_IMAGE, '--', 'sleep', '3600');
  await inSystem('rollout', 'status', 'deployment/cloud-controller-manager', '--timeout=90s');
  expect(await blockers(lab)).toEqual(['node-identity']);

  const plant = hookAt('afterDrain', 'kubectl delete node worker2');
  const { ending } = await stoppedApply(lab, '--node', 'worker2', '--ignore', 'node-identity', ...plant);
  expect(ending.message).toMatch(/The Node worker2 was deleted during the run.*cloud controller.*no provider ID/);
});
