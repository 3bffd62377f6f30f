import { readFile } from 'node:fs/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { ssh } from '../../lab/access.ts';
import { CONTAINERD_VERSION, CRICTL_VERSION } from '../../lab/build/runtime.ts';
import { deployWorkload } from '../support/expectations.ts';
import { useLab } from '../support/lab.ts';
import { failNextBoot, powerOn, reboot } from '../support/mishaps.ts';

const lab = useLab({ updates: true, managers: { worker: 'dnf' } });

const BOOT_ID = '/proc/sys/kernel/random/boot_id';
const LONG_WAIT = { timeout: 180_000, interval: 1000 };

const nodeInfo = async (node: string) => (await lab.get('node', node)).status.nodeInfo;
const succeeds = async (node: string, script: string) => (await ssh(node, script, { nothrow: true })).ok;

// No test here may run on a node that could reach the machine.
beforeAll(async () => {
  for (const { name } of lab.nodes()) {
    expect(await lab.ssh(name, 'setpriv --dump')).toMatch(/^Capability bounding set: (?!.*sys_boot).*sys_admin/m);
    expect(await lab.ssh(name, 'find /proc -maxdepth 1 -name sysrq-trigger -writable')).toBe('');
    expect(await lab.ssh(name, 'systemd-detect-virt --container')).not.toBe('none');
    expect(await lab.ssh(name, `cat ${BOOT_ID}`)).not.toBe((await readFile(BOOT_ID, 'utf8')).trim());
  }
  await deployWorkload(lab, { replicas: 1, budget: 1 });
});

describe("the distribution's updates", () => {
  test('apt brings a kernel that asks for a reboot, and another default for containerd', async () => {
    expect(await succeeds('cp', 'test -e /run/reboot-required')).toBe(false);
    await lab.ssh('cp', 'apt-get dist-upgrade -y -o Dpkg::Options::=--force-confold; apt-get install -y cri-tools');
    expect(await lab.ssh('cp', 'cat /etc/containerd/config.toml.dpkg-dist')).toContain('disabled_plugins');
    expect(await lab.ssh('cp', 'cat /run/reboot-required.pkgs /usr/share/lab-notes')).toBe('linux-image-6.1.2-lab\n2');
  });

  test('dnf does the same, and needs-restarting asks for the reboot', async () => {
    await lab.ssh('worker', 'dnf needs-restarting -r');
    await lab.ssh('worker', 'dnf upgrade -y; dnf install -y cri-tools');
    expect((await ssh('worker', 'dnf needs-restarting -r', { nothrow: true })).stdout).toContain('* kernel');
    expect(await lab.ssh('worker', 'cat /etc/containerd/config.toml.rpmnew')).toContain('disabled_plugins');
  });

  test.each(['cp', 'worker'])('%s then runs containerd 2, which crictl can talk to', async (node) => {
    const runtime = async () => (await nodeInfo(node)).containerRuntimeVersion;
    await expect.poll(runtime, LONG_WAIT).toBe(`containerd://${CONTAINERD_VERSION}`);
    expect(await lab.ssh(node, 'crictl --version')).toContain(CRICTL_VERSION);
    expect(await lab.ssh(node, 'crictl ps')).toContain('kube-proxy');
  });
});

describe('a reboot', () => {
  test.each(['worker', 'cp'])('keeps the disk of %s and nothing else', async (node) => {
    const { bootID } = await nodeInfo(node);
    await lab.ssh(node, 'touch /root/mark /run/mark; ip link add mark type bridge');
    const [container] = (await lab.ssh(node, 'crictl ps --quiet')).split('\n');
    await reboot(node);

    expect(await lab.ssh(node, 'find /root /run /sys/class/net -maxdepth 1 -name mark')).toBe('/root/mark');
    expect(await lab.ssh(node, 'crictl ps --quiet')).not.toContain(container);
    const newId = await lab.ssh(node, `cat ${BOOT_ID}`);
    expect(newId).not.toBe(bootID);
    await expect.poll(async () => (await nodeInfo(node)).bootID, LONG_WAIT).toBe(newId);
    const address = (await lab.get('service', 'web')).spec.clusterIP;
    await expect.poll(() => lab.ssh(node, `curl -fsS --max-time 2 ${address}`), LONG_WAIT).toBe('ok');
  });

  test('ends the need for one', async () => {
    expect(await succeeds('cp', 'test -e /run/reboot-required')).toBe(false);
    await lab.ssh('worker', 'dnf needs-restarting -r');
  });

  test('can be made to leave a node off, until it is started', async () => {
    await failNextBoot('worker');
    await ssh('worker', 'systemctl reboot', { nothrow: true });
    await lab.kubectl('wait', '--for=condition=Ready=Unknown', 'node/worker', '--timeout=3m');
    expect(await succeeds('worker', 'true')).toBe(false);
    await powerOn('worker');
    await lab.kubectl('wait', '--for=condition=Ready', 'node/worker', '--timeout=3m');
  });
});
