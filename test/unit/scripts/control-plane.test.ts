import { describe, expect, test } from 'vitest';
import { scriptFor } from '../../../src/actions/shell.ts';
import { ETCD_DATA, NEW, OLD, ScratchNode } from './node.ts';
import { prove, runCleanly } from './proof.ts';
import { ON_LINUX } from './scratch-root.ts';

describe.runIf(ON_LINUX)('with each external command failing in turn', { timeout: 300_000 }, () => {
  test('a control plane is upgraded', () => {
    const node = new ScratchNode('cp');
    for (const step of node.upgradeSteps()) prove(node, step);
    expect([node.versions(), node.list('state/holds').length]).toEqual([[NEW], 3]);
  });

  test('a control plane goes back, with no repository or registry', () => {
    const node = new ScratchNode('cp');
    for (const step of node.upgradeSteps()) runCleanly(node, step);
    node.write(ETCD_DATA, '45 900\n');
    for (const lost of ['state/registry', `state/images/kube-apiserver:v${OLD}`]) node.remove(lost);
    const steps = node.rollbackSteps();
    const unpack = steps.find(({ id }) => id.endsWith('/unpack-snapshot'))!.command;
    // Until the data is in place, a rerun unpacks it again.
    for (const step of steps)
      prove(node, step, [...(step.id.endsWith('/data-restored') ? [unpack] : []), step.command]);

    expect([node.versions(), node.list('state/holds').length]).toEqual([[OLD], 3]);
    expect(node.read(ETCD_DATA)).toBe('40 1000000500\n');
    expect(node.list('state/images')).toContain(`kube-apiserver:v${OLD}`);
    expect(Object.values(node.files())).toContain('644 45 900\n');
  });
});

test.runIf(ON_LINUX)("a rollback's mark counts for nothing once the kubelet has moved on again", () => {
  const node = new ScratchNode('cp');
  const upgrade = node.upgradeSteps();
  for (const step of upgrade) runCleanly(node, step);
  const steps = node.rollbackSteps();
  const kubelet = steps.findIndex(({ id }) => id.endsWith('/kubelet-restored'));
  const { doneWhen } = steps[kubelet].action;
  for (const step of steps.slice(0, kubelet + 1)) runCleanly(node, step);
  expect(node.run(doneWhen).status).toBe(0);

  for (const step of upgrade.filter(({ id }) => /download|install-|restart-kubelet/.test(id))) runCleanly(node, step);
  for (const { status, failed } of node.failingInTurn(doneWhen)) expect(status, failed).not.toBe(0);
  for (const { command, action } of steps) runCleanly(node, { command: scriptFor(command, action.doneWhen) });
  expect(node.versions()).toEqual([OLD]);
});
