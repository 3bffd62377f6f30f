/** Each test goes on from the one before. */
import { release } from 'node:os';
import { expect, test } from 'vitest';
import type { Plan } from '../../../../src/model/plan.ts';
import { CONTAINERD_VERSION } from '../../../lab/build/runtime.ts';
import { expectExit, nodesIn } from '../../support/expectations.ts';
import { expectRehearsed, HARDEN, NEW, useVms } from './support.ts';

const { lab, onEach, deploy, start, expectApiKept, expectFinishedAt } = useVms('ipvs');

const nodeInfos = async () => (await nodesIn(lab)).map(({ status }) => status!.nodeInfo!);

test('each has its own kernel, cgroup v2, the systemd driver, AppArmor and IPVS', async () => {
  await onEach(HARDEN);
  await deploy();
  for (const { kernelVersion } of await nodeInfos()) expect.soft(kernelVersion).not.toBe(release());
  const pod = await lab.ssh('worker', 'cd /proc/$(pgrep -nx httpd); cat cgroup attr/current');
  expect.soft(pod).toMatch(/^0::\/kubepods\.slice\/.*\.scope\ncri-containerd\.apparmor\.d \(enforce\)$/);
  for (const table of await onEach('cat /proc/net/ip_vs')) expect.soft(table).toContain('TCP  0A600001:01BB');
});

test('with /var mounted noexec the plan blocks, and its advice allows programs in our folder', async () => {
  const { findings }: Plan = JSON.parse((await lab.upgrade(['plan', '--to', NEW, '-o', 'json'])).stdout);
  console.log(findings);
  const blockers = findings.filter(({ severity }) => severity === 'blocker');
  expect.soft(blockers.map(({ message }) => message)).toEqual([expect.stringContaining('Programs cannot run from')]);
  const commands = blockers.find(({ check }) => check === 'disk-space')!.fix.match(/^ {2}.*/gm)!;
  for (const options of await onEach(`${commands.join('\n')}\nfindmnt -no OPTIONS /var/lib/kubeadm-upgrade`))
    expect(options).toMatch(/^rw(?!.*noexec)/m);
});

test('an upgrade with every default keeps the API up', async () => {
  expectRehearsed(await expectApiKept('apply', '--to', NEW));
  await expectFinishedAt(NEW);
});

test('both move to containerd 2, and reboot into a newer kernel', async () => {
  expectExit(await start('apply', '--to', 'current', '--with', 'containerd,os,reboot').ended, 0);
  for (const { kernelVersion, containerRuntimeVersion } of await nodeInfos()) {
    expect.soft(kernelVersion).toMatch(/^6\.12\./);
    expect.soft(containerRuntimeVersion).toContain(CONTAINERD_VERSION);
  }
  await expectFinishedAt(NEW);
});
