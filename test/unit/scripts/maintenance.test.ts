import { describe, expect, test } from 'vitest';
import { script } from '../../../src/base/script.ts';
import { CONTAINERD_KEPT, REBOOT_MARK } from '../../../src/model/marks.ts';
import { cluster, planFor } from '../plan/clusters.ts';
import { ScratchNode } from './node.ts';
import { prove, runCleanly } from './proof.ts';
import { ON_LINUX, program, ScratchRoot } from './scratch-root.ts';

const CONFIG = '/etc/containerd/config.toml';
const BOOT_ID = 'proc/sys/kernel/random/boot_id';
const configWith = (shim: string) => `version = 2\n  runtime_type = "io.containerd.${shim}"\n  SystemdCgroup = true\n`;

const nodeWith = (files = {}) =>
  new ScratchRoot({
    'usr/bin/containerd': program('containerd', '1.6.20'),
    'usr/bin/ctr': program('ctr', '1.6.20'),
    'state/packages/containerd': '1.6.20\n',
    'state/holds/containerd': '',
    ...{ 'state/registry/': '', 'etc/containerd/': '', 'boot/': '', 'var/lib/kubeadm-upgrade/': '' },
    [BOOT_ID]: 'first\n',
    ...files,
  });

function stepsFor(tool: string, extras: object) {
  const snapshot = cluster({ worker: '1.32.3' });
  snapshot.resources.nodes![0].status!.nodeInfo!.containerRuntimeVersion = 'containerd://1.6.20';
  const install = { program: '/usr/bin/containerd', config: CONFIG, package: 'containerd', installed: '1.6.20-1.1' };
  const maintenance = { tool, problems: [], containerd: { ...install, offers: ['2.1.5-1.1'] } };
  snapshot.hosts = { worker: { address: 'worker', maintenance } };
  const { steps } = planFor(snapshot, { to: '1.32.3' }, { with: extras });
  return steps.filter(
    ({ script, id }) => script?.name.startsWith('maintenance/') && !/(try|compare)-containerd$/.test(id),
  );
}

describe.runIf(ON_LINUX)('with each external command failing in turn', { timeout: 120_000 }, () => {
  test.each(['apt', 'dnf'])("containerd moves with %s, and keeps the node's configuration", (tool) => {
    const node = nodeWith({ [CONFIG]: configWith('runc.v1') });
    const [download, install] = stepsFor(tool, { containerd: '2.1' });
    prove(node, download);
    expect(node.read('state/packages/containerd')).toBe('1.6.20\n');
    prove(node, install);
    expect(node.read('state/packages/containerd')).toBe('2.1.5\n');
    expect(node.read(CONFIG)).toBe(configWith('runc.v2'));
    expect(node.read(`${CONTAINERD_KEPT}.last/config.toml`)).toBe(configWith('runc.v1'));
    if (tool === 'apt') expect(node.list('state/holds')).toEqual(['containerd']);
  });

  test('the install takes the configuration and the drop-in from the test before it', () => {
    const node = nodeWith({ [CONFIG]: 'old\n' });
    const [download, install] = stepsFor('apt', { containerd: '2.1' });
    runCleanly(node, download);
    node.write('var/lib/kubeadm-upgrade/containerd/keep/new.toml', 'new\n');
    node.write('var/lib/kubeadm-upgrade/containerd/keep/unit.conf', 'LimitNOFILE=infinity\n');
    runCleanly(node, install);
    const files = [CONFIG, `${CONTAINERD_KEPT}.last/config.toml`, install.script!.values.DROP_IN as string];
    expect(files.map(node.read)).toEqual(['new\n', 'old\n', 'LimitNOFILE=infinity\n']);
  });

  test('the install fails while a limit differs from what systemd showed before it', () => {
    const node = nodeWith({ [`${CONTAINERD_KEPT}/unit-values`]: 'LimitNOFILE=infinity\n' });
    const [download, install] = stepsFor('apt', { containerd: '2.1' });
    runCleanly(node, download);
    expect(node.run(install.command)).toMatchObject({ status: 1, stderr: expect.stringContaining('have changed') });
    expect(node.run(install.action.doneWhen).status).toBe(1);
  });

  test('an install that an earlier release began ends with the configuration that it saved', () => {
    const node = nodeWith({
      [CONFIG]: 'disabled_plugins = ["cri"]\n',
      [`${CONTAINERD_KEPT}/config.toml`]: configWith('runc.v1'),
    });
    for (const step of stepsFor('apt', { containerd: '2.1' })) runCleanly(node, step);
    expect(node.read(CONFIG)).toBe(configWith('runc.v2'));
  });

  test("a node that had no configuration does not get the package's", () => {
    const node = nodeWith();
    for (const step of stepsFor('apt', { containerd: '2.1' })) runCleanly(node, step);
    expect(node.read(CONFIG)).toBeUndefined();
  });

  test.each([
    ['apt', 'var/lib/kubeadm-upgrade/updates/preferences', /^Package: kubeadm kubelet .*containerd\.io/],
    ['dnf', 'state/upgrade', /--exclude=kubelet .*--exclude=containerd\.io .* upgrade$/m],
  ])('the OS is updated with %s, with Kubernetes and the runtime held', (tool, file, holds) => {
    const node = nodeWith();
    for (const step of stepsFor(tool, { os: true })) prove(node, step);
    expect(node.read(file)).toMatch(holds);
    expect(node.read('state/upgrade')).not.toContain('download');
  });
});

test.runIf(ON_LINUX)('an upgrade keeps crictl from being removed as unused', () => {
  const node = new ScratchNode('worker');
  node.write('state/automatic/cri-tools', '');
  for (const step of node.upgradeSteps()) if (step.script!.name.startsWith('packages/')) runCleanly(node, step);
  expect(node.list('state/automatic')).toEqual([]);
});

describe.runIf(ON_LINUX)('what the kernel would lose at a reboot', () => {
  const ON = 'net.ipv4.ip_forward = 1\n';
  const LOST = 'kernel net.ipv4.ip_forward = 1 now, and 0 after a reboot\n';
  const run = (files: object, name: string) =>
    nodeWith({ 'proc/sys/net/ipv4/ip_forward': '1\n', ...files }).run(
      `${script('lib/boot-kernel')}\nstarts_at_boot() { false; }\n${name}`,
    ).stdout;

  test.each([
    [{ 'etc/sysctl.d/k8s.conf': ON }, ''],
    [{ 'usr/lib/sysctl.d/k8s.conf': '-net/ipv4/conf/all/forwarding=1' }, ''],
    [{}, LOST],
    [{ 'etc/sysctl.conf': ON }, LOST],
    [{ 'etc/sysctl.d/10-k8s.conf': ON, 'etc/sysctl.d/99-cis.conf': 'net.ipv4.ip_forward=0' }, LOST],
    [
      { 'etc/sysctl.d/k8s.conf': ON, 'etc/sysctl.conf': 'vm.max_map_count = 9', 'proc/sys/vm/max_map_count': '9\n' },
      expect.stringContaining('vm.max_map_count = 9 is only in'),
    ],
  ])('with %j', (files, said) => expect(run(files, 'print_lost_sysctls')).toEqual(said));

  test.each([
    ['', 'systemd.unified_cgroup_hierarchy=0', true],
    ['systemd.unified_cgroup_hierarchy=0', 'quiet', true],
    ['systemd.unified_cgroup_hierarchy=1', 'systemd.unified_cgroup_hierarchy=1', false],
    ['', 'quiet', false],
  ])('booted with "%s", and "%s" in GRUB', (now, next, changes) => {
    const files = { 'proc/cmdline': now, 'etc/default/grub': '', 'boot/grub/grub.cfg': `  linux vmlinuz ${next}\n` };
    expect(run(files, 'print_cgroup_change').startsWith('cgroup')).toBe(changes);
  });
});

describe.runIf(ON_LINUX)('the reboot', () => {
  const call = (SINCE?: number) => script('maintenance/reboot', { MANAGER: 'apt', MARK: REBOOT_MARK, SINCE });

  test.each([
    ['nothing asks for it', {}, undefined, false],
    ['the OS asks', { 'run/reboot-required': '' }, undefined, true],
    ['a kernel is newer than the boot', { 'boot/vmlinuz-6.1': '' }, undefined, true],
    ['it is always wanted', {}, 1000, true],
    ['ours has happened since', { [REBOOT_MARK]: 'earlier 1001\n' }, 1000, false],
    ['ours was before that', { [REBOOT_MARK]: 'earlier 999\n' }, 1000, true],
    ['ours was ordered and never came', { [REBOOT_MARK]: 'first 1001\n' }, 1000, true],
  ])('where %s', (_, files, since, reboots) => {
    const node = nodeWith(files);
    const { status, stdout } = node.run(call(since));
    expect([status, node.read('state/unit')]).toEqual([0, reboots ? 'reboot\n' : undefined]);
    expect(stdout).toMatch(reboots ? /^Rebooting, because/ : /^No reboot is needed/);
  });

  test.each([
    ['nvidia 1 0 - Live 0x0 (POE)', '6.1.9', 1],
    ['nvidia 1 0 - Live 0x0 (POE)', '6.1.10', 0],
    ['overlay 1 0 - Live 0x0', '6.1.9', 0],
  ])('with the module "%s" built for %s, and Linux 6.1.10 installed, it ends with %i', (module, builtFor, status) => {
    const node = nodeWith({ 'proc/modules': `${module}\n`, 'boot/vmlinuz-6.1.9': '', 'boot/vmlinuz-6.1.10': '' });
    const modinfo = `modinfo() { [[ $1 != -k || $2 == ${builtFor} ]]; }`;
    const ended = node.run(`${modinfo}\n${call(1000)}`);
    expect([ended.status, node.read('state/unit')]).toEqual([status, status ? undefined : 'reboot\n']);
  });

  test('is not ordered after any command has failed', () => {
    const node = nodeWith();
    for (const { failed, status } of node.failingInTurn(call(1000)))
      expect([status === 0, node.read('state/unit')], failed).toEqual(failed ? [false, undefined] : [true, 'reboot\n']);
  });
});
