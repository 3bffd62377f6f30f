import { describe, expect, test } from 'vitest';
import { cluster, FRESH, planFor } from '../plan/clusters.ts';
import { ETCD_DATA, NEW, ScratchNode } from './node.ts';
import { runCleanly } from './proof.ts';
import { ON_LINUX } from './scratch-root.ts';

const guideOf = (steps, name: string): string => steps.find(({ id }) => id.endsWith(name)).guide.join('\n');

describe('the lines of a dry run', () => {
  const { steps } = planFor(cluster(FRESH), { to: NEW });
  const staged = `/var/lib/kubeadm-upgrade/staged/${NEW}`;

  test('download the packages, and unpack the kubeadm that then names the images', () => {
    expect(guideOf(steps, 'cp/download')).toMatch(
      new RegExp(`mkdir -p ${staged} .*apt-get download kubeadm='${NEW}-\\*' .*dpkg-deb -x`),
    );
    expect(guideOf(steps, 'cp/images')).toBe(
      `${staged}/usr/bin/kubeadm config images pull --kubernetes-version v${NEW}`,
    );
    expect(guideOf(steps, 'worker/images')).toMatch(/images list .* \| grep -E .*pause.* \| xargs -n1 crictl pull$/);
  });

  test.runIf(ON_LINUX)('download and pull as typed', () => {
    const node = new ScratchNode('cp');
    for (const name of ['download', 'images']) runCleanly(node, { command: guideOf(node.upgradeSteps(), name) });
    expect(node.list('state/images')).toContain(`kube-apiserver:v${NEW}`);
  });

  test("run etcdctl in etcd's pod, with its certificates", () => {
    expect(guideOf(steps, 'cp/backup')).toMatch(
      /exec etcd-cp -- etcdctl snapshot save (\S+) --endpoints=\S+ --cacert=\S+ --cert=\S+ --key=\S+ && mv \1 \./,
    );
  });

  test.runIf(ON_LINUX)('of a rollback unpack the snapshot as the script does', () => {
    const node = new ScratchNode('cp');
    for (const step of node.upgradeSteps()) runCleanly(node, step);
    const command = guideOf(node.rollbackSteps(), 'unpack-snapshot');
    expect(node.run(command).calls.at(-1)).toContain(
      '=cp=https://192.0.2.10:2380 --name=cp --initial-advertise-peer-urls=',
    );
    expect(node.read(ETCD_DATA.replace('member', 'restored/member'))).toBe('40 1000000500\n');
  });
});
