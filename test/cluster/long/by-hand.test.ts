import { expect, test } from 'vitest';
import { stepsFor } from '../../lab/runbook.ts';
import { expectClusterAt, expectExit, expectNoTraces } from '../support/expectations.ts';
import { useLab } from '../support/lab.ts';

const lab = useLab({ planes: 3, workers: 0, externalEtcd: true });

test('finishes three control planes with an external etcd, of which someone upgraded one by hand', async () => {
  const byHand = stepsFor('cp', '1.33.4');
  for (const step of ['install kubeadm', 'kubeadm upgrade apply']) await byHand[step]!();
  const apiServer = await lab.ssh('cp', 'pgrep -x kube-apiserver');

  const run = lab.startUpgrade(['apply', '--yes', '--external-etcd-backed-up']);
  await run.waitForLine(/Gates, before draining cp/);
  expect(await lab.ssh('cp', 'pgrep -x kube-apiserver')).toBe(apiServer);
  console.log(expectExit(await run.ended, 0).output);

  await expectClusterAt(lab, '1.33.4');
  await expectNoTraces(lab);
});
