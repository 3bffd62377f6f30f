import { expect, test } from 'vitest';
import { upgradeFlags } from '../../../src/cluster/kubeadm/options.ts';
import { cluster, planFor } from './clusters.ts';

const at = (version: string) => ({ cp: `${version}/${version}`, worker: version });

test.each([
  ['addon/coredns', at('1.30.5'), '1.31.9', ['kubeadm 1.31 cannot skip addon/coredns on a control plane']],
  ['kubelet-config', at('1.30.5'), '1.32.3', ['kubeadm 1.31 cannot skip kubelet-config on a control plane']],
  ['addon/coredns', at('1.31.9'), '1.32.3', []],
  ['kubelet-config', { cp: '1.31.9/1.31.9', worker: '1.30.5' }, '1.31.9', []],
  ['kubelet-config', { cp: '1.31.9/1.31.9', cp2: '1.30.5/1.30.5' }, '1.31.9', []],
  [
    'addon',
    { cp: '1.31.9/1.31.9', cp2: '1.30.5/1.30.5' },
    '1.31.9',
    ['kubeadm 1.31 cannot skip addon on a control plane'],
  ],
  ['addon/dns', at('1.32.3'), '1.33.4', ['kubeadm upgrade has no phase addon/dns that can be skipped']],
  ['control-plane', at('1.32.3'), '1.33.4', ['The control plane cannot be upgraded with its phase skipped']],
])('--skip-phases %s from %j to %s', (phase, versions, to, expected) => {
  const settings = { kubeadm: { skipPhases: [phase] }, ignore: { 'kubeadm-options': '' } };
  const own = planFor(cluster(versions), { to }, settings).findings.filter(({ check }) => check === 'kubeadm-options');
  expect(own).toMatchObject(expected.map((message) => ({ severity: 'blocker', message })));
});

test.each([
  ['node', '1.21.14', { patches: '/p' }, ['--experimental-patches=/p']],
  ['apply', '1.22.17', { patches: '/p' }, ['--patches=/p']],
  ['node', '1.30.5', { skipPhases: ['kubeconfig', 'addon', 'preflight'] }, ['--skip-phases=preflight']],
  ['node', '1.32.3', { skipPhases: ['upload-config/kubelet', 'addon'] }, ['--skip-phases=addon']],
  ['apply', '1.33.4', { ignorePreflightErrors: ['All', 'CreateJob'] }, ['--ignore-preflight-errors=all']],
] as const)('kubeadm upgrade %s of %s gets %j as it takes them', (command, version, options, flags) => {
  expect(upgradeFlags(command, version, structuredClone(options) as object)).toEqual(flags);
});

test('an apply that was interrupted before it recorded the version cannot skip a phase either', () => {
  const state = cluster({ cp: '1.31.9/1.30.5' }, { recorded: '1.30.5' });
  const { findings } = planFor(state, { to: '1.31.9' }, { kubeadm: { skipPhases: ['addon'] } });
  expect(findings).toContainEqual(expect.objectContaining({ check: 'kubeadm-options', severity: 'blocker' }));
});
