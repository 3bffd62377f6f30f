import { describe, expect, test } from 'vitest';
import { kubeletConfigDrift } from '../../../preflight/hosts/edits/kubelet-config-drift.ts';
import { removedFlags } from '../../../preflight/hosts/flags/removed-flags.ts';
import { staticPodDrift } from '../../../preflight/hosts/edits/static-pod-drift.ts';
import { clusterConfiguration, sharedKubeletConfig } from '../../../src/cluster/kubeadm/config.ts';
import { KEPT_PATCHES, patchFolder } from '../../../src/cluster/kubeadm/options.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { node } from '../../support/index.ts';
import { cluster, configure, configureKubelets, judge, manifestIn, type Cluster } from './recorded.ts';
import { patchesOf, remedied } from './remedied.ts';

function withFlags(component: string, ...flags: string[]): Cluster {
  const state = cluster();
  const manifest = manifestIn(state, component);
  const names = flags.map((flag) => flag.split('=')[0]);
  manifest.args = [...manifest.args!.filter((arg) => !names.includes(arg.split('=')[0])), ...flags];
  return state;
}

function withSecondPlane(state: Cluster): Cluster {
  state.resources.nodes!.push(node('cp2', { controlPlane: true }));
  state.hosts.cp2 = cluster().hosts.cp!;
  return state;
}

const firstOf = (state: Cluster) => judge(staticPodDrift, state).first;
const THRESHOLD = 'spec.containers[etcd].livenessProbe.failureThreshold';

describe('static pods', () => {
  test("a probe's threshold, a limit and GOGC go into one patch, which later runs pass", () => {
    const state = cluster();
    const etcd = manifestIn(state, 'etcd');
    etcd.otherFields![THRESHOLD] = '20';
    etcd.resources!['limits.memory'] = '4Gi';
    Object.assign(etcd, { envNames: ['GOGC'], envValues: { GOGC: '50' } });
    const container = {
      name: 'etcd',
      env: [{ name: 'GOGC', value: '50' }],
      resources: { limits: { memory: '4Gi' } },
      livenessProbe: { failureThreshold: 20 },
    };
    expect(patchesOf(firstOf(state))).toEqual([
      ['cp', `${KEPT_PATCHES}/etcd_fix001.json`, { spec: { containers: [container] } }],
    ]);

    expect(judge(staticPodDrift, remedied(state, firstOf(state))).said).toEqual([]);
    expect(['cp', 'worker'].map((name) => patchFolder(state, name, DEFAULT_SETTINGS))).toEqual([
      KEPT_PATCHES,
      undefined,
    ]);
    etcd.otherFields![THRESHOLD] = '30';
    expect(firstOf(state).evidence).toEqual([expect.stringContaining('failureThreshold 30')]);
    expect(patchesOf(firstOf(state))[0]![1]).toBe(`${KEPT_PATCHES}/etcd_fix002.json`);
  });

  test('a volume keeps readOnly and its type', () => {
    const state = cluster();
    const volume = { name: 'audit', hostPath: '/a.yaml', mountPath: '/b.yaml', readOnly: true, pathType: 'File' };
    manifestIn(state, 'kube-apiserver').mounts!.push(volume);
    expect(clusterConfiguration(remedied(state, firstOf(state)))!.apiServer!.extraVolumes).toEqual([volume]);
  });

  test.each([
    ['v1beta3', { 'audit-log-maxage': '30' }],
    ['v1beta4', [{ name: 'audit-log-maxage', value: '30' }]],
  ])('a flag goes into extraArgs as %s has them', (format, extraArgs) => {
    const state = configure(withFlags('kube-apiserver', '--audit-log-maxage=30'), {
      apiVersion: `kubeadm.k8s.io/${format}`,
    });
    expect(clusterConfiguration(remedied(state, firstOf(state)))!.apiServer).toMatchObject({ extraArgs });
  });

  test("one control plane's flag is not forced on the other, and goes where --patches says", () => {
    const state = withSecondPlane(withFlags('kube-apiserver', '--audit-log-maxage=30'));
    const { first } = judge(staticPodDrift, state, { settings: { kubeadm: { patches: '/p' } } });
    expect(first.remedy!.changes).toMatchObject([{ node: 'cp', files: ['/p/kube-apiserver_fix001+json.json'] }]);
    expect(judge(staticPodDrift, remedied(state, first)).said).toEqual([]);
  });

  test.each([
    [
      'a list that a second flag would add to',
      withSecondPlane(withFlags('kube-apiserver', '--authorization-mode=RBAC')),
    ],
    ['a repeated flag', withFlags('kube-apiserver', '--service-account-issuer=a', '--service-account-issuer=b')],
    ["the node's own address", withFlags('kube-scheduler', '--bind-address=192.168.72.111')],
    ['a secret', withFlags('kube-apiserver', '--some-token=REDACTED')],
    ['a flag with a new name', withFlags('kube-apiserver', '--experimental-encryption-provider-config=/a/b')],
  ])('%s is left to a person', (_, state) => {
    expect(firstOf(state).remedy).toBeUndefined();
    expect(firstOf(state).fix).toMatch(/^Keep flag/);
  });

  test('what the target refuses is not carried over', () => {
    const state = withFlags('kube-apiserver', '--cloud-config=/a', '--feature-gates=AppArmor=true,NodeSwap=true');
    remedied(state, firstOf(state));
    expect(clusterConfiguration(state)!.apiServer!.extraArgs).toEqual([
      { name: 'feature-gates', value: 'NodeSwap=true' },
    ]);
    expect([staticPodDrift, removedFlags].flatMap((check) => judge(check, state).said)).toEqual([]);
  });

  test('what was put in extraArgs on purpose is not taken out, nor overruled unasked', () => {
    const apiServer = { extraArgs: [{ name: 'audit-log-maxage', value: '7' }] };
    expect(firstOf(configure(cluster(), { apiServer })).remedy).toBeUndefined();
    const edited = configure(withFlags('kube-apiserver', '--audit-log-maxage=30'), { apiServer });
    expect(firstOf(edited).remedy!.price).toContain('audit-log-maxage');
  });
});

describe('kubelets', () => {
  const first = (state: Cluster) => judge(kubeletConfigDrift, state).first;

  test('what all have goes into the ConfigMap, and the rest into a patch, each with its type', () => {
    const state = cluster();
    for (const host of Object.values(state.hosts)) host.kubeletConfig!['evictionHard.memory.available'] = '500Mi';
    Object.assign(state.hosts.worker!.kubeletConfig!, {
      maxPods: '250',
      reservedSystemCPUs: '0',
      'kubeReserved.cpu': '1',
    });
    expect(patchesOf(first(state))).toEqual([
      ['worker', expect.any(String), { maxPods: 250, reservedSystemCPUs: '0', kubeReserved: { cpu: '1' } }],
    ]);
    remedied(state, first(state));
    expect(sharedKubeletConfig(state)!.config).toMatchObject({ evictionHard: { 'memory.available': '500Mi' } });
    expect(judge(kubeletConfigDrift, state).said).toEqual([]);

    state.hosts.worker!.kubeletConfig!.maxPods = '25';
    expect(first(state).evidence).toEqual([expect.stringContaining('maxPods\t25\t')]);
  });

  test('a setting that only the ConfigMap has stays there', () => {
    expect(first(configureKubelets(cluster(), { maxPods: 50 }))).toMatchObject({ remedy: undefined });
  });

  test('a removed gate is not put back', () => {
    const state = cluster();
    state.hosts.worker!.kubeletConfig!['featureGates.CPUManager'] = 'true';
    expect(judge(kubeletConfigDrift, state).said).toEqual([]);
  });

  test("Kubespray's own file is neither overwritten nor compared", () => {
    const state = cluster();
    state.hosts.worker!.kubeletArgs!.push('--config=/etc/kubernetes/kubelet-config.yaml');
    state.hosts.worker!.kubeletConfig!.cpuManagerPolicy = 'static';
    expect(judge(kubeletConfigDrift, state).said).toEqual([expect.stringMatching(/^info: The kubelet on worker/)]);
  });
});

describe('settings that kubeadm also uses itself', () => {
  function withCertificate(name: string): Cluster {
    const flags = [`--etcd-certfile=/etc/kubernetes/pki/${name}`, '--etcd-servers=https://e:2379'];
    const [caFile, certFile, keyFile] = ['etcd/ca.crt', 'cp2.pem', 'apiserver-etcd-client.key'].map(
      (file) => `/etc/kubernetes/pki/${file}`,
    );
    const external = { endpoints: ['https://e:2379'], caFile, certFile, keyFile };
    return configure(withFlags('kube-apiserver', ...flags), { etcd: { external } });
  }
  const blockers = (state: Cluster) =>
    judge(staticPodDrift, state).drafts.filter(({ severity }) => severity === 'blocker');

  test("an external etcd's certificate under each node's own name blocks, with a patch too, until the path exists", () => {
    const state = withCertificate('cp.pem');
    state.resources.nodes!.push(node('cp2', { controlPlane: true }));
    state.hosts.cp2 = withCertificate('cp2.pem').hosts.cp!;
    expect(blockers(state)).toMatchObject([{ nodes: ['cp'], fix: expect.stringContaining('ssh cp sudo ln -s') }]);
    remedied(state, judge(staticPodDrift, state).drafts.at(-1)!);
    expect(blockers(state)).toHaveLength(1);
    state.hosts.cp!.hasPath = { '/etc/kubernetes/pki/cp2.pem': true };
    expect(judge(staticPodDrift, state).said).toEqual([]);
  });

  test('one that all control planes share is cured in etcd.external', () => {
    const state = withCertificate('shared.pem');
    remedied(state, judge(staticPodDrift, state).drafts.at(-1)!);
    expect(clusterConfiguration(state)?.etcd?.external?.certFile).toBe('/etc/kubernetes/pki/shared.pem');
    expect(judge(staticPodDrift, state).said).toEqual([]);
  });

  test('the range of Services goes into networking, from which kubeadm takes the address of kube-dns', () => {
    const state = withFlags('kube-apiserver', '--service-cluster-ip-range=10.32.0.0/16');
    expect(clusterConfiguration(remedied(state, firstOf(state)))?.networking?.serviceSubnet).toBe('10.32.0.0/16');
  });

  test('a port is not put into extraArgs, which the probes would not follow', () => {
    const { remedy, fix } = firstOf(withFlags('kube-scheduler', '--secure-port=10300'));
    expect([remedy, fix]).toEqual([undefined, expect.stringContaining("probes' host and port")]);
  });

  test("losing etcd's raised quota blocks once the database is over the default", () => {
    const state = withFlags('etcd', '--quota-backend-bytes=8589934592');
    expect(firstOf(state).severity).toBe('warning');
    state.hosts.cp!.etcd!.members[0]!.dbBytes = 3 * 1024 ** 3;
    expect(firstOf(state).severity).toBe('blocker');
  });
});
