import { join } from 'node:path';
import { expect } from 'vitest';
import { readApproval } from '../../../src/cli/approval-file.ts';
import { approvalOf } from '../../../src/plan/approval/save.ts';
import { APPLY, NEW, OLD, scenario } from './scenario.ts';

/** The plan that a run shows first, without letting it begin. */
async function approved(cluster, command = {}) {
  let plan;
  const running = cluster.start({ ...APPLY, ...command }, (event) => {
    if (event.type !== 'plan') return;
    plan = event.plan;
    running.interrupt();
  });
  await running.ended;
  return { ...APPLY, approval: approvalOf(plan, command, cluster.settings, []) };
}

const HA = { planes: 3, workers: 3, to: '1.34.3', soakSeconds: 30 };

/** Written by the release fb88ca0, for the same cluster. */
const FORMAT_1 = await readApproval(join(import.meta.dirname, '../../cli/formats/approved-plan-1-simulated.json.gz'));

for (const format of [1, 2]) {
  scenario(
    `one file in format ${format} serves a canary, a run that is killed, and the rest`,
    HA,
    async (cluster, run) => {
      const command = format === 1 ? { ...APPLY, approval: FORMAT_1 } : await approved(cluster);
      expect(await run({ ...command, to: NEW, nodes: ['cp2'] })).toMatchObject({ code: 0 });
      expect(await run(command, { 'cp3/kubeadm': ({ kill }) => kill() })).toMatchObject({ code: null });
      expect(await run({ ...command, nodes: ['cp', 'cp2', 'cp3', 'worker3'] })).toMatchObject({ code: 0 });
      expect(await run(command, { 'worker/restart-kubelet': ({ kill }) => kill() })).toMatchObject({ code: null });
      expect(await run(command)).toMatchObject({ code: 0 });
      await cluster.expectAtRest('1.34.3');
    },
  );
}

scenario('a run beyond the approval begins no step', {}, async (cluster, run) => {
  const { code, message, steps } = await run(await approved(cluster, { nodes: ['cp'] }));
  expect([code, steps]).toEqual([3, []]);
  expect(message).toContain('node worker: not in the approved plan');
  expect(cluster.machine('cp').kubelet).toBe(OLD);
});
