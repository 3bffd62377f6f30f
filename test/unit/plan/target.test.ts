import { describe, expect, test } from 'vitest';
import type { HostFacts } from '../../../src/model/host-facts.ts';
import type { RunRecord } from '../../../src/model/run-record.ts';
import { findUpgradePath, parseTarget } from '../../../src/plan/target.ts';
import { cluster, FRESH, FRESH_HA } from './clusters.ts';

function offering(versions: Record<string, string>, offers: Record<string, string[]>) {
  const host = (available: string[]) =>
    ({ address: '', packages: { manager: 'apt', available: { '1.33': available } } }) as HostFacts;
  return {
    ...cluster(versions),
    hosts: Object.fromEntries(Object.entries(offers).map(([name, available]) => [name, host(available)])),
  };
}

const record = (to: string, state: RunRecord['state']): RunRecord => ({
  formatVersion: 1,
  from: '1.32.3',
  to,
  startedAt: '',
  state,
  moved: true,
});
const HALF = { ...FRESH, cp: '1.33.4/1.33.4' };

describe('the default target', () => {
  test.each([
    ['the next minor', FRESH, undefined, '1.33'],
    ['the next minor, though kubelets lag by patches', { ...FRESH, cp: '1.32.9/1.32.3' }, undefined, '1.33'],
    ['that of an upgrade begun by hand', HALF, undefined, '1.33.4'],
    [
      'that of a patch upgrade begun on one of three control planes',
      { ...FRESH_HA, cp2: '1.32.5/1.32.3' },
      undefined,
      '1.32.5',
    ],
    ["the record's, while nodes lack it", HALF, record('1.34.3', 'stopped'), '1.34.3'],
    ['the next minor, once someone has finished the recorded run by hand', FRESH, record('1.32.3', 'partial'), '1.33'],
  ])('is %s', (_, versions, run, to) => {
    expect(findUpgradePath(cluster(versions), { record: run }).to).toBe(to);
  });
});

describe('a bare minor', () => {
  const offers = { cp: ['1.33.2', '1.33.4', '1.33.10'], worker: ['1.33.2', '1.33.10'], worker2: ['1.33.2'] };

  test('is the newest patch that every chosen node can get', () => {
    expect(findUpgradePath(offering(FRESH, offers), { to: '1.33' }).to).toBe('1.33.2');
    expect(findUpgradePath(offering(FRESH, offers), { to: '1.33', nodes: ['cp', 'worker'] }).to).toBe('1.33.10');
  });

  test('stays on the patch of an unfinished upgrade when a newer one appears', () => {
    expect(findUpgradePath(offering(HALF, { cp: ['1.33.4', '1.33.5'] }), { to: '1.33' }).to).toBe('1.33.4');
  });
});

test('hops skip no minor, and first finish the one that has begun', () => {
  expect(findUpgradePath(cluster(FRESH), { to: '1.35.1' }).hops).toEqual(['1.33', '1.34', '1.35.1']);
  expect(findUpgradePath(cluster(HALF), { to: '1.34.3' }).hops).toEqual(['1.33.4', '1.34.3']);
  expect(findUpgradePath(cluster(HALF), { to: '1.34.3', nodes: ['cp'] }).hops).toEqual(['1.34.3']);
});

test('cp means every control plane, unless a node has that name', () => {
  const chosen = (versions: Record<string, string>, name: string) => [
    ...findUpgradePath(cluster(versions), { nodes: [name] }).chosen,
  ];
  expect(chosen(FRESH_HA, 'cp')).toEqual(['cp1', 'cp2', 'cp3']);
  expect(chosen({ ...FRESH_HA, cp: '1.32.3/1.32.3' }, 'cp')).toEqual(['cp']);
  expect(chosen(FRESH, 'workers')).toEqual(['worker', 'worker2']);
  expect(() => chosen(FRESH, 'wroker')).toThrow('There is no node named "wroker"; choose from cp, worker and worker2.');
});

test.each(['', 'latest', '1', '2.0', '1.33.x', '1.33.4-1.1', '1.033', '1.33.4; reboot'])(
  '"%s" is no version',
  (text) => {
    expect(() => parseTarget(text)).toThrow(expect.objectContaining({ exitCode: 2 }));
  },
);

test.each([
  [{ staticPodImages: { 'kube-scheduler': 'registry.k8s.io/kube-scheduler:v1.33.4' } }, '1.33.4'],
  [{}, '1.32.3'],
])('a control plane that has lost its API server still shows its version', (facts, version) => {
  const hosts = { cp: { address: 'cp', binaries: { kubelet: '1.32.3' }, ...facts } };
  expect(findUpgradePath({ ...cluster({}), serverVersion: undefined, hosts }, {}).api.newest).toBe(version);
});
