/**
 * Each test goes on from the one before. The control plane enforces SELinux from its first power cut. Only that cut has
 * been tried, with another USE_SELINUX, so a failure may be the test's own.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { expectExit } from '../../support/expectations.ts';
import { powerOff, powerOn } from '../../support/mishaps.ts';
import type { Started } from '../../support/process.ts';
import { expectRehearsed, NEW, OLD, useVms } from './support.ts';

const { lab, onEach, deploy, start, expectApiKept, expectFinishedAt } = useVms('nftables');
const BACKUP = `/var/lib/kubeadm-upgrade/backups/${NEW}`;
const APPLY = ['apply', '--to', NEW, '--no-rehearsal'];

/**
 * Debian's policy does not let containerd mount the API server's folders, so it and the kubelet are not held to it, as on
 * Red Hat's systems. A label would not outlast a new package. SELinux takes effect at the next boot.
 */
const USE_SELINUX = `cd /etc/selinux/default/contexts/files
setfiles -F -e /var/lib/containerd -e /var/lib/kubelet -e /var/lib/dpkg file_contexts / /var
printf '(typepermissive %s)\\n' dockerd_t kubelet_t >/root/lab.cil; semodule --noreload --install /root/lab.cil
sed -i 's/$/ security=selinux/' /etc/kernel/cmdline; sync`;

const eventually = (check: () => Promise<unknown>) => expect.poll(check, { timeout: 300_000, interval: 3000 });

/** Cuts the control plane's power some seconds after the run prints a line, and brings it back with SELinux enforcing. */
async function cutPower(run: Started, line: RegExp, seconds: number): Promise<void> {
  await run.waitForLine(line);
  await sleep(seconds * 1000);
  await powerOff('cp');
  await powerOn('cp');
  expect.soft(await lab.ssh('cp', 'setenforce 1; getenforce')).toBe('Enforcing');
  expect.soft(expectExit(await run.ended, 1).stdout).toContain('the node restarted');
  await eventually(() => lab.kubectl('get', '--raw', '/readyz').catch(String)).toBe('ok');
}

test('a power cut during the backup leaves none that counts', async () => {
  await Promise.all([deploy(), lab.ssh('cp', USE_SELINUX)]);
  await cutPower(start(...APPLY), /"step-started","step":"[^"]*\/cp\/backup"/, 4);
  expect(await lab.ssh('cp', `ls ${BACKUP}/SHA256SUMS 2>/dev/null || true`)).toBe('');
});

test('a power cut during kubeadm leaves no file empty, and the backup whole', async () => {
  const run = start(...APPLY);
  await cutPower(run, /Mov\w+ new manifest to \S+kube-apiserver\.yaml/, 6);
  expect.soft(run.output()).toContain('A standby API server takes new connections');
  const folders = '/etc/kubernetes/{manifests,pki} /var/lib/kubeadm-upgrade/{backups,written-v1,fast-restart}';
  const empty = `find ${folders} -type f -empty ! -name .kubelet-keep 2>/dev/null || true`;
  expect.soft(await lab.ssh('cp', empty)).toBe('');
  expect(await lab.ssh('cp', `cd ${BACKUP}; sha256sum --check SHA256SUMS`)).toContain('etcd.db: OK');
});

test('the same command then finishes the upgrade, with nftables and SELinux', async () => {
  await expectApiKept(...APPLY);
  await expectFinishedAt(NEW);
  for (const tables of await onEach('nft list tables')) expect.soft(tables).toContain('table ip kube-proxy');
});

test('a rollback keeps the API up', async () => {
  expectRehearsed(await expectApiKept('rollback'));
  await expectFinishedAt(OLD);
  expect(await lab.ssh('cp', 'getenforce')).toBe('Enforcing');
  console.log(await lab.ssh('cp', "dmesg | grep 'avc: .*permissive=0' || true"));
});
