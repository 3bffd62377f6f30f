import { describe, expect, test } from 'vitest';
import { chooseRelease } from '../../../src/cluster/containerd.ts';
import { parseBoot, parseUpdates } from '../../../src/collect/hosts/maintenance.ts';
import { budget, pod } from '../../support/index.ts';
import { cluster, FRESH, planFor } from './clusters.ts';

const INSTALL = { program: '/usr/bin/containerd', config: '/etc/containerd/config.toml', package: 'containerd.io' };
const OFFERS = ['1.6.33-1', '1.7.27-1', '1.7.28-2~debian.12', '2.1.5-1', '2.2.0-1', '2.3.0~rc.1-1'];

function site({ installed = '1.6.20-1', versions = FRESH, ...facts } = {}) {
  const snapshot = cluster(versions);
  snapshot.hosts = {};
  for (const { metadata, status } of snapshot.resources.nodes!) {
    status!.nodeInfo!.containerRuntimeVersion = `containerd://${installed.split('-')[0]}`;
    const containerd = { ...INSTALL, installed, offers: OFFERS };
    const maintenance = {
      tool: 'apt',
      problems: [],
      containerd,
      updates: { count: 0, names: [] },
      boot: { hazards: [] },
    };
    snapshot.hosts[metadata.name] = { address: metadata.name, maintenance: { ...maintenance, ...facts } };
  }
  return snapshot;
}

const said = (plan, check: string) =>
  plan.findings.filter((each) => each.check === check).map(({ severity, message }) => `${severity}: ${message}`);

test.each([
  ['1.6.20-1', true, '1.33', '2.1.5-1'],
  ['1.6.20-1', true, '1.29', '1.7.28-2~debian.12'],
  ['1.6.20-1', true, '1.36', '2.2.0-1'],
  ['2.1.5-1', true, '1.33', undefined],
  ['2.2.0-1', true, '1.36', undefined],
  ['1.7.28-1', '1.7', '1.33', '1.7.28-2~debian.12'],
  ['1.6.20-1', '1.7.27', '1.33', '1.7.27-1'],
  ['1.6.20-1', '1.7.2', '1.33', undefined],
  ['2.1.5-1', '1.7', '1.33', undefined],
  ['1:1.6.20~ds1-1', '2.3', '1.36', undefined],
])('containerd %s, asked for %s, goes on the way to %s to %s', (installed, wanted, kubernetes, release) => {
  expect(chooseRelease({ ...INSTALL, installed, offers: OFFERS }, wanted, kubernetes)).toBe(release);
});

test('a target that needs a newer runtime blocks without --with, and is planned with it', () => {
  const old = site({ installed: '1.5.9-1', versions: { cp: '1.25.3/1.25.3', worker: '1.25.3' } });
  const blocked = planFor(old, { to: '1.27.2' });
  expect(blocked.findings.find(({ check }) => check === 'runtime')).toMatchObject({
    severity: 'blocker',
    fix: expect.stringContaining('--with containerd'),
  });
  const plan = planFor(old, { to: '1.27.2' }, { with: { containerd: true } });
  expect(said(plan, 'runtime')).toEqual([]);
  expect(plan.steps.map(({ id }) => id).filter((id) => id.endsWith('install-containerd'))).toEqual([
    '1.26/cp/install-containerd',
    '1.26/worker/install-containerd',
  ]);
});

test('without --with, neither check is listed', () => {
  const { passed, partial, skipped } = planFor(site());
  expect(JSON.stringify([passed, partial, skipped])).not.toMatch(/"(maintenance|reboot)"/);
});

test('it cannot go with --no-drain', () => {
  expect(() => planFor(site(), { to: '1.32.5' }, { with: { os: true }, drain: false })).toThrow(/--no-drain/);
});

test('a kubelet that cannot move yet keeps its maintenance for that drain', () => {
  const { steps } = planFor(site(), { to: '1.33.4', nodes: ['worker'] }, { with: { containerd: true } });
  expect(steps).toEqual([]);
});

test('a budget that blocks a drain blocks the maintenance too', () => {
  const snapshot = site();
  snapshot.resources.pods!.push(pod('shop/db', { node: 'worker', labels: { app: 'db' }, owner: 'StatefulSet/db' }));
  snapshot.resources.budgets = [budget('shop/db', { maxUnavailable: 0 })];
  const blockersWith = (extras) => said(planFor(snapshot, { to: '1.32.3' }, { with: extras }), 'pdb-blockers');
  expect(blockersWith({ os: true })).toEqual([]);
  expect(blockersWith({ reboot: 'always' })).toEqual([expect.stringMatching(/^blocker/)]);
});

test('the plan says what moves, and what a rollback leaves', () => {
  const updates = { count: 12, names: ['libc6', 'linux-image-amd64', 'openssl', 'sudo'] };
  const { notes } = planFor(site({ updates }), { to: '1.33.4' }, { with: { containerd: true, os: true } });
  expect(notes).toEqual(
    expect.arrayContaining([
      'containerd: 1.6.20 to 2.1.5 on cp, worker and worker2.',
      'OS updates: 12 packages (libc6, linux-image-amd64, openssl, …) on cp, worker and worker2.',
      "A rollback does not undo containerd's upgrade or the OS's updates.",
    ]),
  );
});

describe('findings', () => {
  const tarball = { program: '/usr/local/bin/containerd', config: INSTALL.config, offers: [] };

  test.each([
    [{}, '1.7', []],
    [{}, '2.1', ['warning: containerd on 3 nodes would skip a minor, which its project does not test']],
    [{}, '2.0', ['blocker: No package source of 3 nodes offers containerd 2.0']],
    [{ installed: '2.1.5-1' }, '2.0', []],
    [{ containerd: tarball }, true, ['blocker: No package owns the containerd of 3 nodes, so --with cannot move it']],
    [{ problems: ['E: 404'] }, '1.7', ['blocker: Not every package source of 3 nodes could be read']],
    [{ tool: undefined, containerd: undefined }, true, ['blocker: --with can drive no package tool on 3 nodes']],
  ])('with %j and containerd=%s', (facts, containerd, findings) => {
    expect(said(planFor(site(facts), { to: '1.32.3' }, { with: { containerd } }), 'maintenance')).toEqual(findings);
  });

  test('what would not survive a reboot is a warning, and swap only where the kubelet refuses it', () => {
    const snapshot = site({ boot: parseBoot('reason \nrebooted \nswap /swap.img in /etc/fstab\nservice kubelet') });
    snapshot.hosts!.cp.kubeletArgs = ['--fail-swap-on=false'];
    expect(said(planFor(snapshot, { to: '1.32.3' }, { with: { reboot: 'always' } }), 'reboot')).toEqual([
      'warning: A reboot turns swap on again on worker and worker2, and the kubelet refuses to start with it',
      'warning: A service that runs on 3 nodes does not start at boot',
    ]);
  });

  test('a run does not reboot the machine that it is on', () => {
    const snapshot = site();
    snapshot.hosts!.cp.maintenance!.boot = { hazards: [], runsHere: true };
    const findingsFor = (nodes) =>
      said(planFor(snapshot, { to: '1.32.3', nodes }, { with: { reboot: 'always' } }), 'reboot');
    expect(findingsFor([])).toEqual(['blocker: A reboot of cp would end this very run']);
    expect(findingsFor(['workers'])).toEqual([]);
  });
});

test("a source's login stays on its host", () => {
  const { problems } = parseUpdates('problem E: Failed to fetch https://ann:hunter2@mirror.example/InRelease', {
    os: true,
  });
  expect(problems).toEqual([expect.not.stringContaining('hunter2')]);
});
