import { expect, test } from 'vitest';
import { packages } from '../../../preflight/packages/packages.ts';
import type { PackageFacts } from '../../../src/model/package-facts.ts';
import { stockRepository } from '../../../src/cluster/packages/repositories.ts';
import { runCheck, snapshot, type ContextOverrides } from '../../support/index.ts';

const STOCK = stockRepository('apt', '1.32');
const RETIRED = { file: '/etc/apt/sources.list', url: 'https://apt.kubernetes.io/ kubernetes-xenial', retired: true };
const HEALTHY: PackageFacts = { manager: 'apt', available: { '1.33': ['1.33.3', '1.33.4'] }, repositories: [STOCK] };
const failed = (kind: 'expired-key' | 'untrusted' | 'unreachable' | 'old-signature') => ({
  available: {},
  failures: { '1.33': { kind, detail: 'what apt said' } },
});

/** Both workers get the same facts. The snapshot is from 2026-01-15. */
function check(workers: Partial<PackageFacts> | undefined, overrides?: ContextOverrides) {
  const worker = { address: '192.0.2.1', packages: workers && { ...HEALTHY, ...workers } };
  const hosts = { cp: { address: '192.0.2.2', packages: HEALTHY }, worker, worker2: worker };
  return runCheck(packages, snapshot({ hosts }), overrides);
}

test.each<[string, Partial<PackageFacts>, ContextOverrides?]>([
  ['a repository that is still at the old minor', {}],
  ['a bare minor with a release', {}, { to: '1.33' }],
  ['a key with 31 days left', { keyExpiresAt: '2026-02-15T13:00:00Z' }],
  ['a failure of a later minor', { failures: { '1.34': { kind: 'unreachable', detail: '' } } }],
  ['binaries with a source', { manager: 'binary', repositories: undefined }, { settings: { binaries: '/srv' } }],
  ['nodes that are at the target', { repositories: [RETIRED] }, { to: '1.32.3' }],
])('is quiet about %s', (_, facts, overrides) => {
  expect(check(facts, overrides)).toEqual({ drafts: [], missing: [] });
});

test.each<[RegExp, string, Partial<PackageFacts>, string]>([
  [/retired in/, 'blocker', { repositories: [RETIRED], available: {} }, 'pkgs.k8s.io/core:/stable:/v1.32/deb/ /'],
  [/still listed/, 'warning', { repositories: [RETIRED, STOCK] }, 'Turn that entry off'],
  [/^No Kubernetes repo/, 'blocker', { manager: 'dnf', repositories: [], available: {} }, '/v1.32/rpm/'],
  [/has expired/, 'blocker', { ...failed('expired-key'), keyExpiresAt: '2026-01-01T00:00:00Z' }, STOCK.keyring!],
  [/not trusted/, 'blocker', failed('untrusted'), 'Release.key'],
  [/kind of signature/, 'blocker', failed('old-signature'), 'signature.v3 = 2026-04-15'],
  [/cannot be reached/, 'blocker', failed('unreachable'), '/v1.33/deb/'],
  [/expires soon/, 'warning', { keyExpiresAt: '2026-02-13T00:00:00Z' }, '/v1.37/deb/Release.key'],
  [/key has expired/, 'warning', { manager: 'dnf', keyExpiresAt: '2026-01-01T00:00:00Z' }, 'rpm --import'],
  [/is not available/, 'blocker', { available: { '1.33': ['1.33.3'] } }, '--to 1.33 '],
  [/is not available/, 'blocker', { available: { '1.33': [] } }, 'is released'],
  [
    /is not available/,
    'blocker',
    { available: { '1.33': [] }, repositories: [{ file: 'f', url: 'u' }] },
    'names no minor',
  ],
  [/^No package owns/, 'blocker', { manager: 'binary', available: {} }, '--binaries'],
  [/cannot be upgraded/, 'blocker', { manager: 'binary', foreignOwner: 'kubernetes1.32-kubeadm' }, '--binaries'],
  [/hides/, 'blocker', { manager: 'binary', installed: { kubeadm: '1.32.3-1.1' } }, 'Delete'],
  [/kubelet in use/, 'blocker', { paths: { kubelet: '/usr/local/bin/kubelet' } }, '/usr/bin/kubelet'],
  [/cannot read/, 'blocker', { sourcesError: 'E: Malformed entry 1' }, 'apt-cache'],
])('gives one finding for both nodes: %s', (message, severity, facts, fix) => {
  const { drafts, missing } = check(facts);
  expect(missing).toEqual([]);
  expect(drafts).toMatchObject([
    {
      severity,
      message: expect.stringMatching(message),
      nodes: ['worker', 'worker2'],
      fix: expect.stringContaining(fix),
      onlyStopsNodes: true,
    },
  ]);
});

test("a mirror's key is left to its owner", () => {
  const repositories = [{ ...STOCK, url: 'https://mirror.test/core:/stable:/v1.32/deb/' }];
  const [draft] = check({ ...failed('expired-key'), repositories }).drafts;
  expect(draft!.fix).toContain("the mirror's current key");
  expect(draft!.remedy).toBeUndefined();
});

test('says which chosen nodes it could not judge', () => {
  expect(check(undefined).missing).toEqual(['the packages of worker and worker2 were not read']);
  expect(check({ available: {} }).missing).toEqual(['1.33 was not looked up from worker and worker2']);
  expect(check(undefined, { chosen: ['cp'] }).missing).toEqual([]);
  expect(runCheck(packages, snapshot({ hosts: {} })).skipped).toContain('were not read');
});
