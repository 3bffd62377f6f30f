/**
 * Each test goes on from the one before. The control plane enforces SELinux from its first power cut. The last test has
 * not been run, so a failure there may be its own.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { expectExit, standbysIn } from '../../support/expectations.ts';
import { powerOff, powerOn } from '../../support/mishaps.ts';
import type { Started } from '../../support/process.ts';
import { expectRehearsed, HARDEN, NEW, OLD, useVms } from './support.ts';

const { lab, onEach, deploy, start, expectApiKept, expectFinishedAt } = useVms('nftables');
// On emulated nodes, the rollback alone takes about an hour.
vi.setConfig({ testTimeout: 90 * 60_000 });
const BACKUP = `/var/lib/kubeadm-upgrade/backups/${NEW}`;
const APPLY = ['apply', '--to', NEW];

/**
 * Debian's policy does not let containerd mount the API server's folders, so it and the kubelet are not held to it, as on
 * Red Hat's systems. A label would not outlast a new package. SELinux takes effect at the next boot.
 */
const USE_SELINUX = `cd /etc/selinux/default/contexts/files
setfiles -F -e /var/lib/containerd -e /var/lib/kubelet -e /var/lib/dpkg file_contexts / /var
printf '(typepermissive %s)\\n' dockerd_t kubelet_t >/root/lab.cil; semodule --noreload --install /root/lab.cil
sed -i 's/$/ security=selinux/' /etc/kernel/cmdline; sync`;

/** As the plan advises for /var mounted noexec. */
const ALLOW_PROGRAMS = `echo '/var/lib/kubeadm-upgrade /var/lib/kubeadm-upgrade none bind,nosuid,exec,nofail 0 0' >>/etc/fstab
mount /var/lib/kubeadm-upgrade; sync`;

const checkBackup = () => lab.ssh('cp', `cd ${BACKUP}; sha256sum --check SHA256SUMS; cat SHA256SUMS`);

const eventually = (check: () => Promise<unknown>) => expect.poll(check, { timeout: 300_000, interval: 3000 });

/** Cuts the control plane's power some seconds after the run prints a line, and brings it back with SELinux enforcing. */
async function cutPower(run: Started, line: RegExp, seconds: number): Promise<void> {
  await run.waitForLine(line);
  await sleep(seconds * 1000);
  await powerOff('cp');
  await powerOn('cp');
  expect.soft(await lab.ssh('cp', 'setenforce 1; getenforce')).toBe('Enforcing');
  expect.soft(expectExit(await run.ended, 1).stdout).toContain('the node restarted');
  // The Service answers on this node only once kube-proxy is back too.
  await eventually(() => lab.ssh('cp', 'curl -ksm 10 https://10.96.0.1/readyz').catch(String)).toBe('ok');
}

async function switchToIpvs(): Promise<void> {
  const { data } = await lab.get('configmap', 'kube-proxy', '-n', 'kube-system');
  const patch = { data: { 'config.conf': data['config.conf'].replace('mode: nftables', 'mode: ipvs') } };
  await lab.kubectl('patch', 'configmap', 'kube-proxy', '-n', 'kube-system', '--patch', JSON.stringify(patch));
  await lab.kubectl('delete', 'pods', '-n', 'kube-system', '--selector=k8s-app=kube-proxy');
  await eventually(usesIpvs).toBe(true);
  await onEach('nft delete table ip kube-proxy 2>/dev/null || true');
}

const usesIpvs = async () => (await onEach('cat /proc/net/ip_vs')).every((table) => table.includes('0A600001:01BB'));

test('a power cut during kubeadm leaves no file empty, and the backup whole', async () => {
  await deploy();
  await lab.ssh('cp', USE_SELINUX);
  const run = start(...APPLY);
  await cutPower(run, /Mov\w+ new manifest to \S+kube-apiserver\.yaml/, 6);
  expectRehearsed(await run.ended);
  expect.soft(standbysIn(run.output())).toBe(1);
  const folders = '/etc/kubernetes/{manifests,pki} /var/lib/kubeadm-upgrade/{backups,written-v1,fast-restart}';
  const empty = `find ${folders} -type f -empty ! -name .kubelet-keep 2>/dev/null || true`;
  expect.soft(await lab.ssh('cp', empty)).toBe('');
  expect(await checkBackup()).toContain('etcd.db: OK');
});

test('the same command then finishes the upgrade, with nftables and SELinux', async () => {
  await expectApiKept(...APPLY);
  await expectFinishedAt(NEW);
  for (const tables of await onEach('nft list tables')) expect.soft(tables).toContain('table ip kube-proxy');
});

test('after a change to IPVS, a firewall and noexec, a rollback keeps the API up', async () => {
  await Promise.all([switchToIpvs(), onEach(`${HARDEN}\n${ALLOW_PROGRAMS}`)]);
  expectRehearsed(await expectApiKept('rollback'));
  await expectFinishedAt(OLD);
  expect([await usesIpvs(), await lab.ssh('cp', 'getenforce')]).toEqual([true, 'Enforcing']);
  console.log(await lab.ssh('cp', "dmesg | grep 'avc: .*permissive=0' || true"));
});

test('a power cut during the next backup leaves the earlier one whole', async () => {
  const before = await checkBackup();
  await cutPower(start(...APPLY, '--no-rehearsal'), /"step-started","step":"[^"]*\/cp\/backup"/, 6);
  expect.soft(await lab.ssh('cp', `ls -d ${BACKUP}*`)).toBe(`${BACKUP}\n${BACKUP}.partial`);
  expect(await checkBackup()).toBe(before);
});
