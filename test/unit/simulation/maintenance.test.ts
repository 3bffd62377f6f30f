import { expect, vi } from 'vitest';
import { sleep } from './machine.ts';
import { APPLY, NEW, OLD, scenario } from './scenario.ts';

const ALL = { containerd: true, os: true, reboot: true };
const ALWAYS = { to: OLD, with: { reboot: 'always' } };
const HOURS = 3600;

const reboots = (cluster) => cluster.machines.map(({ os }) => os.reboots.length);
const tasksOf = (steps: string[], node: string) =>
  steps.filter((step) => step.includes(`/${node}/`)).map((step) => step.split('/').at(-1));
const drains = (steps: string[]) => steps.filter((step) => step.endsWith('/drain'));
const isCordoned = (cluster, node: string) => cluster.api.node(node).spec.unschedulable === true;

async function expectMaintained(cluster, version: string) {
  const state = { containerd: '2.1.5-1.1', isHalfWay: false, updates: [], reboots: [expect.any(Number)] };
  for (const { os, name } of cluster.machines) expect(os, name).toMatchObject(state);
  await cluster.expectAtRest(version);
}

scenario('the runtime, the OS and the reboot share the drain of an upgrade', { with: ALL }, async (cluster, run) => {
  const { code, steps } = await run(APPLY);
  expect([code, drains(steps).length]).toEqual([0, 3]);
  const tasks = tasksOf(steps, 'worker');
  expect(tasks.indexOf('try-containerd')).toBeLessThan(tasks.indexOf('drain'));
  expect(tasks.slice(tasks.indexOf('drain'))).toEqual([
    ...[
      'drain',
      'drained',
      'update-os',
      'compare-containerd',
      'install-containerd',
      'install-kubelet',
      'restart-kubelet',
    ],
    ...['reboot', 'node-gate', 'uncordon'],
  ]);
  expect(tasksOf(steps, 'cp').join(' ')).toContain('restart-kubelet restart-gate reboot-gate reboot node-gate');
  await expectMaintained(cluster, NEW);
});

scenario(
  'over two minors, each node is rebooted once',
  { to: '1.34.3', with: { ...ALL, reboot: 'always' } },
  async (cluster, run) => {
    const { code, steps } = await run(APPLY);
    expect([code, drains(steps)]).toEqual([
      0,
      [`${NEW}/cp/drain`, '1.34.3/cp/drain', '1.34.3/worker/drain', '1.34.3/worker2/drain'],
    ]);
    await expectMaintained(cluster, '1.34.3');
  },
);

scenario('at the target, it is a rolling maintenance', { to: OLD, planes: 3, with: ALL }, async (cluster, run) => {
  const { code, message, steps } = await run(APPLY);
  expect([code, message]).toEqual([0, 'Maintained cp, cp2, cp3, worker and worker2.']);
  expect(steps.join()).not.toMatch(/kube|backup|rehearsal/);
  await expectMaintained(cluster, OLD);
  expect(await run(APPLY)).toMatchObject({ code: 0, steps: [] });
});

scenario(
  'only a node that needs something is drained',
  { to: OLD, with: { os: true, reboot: true } },
  async (cluster, run) => {
    for (const { os } of cluster.machines) os.updates = [];
    cluster.machine('worker').os.updates = ['openssl'];
    cluster.machine('worker2').os.asksForReboot = true;
    expect(drains((await run(APPLY)).steps)).toEqual([`${OLD}/worker/drain`, `${OLD}/worker2/drain`]);
    expect(reboots(cluster)).toEqual([0, 0, 1]);
  },
);

for (const [step, delay] of [
  ['worker/drain', 100],
  ['worker/drained', 0],
  ['worker/update-os', 5000],
  ['worker/install-containerd', 2000],
  ['worker/reboot', 1000],
  ['worker/node-gate', 0],
  ['cp/reboot', 10_000],
] as const) {
  for (const to of [OLD, NEW]) {
    scenario(
      `killed in ${step} on the way to ${to}`,
      { to, with: { ...ALL, reboot: 'always' } },
      async (cluster, run) => {
        expect((await run(APPLY, { [step]: (running) => setTimeout(running.kill, delay) })).code).toBeNull();
        await sleep(120);
        expect(await run(APPLY)).toMatchObject({ code: 0 });
        await expectMaintained(cluster, to);
      },
    );
  }
}

scenario(
  'a power cut within the install is repaired on the drained node',
  { to: OLD, with: ALL },
  async (cluster, run) => {
    const cut = () => {
      setTimeout(() => cluster.setAlive('worker', false), 2000);
      setTimeout(() => cluster.setAlive('worker', true), 30_000);
    };
    expect((await run(APPLY, { 'worker/install-containerd': cut })).code).toBe(1);
    expect([cluster.machine('worker').os.isHalfWay, isCordoned(cluster, 'worker')]).toEqual([true, true]);
    const { steps } = await run(APPLY);
    expect([steps.includes('recover/worker/install-containerd'), drains(steps)]).toEqual([
      true,
      [`${OLD}/worker2/drain`],
    ]);
    await expectMaintained(cluster, OLD);
  },
);

scenario('a node that someone has uncordoned since is drained again', { to: OLD, with: ALL }, async (cluster, run) => {
  cluster.machine('worker').failing.set('maintenance/update-os', 'dpkg: error');
  expect((await run(APPLY)).code).toBe(1);
  cluster.machine('worker').failing.clear();
  delete cluster.api.node('worker').spec.unschedulable;
  expect(drains((await run(APPLY)).steps)).toEqual([`${OLD}/worker/drain`, `${OLD}/worker2/drain`]);
  await expectMaintained(cluster, OLD);
});

scenario('a node that does not come back stops the run, cordoned', ALWAYS, async (cluster, run) => {
  cluster.machine('worker').os.comesBack = false;
  const { code, message } = await run(APPLY);
  expect([code, message]).toEqual([1, expect.stringMatching(/^worker has not come back from its reboot within 20m/)]);
  expect([isCordoned(cluster, 'worker'), reboots(cluster)]).toEqual([true, [1, 1, 0]]);

  // The run is unfinished, so even a day later the same command is a rerun.
  vi.setSystemTime(Date.now() + 24 * HOURS * 1000);
  await cluster.setAlive('worker', true);
  expect([(await run(APPLY)).code, reboots(cluster)]).toEqual([0, [1, 1, 1]]);
  await cluster.expectAtRest(OLD);
});

scenario('reboot=always skips a node for half a day', ALWAYS, async (cluster, run) => {
  await run(APPLY);
  expect((await run(APPLY)).steps).toEqual([]);
  vi.setSystemTime(Date.now() + 13 * HOURS * 1000);
  expect([(await run(APPLY)).code, reboots(cluster)]).toEqual([0, [2, 2, 2]]);
});

scenario('a control plane is not rebooted while another is down', { ...ALWAYS, planes: 3 }, async (cluster, run) => {
  const { code } = await run(APPLY, { 'cp/drained': () => cluster.setAlive('cp3', false) });
  expect([code, reboots(cluster)]).toEqual([4, [0, 0, 0, 0, 0]]);
});

scenario('a containerd that fails its trial stops the run before any drain', { with: ALL }, async (cluster, run) => {
  cluster.machine('worker2').failing.set('maintenance/try-containerd', 'containerd 2.1.5 does not serve CRI');
  const { code, steps } = await run(APPLY);
  expect([code, steps.filter((step) => /drain|kubeadm/.test(step))]).toEqual([3, []]);
});

scenario('--until says which nodes are left', ALWAYS, async (cluster, run) => {
  const { code, message } = await run({ ...APPLY, until: new Date(Date.now() + 230_000) });
  expect([code, message]).toEqual([6, expect.stringContaining('Still to be maintained: worker and worker2.')]);
  expect([(await run(APPLY)).code, reboots(cluster)]).toEqual([0, [1, 1, 1]]);
});

scenario('one Ctrl-C ends the wait for a reboot', ALWAYS, async (cluster, run) => {
  let pressedAt;
  cluster.machine('worker').os.comesBack = false;
  const press = (running) => setTimeout(() => ((pressedAt = Date.now()), running.interrupt()), 100_000);
  const { code, notices } = await run(APPLY, { 'worker/reboot': press });
  expect([code, notices]).toEqual([130, [expect.stringContaining('worker is rebooting, and stays cordoned')]]);
  expect(Date.now() - pressedAt).toBeLessThan(10_000);
  await cluster.setAlive('worker', true);
  expect([(await run(APPLY)).code, reboots(cluster)]).toEqual([0, [1, 1, 1]]);
});

scenario('after Ctrl-C no reboot begins, and the node goes back into service', ALWAYS, async (cluster, run) => {
  const { code } = await run(APPLY, { 'cp/drained': (running) => running.interrupt() });
  expect([code, isCordoned(cluster, 'cp'), reboots(cluster)]).toEqual([130, false, [0, 0, 0]]);
  expect([(await run(APPLY)).code, reboots(cluster)]).toEqual([0, [1, 1, 1]]);
});
