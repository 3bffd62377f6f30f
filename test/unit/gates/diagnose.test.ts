import { expect, test } from 'vitest';
import { diagnose, type Evidence, type Part } from '../../../src/gates/diagnose/causes.ts';
import { quoteOf, errorLines } from '../../../src/gates/diagnose/evidence.ts';

const said = (part: Part, text: string) => ({ quotes: [{ part, text, source: 'log' }] });
const path = (to: string, ok: boolean) => ({ from: 'worker', to, ok });
const ranges: Evidence['ranges'] = [
  { use: 'pods', cidr: '192.168.0.0/16', source: 'IPPool default', overlaps: ['node worker'] },
  { use: 'nodes', cidr: '192.168.72.0/24', source: 'node worker', overlaps: ['IPPool default'] },
];
const apiLost = [path('the API Service 10.96.0.1', false)];
const serviceLost = [path('the DNS Service 10.96.0.10', false), path('CoreDNS 10.244.0.2 on cp', true)];
const REFUSAL = 'nodes "worker" is forbidden: User "calico-node" cannot patch resource "nodes/status" in API group ""';

test.each<[string | undefined, Partial<Evidence>]>([
  ['overlap', { ranges, paths: apiLost }],
  ['overlap', { ranges, ...said('dns', 'dial tcp 10.96.0.1:443: i/o timeout') }],
  ['rbac', { ranges, ...said('cni', REFUSAL) }],
  ['cni-not-initialised', { ranges, ...said('node', 'NetworkPluginNotReady: cni plugin not initialized') }],
  ['bgp', said('cni', 'BIRD is not ready: BGP not established with 192.0.2.11')],
  ['kube-proxy', { ranges, paths: serviceLost }],
  ['kube-proxy', { proxyDown: ['worker'] }],
  ['kube-proxy', { paths: serviceLost, ...said('ready-cni', REFUSAL) }],
  ['reboot', { rebooted: ['worker'], proxyDown: ['worker'], paths: serviceLost, ...said('cni', REFUSAL) }],
  ['node-down', { down: ['worker'], ranges, paths: apiLost, ...said('cni', 'BGP not established') }],
  ['rbac', said('ready-cni', REFUSAL)],
  [undefined, { ranges }],
  [undefined, { paths: apiLost }],
  [undefined, { paths: serviceLost, usesKubeProxy: false }],
  [undefined, said('dns', REFUSAL)],
])('case %# is put down to %s', (cause, evidence) => {
  expect(diagnose({ quotes: [], paths: [], ranges: [], usesKubeProxy: true, proxyDown: [], ...evidence }).cause).toBe(
    cause,
  );
});

test.each([
  [['a b', 'c b', 'b a', 'b c'], 'only to and from b'],
  [['a b', 'b a'], 'from a and b'],
  [['a b', 'b c', 'c a'], 'from a, b and c'],
])('with no known cause, the paths %j fail %s', (pairs, where) => {
  const paths = pairs.map((pair) => ({ from: pair[0]!, to: `pod 10.0.0.1 on ${pair[2]}`, ok: false }));
  const { summary } = diagnose({ quotes: [], paths, ranges: [], usesKubeProxy: true, proxyDown: [] });
  expect(summary).toBe(`No known cause fits. Traffic fails ${where}.`);
});

test('routine and repeated log lines are passed over', () => {
  const log = ['[ERROR] 10:01 dial: i/o timeout', '[INFO] no error', 'started', '[ERROR] 10:02 dial: i/o timeout'];
  expect(errorLines(log.join('\n'))).toEqual(['[ERROR] 10:02 dial: i/o timeout']);
});

test('a quote carries no token', () => {
  expect(quoteOf('log', 'failed with Authorization: Bearer s3cr3t-t0ken-value').text).not.toContain('s3cr3t');
});
