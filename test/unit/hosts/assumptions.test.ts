import { describe, expect, test } from 'vitest';
import type { Check } from '../../../preflight/check.ts';
import { controlPlanePods } from '../../../preflight/hosts/control-plane/control-plane-pods.ts';
import { etcdHealth } from '../../../preflight/hosts/control-plane/etcd-health.ts';
import { hostPrograms } from '../../../preflight/hosts/host-programs.ts';
import { inTreeVolumes } from '../../../preflight/hosts/in-tree-volumes.ts';
import { kubeadmConfig } from '../../../preflight/hosts/kubeadm/kubeadm-config.ts';
import { nodeSetup } from '../../../preflight/hosts/kubeadm/node-setup.ts';
import { proxyVariables } from '../../../preflight/hosts/kubeadm/proxy-variables.ts';
import { kubeadmCluster } from '../../../preflight/versions/kubeadm-cluster.ts';
import { restartLosesQuorum } from '../../../src/cluster/kubeadm/etcd.ts';
import { guessPackageManager } from '../../../src/cluster/packages/tools.ts';
import { parseManifest } from '../../../src/collect/hosts/sections/manifests.ts';
import { controlPlanePods as podsOn, node, pod, snapshot } from '../../support/index.ts';
import { cluster, configMapIn, configure, judge, manifestIn, nodeIn, type Cluster } from './recorded.ts';
import { remedied } from './remedied.ts';

type Plant = (state: Cluster) => unknown;

function after(check: Check, plant: Plant, to?: string) {
  const state = cluster();
  plant(state);
  return { state, ...judge(check, state, { to }) };
}

/** Each row is a fault, the target, and the one finding that is due, or none. */
function table(check: Check, rows: [string, Plant, string, RegExp?][]) {
  test.each(rows)(`${check.id}: %s`, (_, plant, to, said) => {
    expect(after(check, plant, to).said).toEqual(said ? [expect.stringMatching(said)] : []);
  });
}

const config = (changes: object) => (state: Cluster) => configure(state, changes);
const host = (name: string, facts: object) => (state: Cluster) => Object.assign(state.hosts[name]!, facts);
const without = (name: string) => (state: Cluster) => (configMapIn(state, name).metadata.name = 'other');
const dnsAt = (clusterIP: string) => (state: Cluster) =>
  (state.resources.services = [{ metadata: { namespace: 'kube-system', name: 'kube-dns' }, spec: { clusterIP } }]);
const forcedAddress = config({ apiServer: { extraArgs: [{ name: 'advertise-address', value: '192.0.2.99' }] } });
const ownGate = config({ featureGates: { EtcdLearnerMode: true } });
const noSocket: Plant = (state) => (nodeIn(state, 'cp').metadata.annotations = {});

function rke2(state: Cluster) {
  without('kubeadm-config')(state);
  nodeIn(state, 'cp').status!.nodeInfo!.kubeletVersion = 'v1.32.3+rke2r1';
}

function externalEtcd(state: Cluster) {
  manifestIn(state, 'kube-apiserver').args!.push('--etcd-servers=https://192.0.2.21:2379');
  manifestIn(state, 'etcd').name = 'other';
}

function kubeVip(state: Cluster) {
  const text = 'kind: Pod\nmetadata: {name: vip}\nspec: {containers: [{name: a, envFrom: [{secretRef: {name: s}}]}]}';
  state.hosts.cp!.manifests!.push(parseManifest('vip.yaml', text));
}

table(kubeadmCluster, [
  ['a healthy cluster', () => {}, '1.33.4'],
  ['no nodes', (state) => (state.resources.nodes = []), '1.33.4', /^blocker: The input has no nodes/],
  ['RKE2', rke2, '1.33.4', /^blocker: This is not a kubeadm cluster.*RKE2/],
  ['no kubeadm-config', without('kubeadm-config'), '1.33.4', /^blocker: There is no kubeadm-config/],
  ['no kubelet-config', without('kubelet-config'), '1.33.4', /^blocker: The kubelet-config/],
]);

table(kubeadmConfig, [
  ['an old format', config({ apiVersion: 'kubeadm.k8s.io/v1beta3' }), '1.37.1', /^blocker: .*cannot read the format/],
  ["kubeadm's own gate", ownGate, '1.33.4', /^warning: .*EtcdLearnerMode/],
  ['etcd pinned to 3.5', config({ etcd: { local: { imageTag: '3.5.24-0' } } }), '1.36.3', /^blocker: etcd is pinned/],
  ['the same, a minor earlier', config({ etcd: { local: { imageTag: '3.5.24-0' } } }), '1.35.5'],
  ['an etcd that is elsewhere', externalEtcd, '1.33.4', /^blocker: .*uses an external one/],
  ['a forced address', forcedAddress, '1.33.4', /^blocker: .*advertise-address/],
  ['kube-dns on the third address', dnsAt('10.96.0.3'), '1.33.4', /^blocker: .*move it to 10.96.0.10/],
  ['kube-dns on the tenth', dnsAt('10.96.0.10'), '1.33.4'],
]);

const asAdmin = { kubeletIdentity: undefined, kubeletUser: 'kubernetes-admin' };
table(nodeSetup, [
  ["admin's credentials", host('cp', asAdmin), '1.33.4', /^blocker: kubelet.conf on cp/],
  ['the same on a worker', host('worker', asAdmin), '1.33.4', /^warning: kubelet.conf on worker/],
  ['no admin.conf', host('cp', { missingFiles: ['/etc/kubernetes/admin.conf'] }), '1.33.4', /^blocker: .*admin.conf/],
  ['no socket on record', noSocket, '1.33.4', /^blocker: .*no CRI socket/],
  ['a static pod with a Secret', kubeVip, '1.34.3', /^blocker: .*static pod/],
  ['the same, a minor earlier', kubeVip, '1.33.4'],
]);

test.each([
  [kubeadmConfig, forcedAddress],
  [kubeadmConfig, ownGate],
  [nodeSetup, noSocket],
])('remedy %# cures its finding', (check, plant) => {
  const { state, first } = after(check, plant);
  expect(judge(check, remedied(state, first)).said).toEqual([]);
});

table(hostPrograms, [
  ['no tar', host('worker', { missingPrograms: ['tar'] }), '1.33.4', /^blocker: .*missing on worker/],
  ['what a worker does not need', host('worker', { missingPrograms: ['pkill', 'cpio', 'curl'] }), '1.33.4'],
]);

test("a missing program is named by its package, for the host's installer", () => {
  const { first } = after(hostPrograms, host('cp', { missingPrograms: ['tar', 'ss'], installer: 'dnf' }));
  expect(first.fix).toContain('sudo dnf install -y tar iproute');
});

const proxy = (...exceptions: string[]) => host('cp', { proxy: { variables: ['HTTPS_PROXY'], exceptions } });
table(proxyVariables, [
  ['a proxy for everything', proxy('localhost'), '1.33.4', /^warning: kubeadm will copy/],
  ['one that exempts the cluster', proxy('.svc', 'k8scp', '10.0.0.0/8', '192.168.0.0/16'), '1.33.4', /^info/],
  [
    'one that only the manifest has',
    (s) => (manifestIn(s, 'kube-apiserver').envNames = ['http_proxy']),
    '1.33.4',
    /lose/,
  ],
]);

const crashing = (restartCount: number) => (state: Cluster) =>
  (state.resources.pods!.at(-1)!.status!.containerStatuses = [
    { name: 'etcd', restartCount, state: { waiting: { reason: 'CrashLoopBackOff' } } },
  ]);
table(controlPlanePods, [
  ['etcd in a crash loop', crashing(40), '1.33.4', /^blocker: .*etcd-cp is down/],
  ['etcd that has just restarted', crashing(1), '1.33.4', /^warning: .*etcd-cp is down/],
]);

const mounting = (type: string) => (state: Cluster) =>
  state.resources.pods!.push(pod('app', { spec: { volumes: [{ name: 'data', [type]: {} }] } }));
table(inTreeVolumes, [
  ['gitRepo at its end', mounting('gitRepo'), '1.33.4', /^blocker: 1 volume .* gitRepo/],
  ['gitRepo before it', mounting('gitRepo'), '1.32.9'],
  ['rbd past its end', mounting('rbd'), '1.33.4', /^warning: 1 volume .* rbd/],
]);

table(etcdHealth, [
  ['a slow disk', (state) => (state.hosts.cp!.etcd!.fsyncSeconds = 2), '1.33.4', /^warning: etcd's disk is slow/],
]);

describe('without hosts', () => {
  test.each([
    [['cp2'], true],
    [['cp2', 'cp3'], false],
  ])('etcd on cp and %j loses its quorum at a restart: %s', (others, loses) => {
    const nodes = others.map((name) => node(name, { controlPlane: true }));
    const state = snapshot({ add: { nodes, pods: others.flatMap((name) => podsOn(name)) } });
    expect(restartLosesQuorum(state)).toBe(loses);
    expect(judge(etcdHealth, state).said.some((each) => each.includes('two members'))).toBe(loses);
  });

  test.each([
    ['Red Hat Enterprise Linux 9.4 (Plow)', 'dnf'],
    ['CentOS Linux 7 (Core)', 'yum'],
    ['Amazon Linux 2023.5.20240916', 'dnf'],
    ['Fedora Linux 42 (Server Edition)', 'dnf5'],
    ['Fedora CoreOS 42.20250803.3.0', 'binary'],
    ['Ubuntu 24.04.1 LTS', 'apt'],
  ])('%s has %s', (osImage, manager) => {
    expect(guessPackageManager(node('a', { status: { nodeInfo: { osImage } } }))).toBe(manager);
  });
});
