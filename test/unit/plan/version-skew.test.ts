import { expect, test } from 'vitest';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import type { Request } from '../../../src/plan/target.ts';
import { cluster, FRESH, FRESH_HA, planFor } from './clusters.ts';

function skew(input: Snapshot, request: Request) {
  return planFor(input, request)
    .findings.filter(({ check }) => check === 'version-skew')
    .map(({ severity, message, hop }) => [severity, message, hop].filter(Boolean).join(': '));
}

test.each([
  [FRESH, { to: '1.33.4' }],
  [FRESH, { to: '1.32' }],
  [FRESH, { to: '1.37.0' }],
  [FRESH, { to: '1.35.0', nodes: ['cp'] }],
  [
    { ...FRESH, worker: '1.30.3' },
    { to: '1.33.4', nodes: ['cp'] },
  ],
  [{ ...FRESH, worker: '1.28.3' }, { to: '1.33.4' }],
  [{ ...FRESH, worker: '1.32.9' }, { to: '1.33.4' }],
])('is quiet for %j and %j', (versions, request) => {
  expect(skew(cluster(versions), request)).toEqual([]);
});

test.each([
  [FRESH, { to: '1.32.2' }, 'blocker: 1.32.2 is older than the control plane, which runs 1.32.3'],
  [FRESH, { to: '1.31' }, 'blocker: 1.31 is older than the control plane, which runs 1.32.3'],
  [
    FRESH,
    { to: '1.33.4', nodes: ['worker'] },
    'blocker: The kubelet of worker cannot move to 1.33.4 before every API server has',
  ],
  [FRESH, { to: '1.36.0', nodes: ['cp'] }, 'blocker: 2 kubelets would be more than 3 minors behind 1.36.0: 1.36.0'],
  [FRESH, { to: '1.38.0' }, 'warning: 1.38 is newer than the versions that these checks know: 1.38.0'],
  [FRESH_HA, { to: '1.33.4', nodes: ['cp2'] }, 'info: The kubelet of cp2 waits for the other control planes'],
  [
    FRESH_HA,
    { to: '1.34.3', nodes: ['cp2'] },
    'blocker: API servers would be more than one minor apart at 1.34.3: 1.34.3',
  ],
  [
    { cp: '1.26.1/1.26.1', old: '1.25.1' },
    { to: '1.27.1', nodes: ['cp'] },
    'blocker: 1 kubelet would be more than 1 minor behind 1.27.1',
  ],
  [
    { cp: '1.21.2/1.21.2' },
    { to: '1.22.4' },
    'warning: pkgs.k8s.io has no packages for 1.22, so apply cannot make this hop',
  ],
])('for %j and %j finds %s', (versions, request, finding) => {
  expect(skew(cluster(versions), request)).toContain(finding);
});

test('a kubelet on disk ahead of the API server blocks only if the target leaves it ahead', () => {
  const withOnDisk = (kubelet: string) => ({
    ...cluster(FRESH),
    hosts: { worker: { address: '', binaries: { kubelet } } },
  });
  expect(skew(withOnDisk('1.33.1'), { to: '1.33.4' })).toEqual([
    expect.stringMatching(/^warning: 1 node has a kubelet newer/),
  ]);
  expect(skew(withOnDisk('1.34.1'), { to: '1.33.4' })).toEqual([
    expect.stringMatching(/^blocker: 1 node has a kubelet newer/),
  ]);
});
