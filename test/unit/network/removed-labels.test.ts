import { describe, expect, it } from 'vitest';
import { CONTROL_PLANE, MASTER } from '../../../src/cluster/kubeadm/project.ts';
import { removedLabels } from '../../../preflight/network/removed-labels.ts';
import { parseCalicoSelector } from '../../../src/cluster/cni/calico-selector.ts';
import type { Resources } from '../../../src/model/objects/catalog.ts';
import { daemonSet, deployment, node, runCheck, snapshot } from '../../support/index.ts';

const oldTaint = { key: MASTER, effect: 'NoSchedule' };
const OLD = [
  node('cp', { controlPlane: true, labels: { [MASTER]: '' }, spec: { taints: [oldTaint] } }),
  node('worker'),
];

const check = (add: Resources, version = '1.23.17', nodes = OLD) =>
  runCheck(removedLabels, snapshot({ version, add, resources: { nodes } }));
const severities = (...args: Parameters<typeof check>) => check(...args).drafts.map((draft) => draft.severity);

describe('BGPPeers', () => {
  const peers = (peerSelector: string, nodeToNodeMeshEnabled = false) => ({
    bgpPeers: [{ metadata: { name: 'reflectors' }, spec: { nodeSelector: 'all()', peerSelector } }],
    bgpConfigurations: [{ metadata: { name: 'default' }, spec: { nodeToNodeMeshEnabled } }],
  });

  it('block on the way into 1.24 when they would lose every reflector', () => {
    const [draft] = check(peers(`has(${MASTER})`)).drafts;
    expect(draft).toMatchObject({ severity: 'blocker', objects: ['BGPPeer/reflectors'] });
    expect(draft!.fix).toContain(`reflectors --type merge -p '{"spec":{"peerSelector":"has(${CONTROL_PLANE})"}}'`);
  });

  it('only warn while the mesh is on, or where a negation grows', () => {
    expect(severities(peers(`has(${MASTER})`, true))).toEqual(['warning']);
    expect(severities(peers(`!has(${MASTER})`))).toEqual(['warning']);
  });

  it('are quiet with both labels, before 1.24, and where someone put the label back', () => {
    expect(severities(peers(`has(${MASTER}) || has(${CONTROL_PLANE})`))).toEqual([]);
    expect(severities(peers(`has(${MASTER})`), '1.22.17')).toEqual([]);
    expect(severities(peers(`has(${MASTER})`), '1.28.0')).toEqual([]);
  });

  it('warn later of a selector that already matches nothing', () => {
    expect(severities(peers(`has(${MASTER})`), '1.28.0', [node('cp', { controlPlane: true })])).toEqual(['warning']);
  });

  it('that cannot be read are reported', () => {
    expect(check(peers(`has(${MASTER}`)).missing).toEqual([expect.stringContaining('BGPPeer reflectors')]);
  });
});

describe('workloads', () => {
  const everything = [{ operator: 'Exists' }];
  it.each([
    ['selects the old label', { nodeSelector: { [MASTER]: '' }, tolerations: everything }, ['blocker']],
    [
      'needs a control plane and tolerates one taint',
      { nodeSelector: { [CONTROL_PLANE]: '' }, tolerations: [oldTaint] },
      ['blocker'],
    ],
    ['tolerates one taint and fits a worker', { tolerations: [oldTaint] }, ['warning']],
    ['tolerates both taints', { tolerations: [oldTaint, { key: CONTROL_PLANE, operator: 'Exists' }] }, []],
  ])('judges a Deployment that %s', (_what, podSpec, expected) => {
    expect(severities({ deployments: [deployment('app', { podSpec })] })).toEqual(expected);
  });

  it("only warns of a DaemonSet's toleration, since its pods stay", () => {
    const podSpec = { nodeSelector: { [CONTROL_PLANE]: '' }, tolerations: [oldTaint] };
    expect(severities({ daemonSets: [daemonSet('agent', { podSpec })] })).toEqual(['warning']);
  });

  it('is quiet about a stale toleration once the taint has been renamed', () => {
    const add = { deployments: [deployment('app', { podSpec: { tolerations: [oldTaint] } })] };
    expect(runCheck(removedLabels, snapshot({ add })).drafts).toEqual([]);
  });
});

describe('Calico selectors', () => {
  const labels = { zone: 'eu-west', 'a.b/role': '', has: 'x' };
  it.each([
    ['', true],
    ['all()', true],
    ['!all()', false],
    ['has( a.b/role )', true],
    ['has(constructor)', false],
    ['has == "x"', true],
    ["zone == 'eu-west'", true],
    ["zone != 'eu-west'", false],
    ["absent != 'x'", true],
    ["absent == ''", false],
    [`zone in {'a', "eu-west"}`, true],
    ['zone in {}', false],
    ["absent not in {'a'}", true],
    ["zone starts with 'eu' && zone ends with 'west' && zone contains '-'", true],
    ['has(zone) || has(x) && has(y)', true],
    ['(has(zone) || has(x)) && has(y)', false],
    ['!has(x) && !!has(zone)', true],
    ["zone == 'a || b'", false],
  ])('%s is %s', (text, expected) => {
    expect(parseCalicoSelector(text)!(labels)).toBe(expected);
  });

  it.each([
    'zone',
    "zone = 'a'",
    'zone == a',
    "zone == 'a",
    'has(zone',
    "zone in {'a' 'b'}",
    'all() all()',
    '('.repeat(50_000),
  ])('refuses malformed text (%#)', (text) => {
    expect(parseCalicoSelector(text)).toBeUndefined();
  });
});
