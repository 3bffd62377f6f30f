import { expect, test } from 'vitest';
import { HELPER } from '../../../playbooks/fast-restart.ts';
import { script } from '../../../src/base/script.ts';
import { keepWriting } from '../support/api-clients.ts';
import { expectClusterAt, expectExit, expectHolds, expectNoTraces, planOf } from '../support/expectations.ts';
import { useLab } from '../support/lab.ts';

const lab = useLab({ planes: 1, workers: 1, version: '1.32.2', managers: { worker: 'binary' } });
const TARGET = ['--to', '1.32', '--binaries', 'https://dl.k8s.io/release'];

test('a patch upgrade, with plain binaries on the worker and without the fast restart', async () => {
  console.log(expectExit(await lab.upgrade(['apply', ...TARGET, '--yes', '--no-fast-restart']), 0).output);

  await expectClusterAt(lab, '1.32.3');
  await expectHolds(lab, ['cp']);
  await expectNoTraces(lab);
  expect((await planOf(lab, ...TARGET)).steps).toEqual([]);
});

test('a kubelet of the same minor gets a standby only if it replaces the static pods', async () => {
  const MANIFESTS = '/etc/kubernetes/manifests';
  const apiServer = () => lab.ssh('cp', 'pgrep -x kube-apiserver');
  const restart = (command: string) =>
    lab.ssh(
      'cp',
      `since=$(date +%s); WITH_STANDBY=true NODE=cp POD_LOGS=/var/log/pods bash ${HELPER} patch sh -c "${command}"
      journalctl -u kubeadm-upgrade-restart -o cat --since "@$since"; cat ${MANIFESTS}/*`,
    );
  await lab.ssh('cp', script('upgrade/install-helper', { HELPER }));
  const [before, stopWriting] = [await apiServer(), keepWriting()];
  expect(await restart('systemctl restart kubelet')).not.toMatch(/standby|has ended|# until/i);
  expect(await apiServer()).toBe(before);

  // A new label stands in for a kubelet that gives the same manifests other UIDs.
  const replaced = await restart(`sed -i 's/^  labels:/&\\n    new: uid/' ${MANIFESTS}/*; systemctl restart kubelet`);
  expect(replaced).toMatch(/A standby API server takes[^]*The old etcd has ended[^]*The old kube-apiserver has ended/);
  expect(replaced).not.toContain('# until');
  expect((await stopWriting()).failed).toEqual([]);
});
