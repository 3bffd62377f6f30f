import { describe, expect, test } from 'vitest';
import { staticPodDrift } from '../../../preflight/hosts/edits/static-pod-drift.ts';
import { keepArgs, keepEntry } from '../../../src/cluster/harmless.ts';
import { clusterConfiguration } from '../../../src/cluster/kubeadm/config.ts';
import type { Manifest } from '../../../src/model/host-facts.ts';
import { cluster, configMapIn, configure, fixture, judge, manifestIn, type Cluster } from './recorded.ts';
import { remedied } from './remedied.ts';

/** What real kubeadm builds wrote from each configuration, as our parser reads it. */
const written: { kubeadm: string; config: string; manifests: Manifest[] }[] = JSON.parse(
  fixture('kubeadm-manifests.json'),
);

test.each(written)('no alarm on what kubeadm $kubeadm writes', ({ config, manifests }) => {
  const state = cluster();
  configMapIn(state, 'kubeadm-config').data!.ClusterConfiguration = config;
  state.hosts.cp!.manifests = manifests;
  expect(judge(staticPodDrift, state, { to: '1.35.0' })).toMatchObject({ drafts: [], missing: [] });
});

test.each(written)('a snapshot hides nothing that kubeadm $kubeadm writes', ({ config, manifests }) => {
  expect(keepEntry('ClusterConfiguration', config)).toBe(config);
  for (const { args = [] } of manifests) expect(keepArgs(args)).toEqual(args);
});

test('nor anything in the ConfigMaps and host facts of a stock cluster', () => {
  const { resources, hosts } = cluster();
  const kept = resources.configMaps!.flatMap(({ data }) => Object.entries(data!).map((entry) => keepEntry(...entry)));
  expect(JSON.stringify([kept, hosts]).match(/.{40}REDACTED-/g)).toBeNull();
});

test('a hidden value is compared, and fix does not write its digest', () => {
  const drift = (configured: string) => {
    const state = configure(cluster(), { scheduler: { extraArgs: [{ name: 'site', value: configured }] } });
    const data = configMapIn(state, 'kubeadm-config').data!;
    data.ClusterConfiguration = keepEntry('ClusterConfiguration', data.ClusterConfiguration!);
    manifestIn(state, 'kube-scheduler').args!.push(...keepArgs(['--site=swordfish']));
    return judge(staticPodDrift, state);
  };
  expect(drift('swordfish').said).toEqual([]);
  expect(drift('other').first).toMatchObject({ remedy: undefined, fix: expect.stringContaining('flag site') });
});

function encrypted(): Cluster {
  const state = cluster();
  manifestIn(state, 'kube-apiserver').args!.push('--encryption-provider-config=/etc/enc/keys.yaml');
  manifestIn(state, 'kube-apiserver').mounts!.push({ hostPath: '/srv/enc', mountPath: '/etc/enc' });
  return state;
}

function restored(): Cluster {
  const state = cluster();
  manifestIn(state, 'etcd').mounts![0]!.hostPath = '/var/lib/etcd-restored';
  return state;
}

describe('hand edits', () => {
  test('losing the encryption config blocks, and the remedy cures it', () => {
    const { said, first } = judge(staticPodDrift, encrypted());
    expect(said).toEqual(['blocker: kubeadm will undo hand edits to kube-apiserver.yaml on cp']);
    expect(judge(staticPodDrift, remedied(encrypted(), first)).said).toEqual([]);
  });

  test('so does losing only the volume that a configured flag needs', () => {
    const state = configure(encrypted(), {
      apiServer: { extraArgs: { 'encryption-provider-config': '/etc/enc/keys.yaml' } },
    });
    expect(judge(staticPodDrift, state).first).toMatchObject({
      severity: 'blocker',
      impact: expect.stringContaining('would not start'),
    });
  });

  test("losing etcd's restored directory blocks, and the remedy cures it", () => {
    const { first } = judge(staticPodDrift, restored());
    expect(first.severity).toBe('blocker');
    expect(clusterConfiguration(remedied(restored(), first))!.etcd).toEqual({
      local: { dataDir: '/var/lib/etcd-restored' },
    });
    expect(judge(staticPodDrift, remedied(restored(), first)).said).toEqual([]);
    expect(judge(staticPodDrift, restored(), { settings: { kubeadm: { etcdUpgrade: false } } }).said).toEqual([]);
  });

  test.each([
    ['--service-account-issuer=https://issuer.test', 'blocker'],
    ['--service-account-key-file=/etc/kubernetes/pki/old.pub', 'blocker'],
    ['--etcd-prefix=/blue', 'blocker'],
    ['--tls-cert-file=/etc/kubernetes/pki/own.crt', 'warning'],
    ['--etcd-servers=https://192.0.2.1:2379', 'warning'],
  ])('losing %s is a %s', (flag, severity) => {
    const state = cluster();
    manifestIn(state, 'kube-apiserver').args!.push(flag);
    expect(judge(staticPodDrift, state).drafts).toMatchObject([{ severity }]);
  });

  test('other edits are one warning', () => {
    const state = cluster();
    const scheduler = manifestIn(state, 'kube-scheduler');
    scheduler.args = scheduler.args!.map((arg) => arg.replace('127.0.0.1', '0.0.0.0'));
    Object.assign(scheduler, { envNames: ['GOGC', 'HTTPS_PROXY'], resources: { 'requests.cpu': '1' } });
    const { drafts } = judge(staticPodDrift, state);
    expect(drafts).toMatchObject([
      {
        severity: 'warning',
        evidence: [
          'cp\t--bind-address=0.0.0.0\twill become 127.0.0.1',
          'cp\tenv GOGC\twill be lost',
          'cp\trequests.cpu 1\twill become 100m',
        ],
      },
    ]);
  });

  test('a patch explains what it names, and no more', () => {
    const state = encrypted();
    state.hosts.cp!.patches = { 'kube-apiserver': ['--encryption-provider-config', 'volumes'] };
    expect(judge(staticPodDrift, state).said).toEqual([]);
    state.hosts.cp!.patches = { 'kube-apiserver': ['resources'], etcd: ['--encryption-provider-config', 'volumes'] };
    expect(judge(staticPodDrift, state).first.severity).toBe('blocker');
  });

  test('a control plane that has arrived is not written again', () => {
    expect(judge(staticPodDrift, encrypted(), { to: '1.32.3' }).said).toEqual([]);
  });
});

describe('files', () => {
  test('a copy of a manifest blocks, and another static pod does not', () => {
    const state = cluster();
    state.hosts.cp!.manifests!.push({ file: 'kube-vip.yaml', name: 'kube-vip' }, { file: 'README' });
    expect(judge(staticPodDrift, state).said).toEqual([]);
    state.hosts.cp!.manifests!.push({ file: 'etcd copy.yaml', name: 'etcd' });
    expect(judge(staticPodDrift, state).first).toMatchObject({
      severity: 'blocker',
      fix: expect.stringContaining("mv '/etc/kubernetes/manifests/etcd copy.yaml' /etc/kubernetes/"),
    });
  });

  test('the only definition of a component is not moved away', () => {
    const state = cluster();
    Object.assign(manifestIn(state, 'etcd'), { file: 'etcd.yml', args: undefined });
    const { said, first } = judge(staticPodDrift, state);
    expect(said).toEqual(['blocker: A control-plane manifest is missing on cp']);
    expect(first.remedy).toBeUndefined();
  });

  test('a missing manifest, and a missing folder of patches', () => {
    const state = cluster();
    state.hosts.cp!.manifests!.pop();
    state.hosts.worker!.patches = 'missing';
    expect(judge(staticPodDrift, state, { settings: { kubeadm: { patches: '/p' } } }).said).toEqual([
      'blocker: A control-plane manifest is missing on cp',
      'blocker: The kubeadm patches are not on worker',
    ]);
  });
});
