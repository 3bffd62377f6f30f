import { expect, test } from 'vitest';
import { kubeletConfigDrift } from '../../../preflight/hosts/edits/kubelet-config-drift.ts';
import { addKubeletFlag, cluster, configMapIn, configureKubelets, judge, nodeIn } from './recorded.ts';

function withLocal(settings: Record<string, string>) {
  const state = cluster();
  for (const host of Object.values(state.hosts)) Object.assign(host.kubeletConfig!, settings);
  return state;
}

test('a local setting on two nodes is one line of one warning', () => {
  expect(judge(kubeletConfigDrift, withLocal({ maxPods: '250' })).drafts).toMatchObject([
    { severity: 'warning', evidence: ['cp and worker\tmaxPods\t250\twill become (unset)'] },
  ]);
});

test('the ConfigMap of a cluster before 1.24 is found by its minor', () => {
  const state = withLocal({ maxPods: '250' });
  configMapIn(state, 'kubelet-config').metadata.name = 'kubelet-config-1.32';
  expect(judge(kubeletConfigDrift, state).first.objects).toContain('ConfigMap/kube-system/kubelet-config-1.32');
});

test('a CPU manager policy blocks', () => {
  expect(judge(kubeletConfigDrift, withLocal({ cpuManagerPolicy: 'static' })).first.severity).toBe('blocker');
});

test('a cgroup driver blocks only where the runtime cannot name its own', () => {
  const state = withLocal({ cgroupDriver: 'systemd' });
  nodeIn(state, 'worker').status!.nodeInfo!.containerRuntimeVersion = 'containerd://1.7.24';
  expect(judge(kubeletConfigDrift, state).drafts).toMatchObject([
    { severity: 'blocker', nodes: ['worker'] },
    { severity: 'warning', nodes: ['cp'] },
  ]);
});

test("kubeadm's own doings, defaults, flags, patches and skipped phases are quiet", () => {
  const quiet = { resolvConf: '/run/systemd/resolve/resolv.conf', cpuManagerPolicy: 'none' };
  expect(
    judge(kubeletConfigDrift, configureKubelets(withLocal(quiet), { newerField: {}, newerPeriod: '0s' })).said,
  ).toEqual([]);

  const state = addKubeletFlag(withLocal({ maxPods: '250' }), 'cp', '--max-pods=250');
  state.hosts.worker!.patches = { kubeletconfiguration: ['maxPods'] };
  expect(judge(kubeletConfigDrift, state).said).toEqual([]);

  const settings = { kubeadm: { skipPhases: ['kubelet-config'] } };
  expect(judge(kubeletConfigDrift, withLocal({ maxPods: '250' }), { settings }).said).toEqual([]);
});

test.each(['failCgroupV1', 'failSwapOn'])('%s: false, as the runtime check advises, is not advised against', (name) => {
  const state = cluster();
  configMapIn(state, 'kubelet-config').data!.kubelet += `${name}: false\n`;
  expect(judge(kubeletConfigDrift, state).said).toEqual([]);

  state.hosts.worker!.kubeletConfig![name] = 'true';
  expect(judge(kubeletConfigDrift, state).first.evidence).toEqual([`worker\t${name}\ttrue\twill become false`]);
});
