import { describe, expect, test } from 'vitest';
import { addonDrift } from '../../../preflight/hosts/edits/addon-drift.ts';
import { workaroundsFor } from '../../../src/cluster/kubeadm/release-faults.ts';
import { cluster, configMapIn, configure, judge, type Cluster } from './recorded.ts';

const dnsPod = (state: Cluster) => state.resources.deployments![0]!.spec!.template!.spec!;

describe('CoreDNS', () => {
  test('tuning is reset, but not the replica count or what a patch makes', () => {
    const state = cluster();
    state.resources.deployments![0]!.spec!.replicas = 9;
    dnsPod(state).containers![0]!.resources!.limits!.memory = '1Gi';
    dnsPod(state).nodeSelector!.pool = 'infra';
    expect(judge(addonDrift, state).drafts).toMatchObject([
      { severity: 'warning', evidence: ['resources\tlimits.memory=1Gi', 'nodeSelector\tpool=infra'] },
    ]);
    state.hosts.cp!.patches = { corednsdeployment: ['resources', 'nodeSelector'] };
    expect(judge(addonDrift, state).said).toEqual([]);
  });

  test.each([
    ['v1.12.1', '1.33.4', 'blocker'],
    ['v1.12.1', '1.33.9', 'warning'],
    ['v1.11.1-custom', '1.33.9', 'blocker'],
    ['v1.12.0@sha256:ab', '1.33.4', undefined],
  ])('tag %s into %s', (tag, to, severity) => {
    const state = cluster();
    dnsPod(state).containers![0]!.image = `registry.k8s.io/coredns/coredns:${tag}`;
    expect(judge(addonDrift, state, { to }).first?.severity).toBe(severity);
  });

  test('unknown plugins block, unless CoreDNS keeps its version or kubeadm is told to go on', () => {
    const state = cluster();
    configMapIn(state, 'coredns').data!.Corefile += `lab.test:53 {
      # file db
      template IN A {
        answer "{{ .Name }} 60 IN A 192.0.2.1"
      }
      hosts {
        192.0.2.1 a
        fd00::1 b
      }
      forward . {$UPSTREAM}
    }`;
    expect(judge(addonDrift, state).drafts).toMatchObject([
      { severity: 'blocker', evidence: ['plugin template', 'fd00::1 in plugin hosts'] },
    ]);
    expect(judge(addonDrift, state, { to: '1.32.9' }).said).toEqual([]);
    expect(
      judge(addonDrift, state, { settings: { kubeadm: { ignorePreflightErrors: ['corednsunsupportedplugins'] } } })
        .said,
    ).toEqual([]);
  });
});

describe('kube-proxy', () => {
  const isOfProxy = (said: string) => said.includes('kube-proxy was');
  const removed = () => {
    const state = cluster();
    state.resources.daemonSets = [];
    return state;
  };

  test('comes back while its ConfigMap remains, until the run can skip its phase', () => {
    expect(judge(addonDrift, removed()).said).toEqual([]);
    expect(judge(addonDrift, removed(), { to: '1.31.9' }).said.filter(isOfProxy)).toEqual([
      'warning: kube-proxy was removed, and kubeadm will bring it back',
    ]);
  });

  test('is not brought back when it is disabled, skipped or has no ConfigMap', () => {
    expect(judge(addonDrift, configure(removed(), { proxy: { disabled: true } })).said).toEqual([]);
    expect(judge(addonDrift, removed(), { settings: { kubeadm: { skipPhases: ['addon/kube-proxy'] } } }).said).toEqual(
      [],
    );
    const state = removed();
    configMapIn(state, 'kube-proxy').metadata.name = 'other';
    expect(judge(addonDrift, state).said).toEqual([]);
  });

  test('turned off by a selector, it would start everywhere', () => {
    const state = cluster();
    const proxy = state.resources.daemonSets![0]!;
    proxy.spec!.template!.spec!.nodeSelector!['non-calico'] = 'true';
    proxy.status!.desiredNumberScheduled = 0;
    expect(judge(addonDrift, state, { to: '1.31.9' }).said.filter(isOfProxy)).toEqual([
      'blocker: kube-proxy was turned off, and kubeadm will bring it back',
    ]);
    expect(workaroundsFor(state, 'cp', '1.33.4').skipPhases).toEqual(['addon/kube-proxy']);
  });
});
