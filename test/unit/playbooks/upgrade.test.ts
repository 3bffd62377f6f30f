import { spawnSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { sh } from '../../../src/base/shell.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import type { Step } from '../../../src/model/stage.ts';
import { cluster, FRESH, FRESH_HA, planFor } from '../plan/clusters.ts';

const to = '1.33.4';
const namesOf = (steps: Step[]) => steps.map(({ id }) => id.replace(`${to}/`, ''));
const kubeadms = (input: Snapshot, settings = {}) =>
  planFor(input, { to }, settings)
    .steps.filter(({ id }) => id.endsWith('/kubeadm'))
    .map(({ node, script }) => `${node}: ${sh`${(script!.values.COMMAND as string[]).slice(2)}`}`);

describe('the commands', () => {
  test('are valid shell, and keep an odd node name as one word', () => {
    const { steps } = planFor(cluster({ "c'p $(id)": '1.32.3/1.32.3', cp2: '1.32.3/1.32.3', 'w; x': '1.32.3' }), {
      to: '1.34',
    });
    expect(
      spawnSync('bash', ['-n'], { input: steps.map(({ command }) => command).join('\n'), encoding: 'utf8' }).stderr,
    ).toBe('');
    expect(steps.map(({ command }) => command)).toContain("kubectl uncordon 'w; x'");
    expect(new Set(steps.map(({ id }) => id)).size).toBe(steps.length);
  });

  test("pass the user's options to kubeadm, with only the phases that each command has", () => {
    const kubeadm = { patches: '/my patches', skipPhases: ['addon/kube-proxy', 'bootstrap-token'], etcdUpgrade: false };
    expect(kubeadms(cluster(FRESH), { kubeadm }).slice(0, 2)).toEqual([
      "cp: apply v1.33.4 --yes '--patches=/my patches' --skip-phases=addon/kube-proxy,bootstrap-token --etcd-upgrade=false",
      "worker: node '--patches=/my patches' --skip-phases=addon/kube-proxy --etcd-upgrade=false",
    ]);
  });
});

test.each([
  [1, ['rehearsal']],
  [2, []],
])('a control plane of slowness %i makes its copies beside these stages: %j', (slowness, overlaps) => {
  const { stages } = planFor({ ...cluster(FRESH), hosts: { cp: { address: 'cp', slowness } } }, { to });
  expect(stages.find(({ kind }) => kind === 'copies')).toMatchObject({ overlaps, steps: [{ node: 'cp' }] });
});

describe('a cluster that is part of the way', () => {
  const MOVED = { cp: '1.33.4/1.32.3' };

  test('has no steps once it is all the way', () => {
    expect(planFor(cluster({ cp: '1.33.4/1.33.4', worker: '1.33.4' }), { to }).steps).toEqual([]);
  });

  test('does not restart components that have moved', () => {
    expect(kubeadms(cluster({ ...FRESH_HA, cp2: '1.33.4/1.32.3' }))).toEqual([
      'cp1: node',
      'cp2: node --skip-phases=control-plane',
      'cp3: node',
      'worker: node',
    ]);
  });

  test('runs apply again where it was cut short', () => {
    expect(kubeadms(cluster({ ...FRESH_HA, cp2: '1.33.4/1.32.3' }, { recorded: '1.32.3' }))[0]).toBe(
      'cp2: apply v1.33.4 --yes',
    );
    expect(kubeadms(cluster(MOVED, { proxy: '1.32.3' }))).toEqual(['cp: apply v1.33.4 --yes']);
    expect(kubeadms(cluster(MOVED, { proxy: '1.32.3', config: 'proxy: {disabled: true}' }))).toEqual([
      'cp: node --skip-phases=control-plane',
    ]);
  });

  test.each([
    ['uncordons a node whose kubelet had not arrived', '1.32.3', ['uncordon']],
    ['finishes a node whose kubelet had', '1.33.4', ['install-kubelet', 'restart-kubelet', 'node-gate', 'uncordon']],
  ])('first %s', (_, kubelet, names) => {
    const input = {
      ...cluster({ ...FRESH, cp: '1.33.4/1.33.4' }),
      hosts: { worker: { address: '', binaries: { kubelet } } },
    };
    input.resources.nodes![1]!.metadata.annotations = {
      'kubeadm-upgrade/upgrading': to,
      'kubeadm-upgrade/cordoned': 'true',
    };
    const steps = namesOf(planFor(input).steps);
    expect(steps.slice(0, names.length + 1)).toEqual([...names.map((name) => `recover/worker/${name}`), 'first-gates']);
    expect(steps.includes('worker/drain')).toBe(kubelet !== to);
  });
});

test('a node that the user cordoned stays so', () => {
  const input = cluster(FRESH);
  input.resources.nodes![1]!.spec!.unschedulable = true;
  expect(
    planFor(input, { to })
      .steps.map(({ command }) => command)
      .filter((command) => command.includes('uncordon')),
  ).toEqual(['kubectl uncordon cp', 'kubectl uncordon worker2']);
});

test('workers stage while kubeadm works, but each set of their flags is tried before anything restarts', () => {
  const host = (...kubeletArgs: string[]) => ({ address: '', kubeletArgs });
  const hosts = { cp: host('--v=2'), worker: host('--v=4'), worker2: host('--odd=1'), worker3: host('--odd=2') };
  const { stages } = planFor({ ...cluster({ ...FRESH, worker3: '1.32.3' }), hosts }, { to });
  const [first, background] = stages.filter(({ kind }) => kind === 'download');
  const trials = first!.steps.filter(({ id }) => id.includes('rehearse-kubelet'));
  expect(namesOf(trials)).toEqual(['cp/rehearse-kubelet', 'cp/rehearse-kubelet-of-worker2']);
  expect(trials[1]).toMatchObject({
    title: expect.stringContaining('worker2 and worker3'),
    command: expect.stringContaining('--odd=1'),
  });
  expect([first!.overlaps, background!.overlaps]).toEqual([
    undefined,
    ['copies', 'rehearsal', 'backup', 'control-plane'],
  ]);
  expect(namesOf(background!.steps)).toContain('worker/download');
});

test("the workers' backups run beside kubeadm, but not beside a rewrite of a control plane's own kubelet settings", () => {
  const backups = (nodes) =>
    planFor(cluster(nodes), { to })
      .stages.filter(({ kind }) => kind === 'backup')
      .map(({ name, overlaps }) => [name, overlaps]);
  expect(backups(FRESH)).toEqual([
    ['back-up-kubelets', ['backup', 'control-plane']],
    ['back-up', undefined],
  ]);
  expect(backups({ cp: '1.33.4/1.32.3', worker: '1.32.3' })).toEqual([['back-up-kubelets', undefined]]);
});

test('each hop has its own gates and backup', () => {
  const ids = planFor(cluster(FRESH), { to: '1.34.3' }).steps.map(({ id }) => id);
  expect(ids.filter((id) => /first-gates|cp\/backup/.test(id))).toEqual([
    '1.33/first-gates',
    '1.33/cp/backup',
    '1.34.3/first-gates',
    '1.34.3/cp/backup',
  ]);
});

test('hooks run where their names say, and none comes between the gates and a drain', () => {
  const hook = [{ run: 'true', on: 'local' as const, timeoutSeconds: 1 }];
  const hooks = {
    beforeRun: hook,
    afterRun: hook,
    beforeNode: hook,
    afterNode: hook,
    beforeDrain: hook,
    afterDrain: hook,
  };
  const names = namesOf(planFor(cluster({ cp: '1.33.4/1.33.4', worker: '1.32.3' }), { to }, { hooks }).steps).map(
    (name) => name.split('/').at(-1)!,
  );
  expect(names.filter((name) => /gates|drain|uncordon|^kubeadm|-1$/.test(name))).toEqual(
    'first-gates beforeRun-1 beforeNode-1 kubeadm beforeDrain-1 gates drain afterDrain-1 uncordon afterNode-1 last-gates afterRun-1'.split(
      ' ',
    ),
  );
});

test('an afterNode hook that has not passed is tried again before any other node is drained', () => {
  const hooks = { afterNode: [{ run: 'true', on: 'local' as const, timeoutSeconds: 1 }] };
  const input = cluster({ cp: '1.33.4/1.33.4', worker: '1.33.4', worker2: '1.32.3' });
  const { steps } = planFor(input, { to }, { hooks });
  expect(namesOf(steps).slice(-5, -1).join(' ')).toBe(
    'worker2/hooks-due worker2/uncordon worker2/afterNode-1 worker2/hooks-passed',
  );
  input.resources.nodes![1]!.metadata.annotations = { 'kubeadm-upgrade/hooks-due': to };
  expect(namesOf(planFor(input, { to }, { hooks }).steps).slice(0, 3)).toEqual([
    'recover/worker/afterNode-1',
    'recover/worker/hooks-passed',
    'first-gates',
  ]);
});

test('a worker that died during its upgrade is left alone, and does not hold up another', () => {
  const input = cluster({ ...FRESH, cp: '1.33.4/1.33.4' });
  input.resources.nodes![1]!.metadata.annotations = { 'kubeadm-upgrade/upgrading': to };
  input.hostFailures = { worker: { kind: 'connect', address: '192.0.2.11', message: 'No route to host' } };
  const { steps } = planFor(input, { to, nodes: ['worker2'] });
  expect(new Set(steps.flatMap(({ node }) => node ?? []))).toEqual(new Set(['worker2']));
});

describe('an unfinished upgrade', () => {
  const input = cluster({ ...FRESH, cp: '1.33.4/1.33.4' });
  const settings = { patches: '/patches', hooks: ['afterNode' as const] };
  const record = {
    formatVersion: 1,
    from: '1.32.3',
    to,
    startedAt: '',
    state: 'partial',
    moved: true,
    settings,
  } as const;
  const planWith = (kubeadm: object, change = {}) => planFor(input, { record: { ...record, ...change } }, { kubeadm });
  const flagsOf = ({ steps }: { steps: Step[] }) => steps.find(({ id }) => id.endsWith('worker/kubeadm'))!.guide;

  test('keeps its patches when a later run names none, and says so', () => {
    const plan = planWith({});
    expect(flagsOf(plan)).toEqual(['kubeadm upgrade node --patches=/patches']);
    expect(plan.notes.join('\n')).toMatch(/began with --patches=\/patches, and this run keeps[^]*afterNode hooks/);
  });

  test.each([
    ['/other', 'kubeadm upgrade node --patches=/other', 'this run has --patches=/other'],
    ['', 'kubeadm upgrade node', 'this run has no --patches'],
  ])('takes --patches=%s from a later run, and says that it differs', (patches, command, note) => {
    expect(flagsOf(planWith({ patches }))).toEqual([command]);
    expect(planWith({ patches }).notes.join()).toContain(note);
  });

  test('is not bound by a run that moved nothing', () => {
    expect(flagsOf(planWith({}, { moved: false }))).toEqual(['kubeadm upgrade node']);
  });
});

test('the plan says beforehand what a rollback could not undo', () => {
  const host = (offered: string[], criSocket?: string) => ({
    address: '',
    criSocket,
    packages: { manager: 'apt' as const, available: { '1.32': offered, '1.33': [to] } },
  });
  const hosts = {
    cp: host(['1.32.3'], 'unix:///var/run/crio/crio.sock'),
    worker: host(['1.32.9']),
    worker2: host(['1.32.3']),
  };
  expect(planFor({ ...cluster(FRESH), hosts }, { to }).notes.slice(-2)).toEqual([
    expect.stringContaining('The old packages of worker cannot be fetched'),
    expect.stringContaining('The old images of cp cannot be saved'),
  ]);
});

test.each([true, false])(
  'a snapshot of an external etcd goes to every control plane: etcdctl is %s',
  (externalEtcdctl) => {
    const input = cluster(FRESH_HA, { config: 'etcd: {external: {endpoints: [https://192.0.2.90:2379]}}' });
    input.hosts = { cp2: { address: 'cp2', externalEtcdctl } };
    const copies = namesOf(planFor(input, { to }).steps).filter((name) => name.endsWith('copy-snapshot'));
    expect(copies).toEqual(externalEtcdctl ? ['cp1/copy-snapshot', 'cp3/copy-snapshot'] : []);
  },
);
