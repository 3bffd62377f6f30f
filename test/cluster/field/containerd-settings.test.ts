/** The test of a new containerd, with the lab's real programs. It needs no cluster: each daemon has its own namespaces. */
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { script } from '../../../src/base/script.ts';
import { cached } from '../../lab/layout.ts';
import { writeTree } from '../../lab/shell.ts';

const OLD = process.env.OLD_CONTAINERD ?? cached('rootfs/usr/bin/containerd');
const NEW = process.env.NEW_CONTAINERD ?? cached('containerd-2/containerd');
const CRI = 'plugins."io.containerd.grpc.v1.cri"';
const UNIT = 'lib/systemd/system/containerd.service';
const NEW_UNIT = '[Service]\nExecStart=/usr/bin/containerd\nLimitCORE=infinity\n';
const SYSTEMCTL = `#!/bin/sh\nif [ "$1" = show ]; then echo "FragmentPath=$ROOT/${UNIT}"; else cat "$ROOT/${UNIT}"; fi\n`;

async function tryWith(config: string | undefined, files: Record<string, string> = {}) {
  const ROOT = mkdtempSync(join(tmpdir(), 'containerd-'));
  onTestFinished(() => rmSync(ROOT, { recursive: true }));
  const [STAGE, PROGRAM, CONFIG] = ['stage', 'bin/containerd', 'config.toml'].map((name) => join(ROOT, name));
  const own = config === undefined ? {} : { 'config.toml': config };
  await writeTree(ROOT, {
    [UNIT]: NEW_UNIT,
    [`stage/${UNIT}`]: NEW_UNIT,
    'bin/systemctl': SYSTEMCTL,
    ...own,
    ...files,
  });
  mkdirSync(join(STAGE, ROOT, 'bin'), { recursive: true });
  symlinkSync(OLD, PROGRAM);
  symlinkSync(NEW, STAGE + PROGRAM);
  symlinkSync(cached('containerd-2/ctr'), join(STAGE, ROOT, 'bin/ctr'));

  const values = { STAGE, PROGRAM, CONFIG, VERSION: '2.2', DROP_IN: join(ROOT, 'drop-in.conf') };
  const host = `ip link set lo up; ip address add 192.0.2.7/32 dev lo; mount -t tmpfs none /opt`;
  const command = [
    '--net',
    '--mount',
    'bash',
    '--norc',
    '-ec',
    `${host}\n${script('maintenance/try-containerd', values)}`,
  ];
  const env = { ROOT, PATH: `${ROOT}/bin:${process.env.PATH}` };
  const { status, stdout, stderr } = spawnSync('unshare', command, { env, encoding: 'utf8' });
  const read = (path: string) => (existsSync(path) ? readFileSync(path, 'utf8') : undefined);
  expect(read(CONFIG)).toBe(config);
  const kept = join(STAGE, 'keep/new.toml');
  const inForce = spawnSync(NEW, ['--config', kept, 'config', 'dump'], { encoding: 'utf8' }).stdout;
  return { status, output: stdout + stderr, inForce, config: read(kept), dropIn: read(join(STAGE, 'keep/unit.conf')) };
}

const printed = (...args: string[]) => spawnSync(OLD, args, { encoding: 'utf8' }).stdout;
const OLD_PAUSE = /sandbox(?:_image)? = .(\S+).\n/.exec(printed('config', 'default'))![1];
const KEPT = ["sandbox = 'r.test/pause:1'", 'enable_unprivileged_ports = false', 'use_local_image_pull = true'];

test.each([
  ['no file', undefined, [`sandbox = '${OLD_PAUSE}'`, 'enable_unprivileged_ports = false']],
  ["Docker's file with CRI turned on", 'disabled_plugins = []\n', ['enable_unprivileged_icmp = false']],
  ['the default file', printed('config', 'default'), ['use_local_image_pull = true']],
  [
    'a mirror and a pause image in format 1',
    '[plugins.cri]\nsandbox_image = "r.test/pause:1"\n[plugins.cri.registry.mirrors."r.test"]\nendpoint = ["http://r.test"]',
    ["sandbox = 'r.test/pause:1'", "endpoint = ['http://r.test']"],
  ],
  [
    "systemd's cgroups in format 1",
    '[plugins.cri.containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v1"\noptions = { SystemdCgroup = true }',
    ['SystemdCgroup = true', "runtime_type = 'io.containerd.runc.v2'"],
  ],
  [
    'a section that the old version ignores',
    `[${CRI}.containerd.runtimes.runc.options]\nSystemdCgroup = true\n[plugins.cri]\nenable_selinux = false`,
    ['SystemdCgroup = false'],
  ],
  [
    'a second runtime as the only one',
    `version = 2\n[${CRI}.containerd]\ndefault_runtime_name = "gpu"\n[${CRI}.containerd.runtimes.gpu]\nruntime_type = "io.containerd.runc.v2"`,
    ["default_runtime_name = 'gpu'"],
  ],
  ['dotted keys', `version = 2\n${CRI}.sandbox_image = "r.test/pause:1"`, KEPT],
  [
    'an inline table',
    `version = 2\n[plugins]\n"io.containerd.grpc.v1.cri" = { sandbox_image = "r.test/pause:1" }`,
    KEPT,
  ],
  [
    'an old runtime in an inline table',
    `version = 2\n[${CRI}.containerd.runtimes]\nrunc = { runtime_type = "io.containerd.runc.v1" }`,
    ["runtime_type = 'io.containerd.runc.v2'"],
  ],
  ['imports beside a table header', `version = 2\nimports = ["*.d"]\n[${CRI}]\nsandbox_image = "r.test/pause:1"`, KEPT],
  ["Debian's file", readFileSync(cached('rootfs/etc/containerd/config.toml'), 'utf8'), ["['/usr/lib/cni']"]],
  ["metrics on the node's address", 'version = 2\n[metrics]\naddress = "192.0.2.7:1338"', ['192.0.2.7:1338']],
  ['streaming on the default route', `version = 2\n[${CRI}]\nstream_server_address = ""`, ["server_address = ''"]],
])('it passes and keeps the settings, with %s', async (_, config, settings) => {
  const { status, output, inForce } = await tryWith(config);
  expect([status, output]).toEqual([0, expect.stringContaining('keeps every setting, and serves CRI')]);
  for (const setting of settings) expect(inForce).toContain(setting);
});

test('the lines of a file in format 2 all stay, in their order', async () => {
  const own = `version = 2\n# Ours.\n[${CRI}] # CRI\n  max_concurrent_downloads = 9\n`;
  const { config } = await tryWith(own);
  const lines = config!.split('\n').filter((line) => !line.includes('kept by'));
  expect(lines.join('\n').slice(0, own.length)).toBe(own);
});

test.each([
  [
    'a setting that is removed',
    `version = 2\n[${CRI}]\ndisable_cgroup = true`,
    {},
    /cri\.disable_cgroup: true now, off/,
  ],
  [
    'imports in format 1',
    'imports = ["more.toml"]',
    { 'more.toml': '[plugins.cri.registry.configs."r.test".auth]\npassword = "hunter2"' },
    /r\.test\.auth\.password: set now[^]*is in format 1/,
  ],
  [
    'imports beside dotted keys',
    `version = 2\nimports = ["*.d"]\n${CRI}.sandbox_image = "r.test/pause:1"`,
    {},
    /inline table or dotted keys[^]*\[plugins\."io\.containerd\.grpc\.v1\.cri"\]/,
  ],
  [
    'a default runtime that does not exist',
    `version = 2\n[${CRI}.containerd]\ndefault_runtime_name = "absent"`,
    {},
    /no corresponding runtime configured[^]*does not serve CRI/,
  ],
  ['a limit that only the new unit sets', 'version = 2', { [UNIT]: '[Service]\n' }, /new systemd unit sets LimitCORE/],
])('it fails and names the cause, with %s', async (_, config, files, cause) => {
  const { status, output } = await tryWith(config, files);
  expect([status, output]).toEqual([1, expect.stringMatching(cause)]);
  expect(output).not.toContain('hunter2');
});

test("the drop-in has what the new unit lacks, after an earlier move's lines", async () => {
  const old = `${NEW_UNIT.replace('bin/containerd', 'bin/containerd \\\n  -l debug')}LimitNOFILE=infinity\n[Install]\nAlias=c`;
  const { dropIn } = await tryWith('version = 2', { [UNIT]: old, 'drop-in.conf': '[Service]\nNice=1\n' });
  expect(dropIn).toBe(
    '[Service]\nNice=1\n[Service]\nExecStart=\nExecStart=/usr/bin/containerd  -l debug\nLimitNOFILE=infinity\n',
  );
});
