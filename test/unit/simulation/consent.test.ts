import { expect } from 'vitest';
import { budget, pod } from '../../support/index.ts';
import { APPLY, NEW, ROLLBACK, scenario } from './scenario.ts';

const add = (cluster, name: string, owner: string | undefined, spec = {}) =>
  cluster.api.objects.pods.push(pod(name, { node: 'worker2', owner, spec }));
const exists = (cluster, name: string) => cluster.api.objects.pods.some(({ metadata }) => metadata.name === name);
const EMPTY_DIR = { volumes: [{ name: 'data', emptyDir: {} }] };
const FLAGS = { deleteEmptyDirData: true, force: true, ignore: { 'pdb-blockers': '' } };
const NOT_AGREED = 'the plan that you agreed to does not list that';

for (const [what, owner, spec] of [
  ['emptyDir data', 'StatefulSet/late', EMPTY_DIR],
  ['a pod with no controller', undefined, {}],
] as const) {
  scenario(`${what} that appears after the question is not deleted`, FLAGS, async (cluster, run) => {
    add(cluster, 'known-0', 'StatefulSet/known', EMPTY_DIR);
    const first = await run(APPLY, { 'cp/kubeadm': () => add(cluster, 'late-0', owner, spec) });
    expect(first).toMatchObject({ code: 3, message: expect.stringContaining(NOT_AGREED) });
    expect(first.message).not.toContain('known-0');
    expect(exists(cluster, 'late-0')).toBe(true);

    expect(await run(APPLY)).toMatchObject({ code: 0 });
    expect([exists(cluster, 'late-0'), exists(cluster, 'known-0')]).toEqual([false, false]);
    await cluster.expectAtRest(NEW);
  });
}

scenario('--ignore does not cover a budget that appears after the question', FLAGS, async (cluster, run) => {
  const tighten = () => (cluster.api.objects.poddisruptionbudgets = [budget('web', { maxUnavailable: 0 })]);
  expect(await run(APPLY, { 'cp/kubeadm': tighten })).toMatchObject({
    code: 3,
    message: expect.stringContaining(NOT_AGREED),
  });
});

scenario('a later hop does not begin if it would delete more', { ...FLAGS, to: '1.34.3' }, async (cluster, run) => {
  const { code, message, steps } = await run(APPLY, { 'cp/uncordon': () => add(cluster, 'late', undefined) });
  expect([code, steps.filter((step) => step.startsWith('1.34'))]).toEqual([3, []]);
  expect(message).toContain('Pod/default/late is deleted');
});

scenario('a database that appears after the question is not taken down', FLAGS, async (cluster, run) => {
  function addDatabase() {
    add(cluster, 'db-0', 'StatefulSet/db', { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'db' } }] });
    const matchExpressions = [{ key: 'kubernetes.io/hostname', operator: 'In', values: ['worker2'] }];
    const spec = {
      claimRef: { namespace: 'default', name: 'db' },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } },
    };
    cluster.api.objects.persistentvolumes = [{ metadata: { name: 'db' }, spec }];
  }
  const { code, message } = await run(APPLY, { 'cp/kubeadm': addDatabase });
  expect([code, exists(cluster, 'db-0')]).toEqual([3, true]);
  expect(message).toContain('pod default/db-0 is down until its node is back');
});

scenario("a worker's rollback deletes only what its plan lists", FLAGS, async (cluster, run) => {
  await run(APPLY);
  add(cluster, 'known', undefined);
  const rollback = { ...ROLLBACK, nodes: ['worker2'] };
  const { code, message } = await run(rollback, { 'worker2/gates': () => add(cluster, 'late', undefined) });
  expect([code, exists(cluster, 'late')]).toEqual([3, true]);
  expect(message).not.toContain('known');
  expect(await run(rollback)).toMatchObject({ code: 0 });
});
