import { expect, test } from 'vitest';
import { stepsFor } from '../../lab/runbook.ts';
import { expectExit, planOf } from '../support/expectations.ts';
import { useLab } from '../support/lab.ts';

const lab = useLab({ planes: 1, workers: 2 });

const apply = async (...args: string[]) => {
  const { output } = expectExit(await lab.upgrade(['apply', '--yes', '--no-rehearsal', ...args]), 0);
  console.log(output);
  return output;
};
const stepsOn = async (node: string, ...args: string[]) =>
  (await planOf(lab, ...args)).steps.filter((step) => step.node === node).map(({ id }) => id.split('/').at(-1));

test("the dry run's download, pull and backup work as they are printed", async () => {
  const { steps } = await planOf(lab, '--to', '1.33.4');
  const typed = steps.filter(({ id }) => /\/cp\/(download|images|backup)$/.test(id)).flatMap(({ guide }) => guide);
  await lab.ssh('cp', ['cd /root', ...typed, 'test -s etcd.db', 'test -s kubernetes.tar'].join('\n'));
});

test('a worker whose kubelet was upgraded by hand gets its kubeadm, its settings and a restart', async () => {
  expect((await planOf(lab, '--to', '1.32.3')).steps).toEqual([]);
  const byHand = stepsFor('worker', '1.33.4');
  for (const step of ['install kubelet', 'restart kubelet', 'ready']) await byHand[step]!();
  const before = await lab.ssh('worker', 'pgrep -x kubelet');

  expect(await apply('--to', '1.33.4', '--node', 'cp,worker')).toContain('Still to reach 1.33.4: worker2.');
  expect(await lab.ssh('worker', 'kubeadm version -o short')).toBe('v1.33.4');
  expect(await lab.ssh('worker', 'pgrep -x kubelet')).not.toBe(before);
  expect(await stepsOn('worker')).toEqual([]);
});

test("a worker that skips 1.33 runs that minor's kubeadm while the cluster is at 1.33, and only once", async () => {
  expect(await stepsOn('worker2', '--to', '1.34.3')).toContain('kubeadm-1.33');
  const run = lab.startUpgrade(['apply', '--yes', '--no-rehearsal', '--to', '1.34.3']);
  await run.waitForLine(/✔.*settings on worker2 for 1\.33/);
  run.kill('SIGINT');
  expectExit(await run.ended, 130);
  expect(JSON.parse(await lab.kubectl('get', '--raw', '/version')).gitVersion).toBe('v1.33.4');
  expect(await stepsOn('worker2', '--to', '1.34.3')).not.toContain('kubeadm-1.33');
});
