import { chownSync, lchownSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CHECKS } from '../../preflight/index.ts';
import { plan, readExample } from '../../src/index.ts';
import { GATES } from '../../src/model/gate.ts';
import { scratchFolder, upgrade } from './support.ts';

test('plan -o json has the fields of the contract, and the library gives the same', async () => {
  const { code, stdout } = await upgrade(['plan', '--example', 'cidr-overlap', '-o', 'json']);
  const printed = JSON.parse(stdout);
  const text = expect.any(String);

  expect(code).toBe(3);
  expect(printed).toMatchObject({
    formatVersion: 1,
    from: text,
    to: text,
    verdict: 'blocked',
    complete: expect.any(Boolean),
  });
  expect(printed.findings[0]).toMatchObject({
    check: 'cidr-overlap',
    severity: 'blocker',
    message: text,
    nodes: ['cp', 'worker'],
    fix: text,
  });
  expect(printed.findings[0].objects).toContain('Node/worker');
  expect(printed.passed).toContain('pdb-blockers');
  expect(printed.steps).toContainEqual(expect.objectContaining({ id: text, node: 'cp', title: text, command: text }));
  expect(plan(await readExample('cidr-overlap'))).toEqual(printed);
});

test('--ignore lowers the blocker and keeps it visible', async () => {
  const { code, stdout } = await upgrade([
    'plan',
    '--example',
    'cidr-overlap',
    '--ignore',
    'cidr-overlap',
    '-o',
    'json',
  ]);
  expect(code).toBe(0);
  expect(JSON.parse(stdout).findings).toContainEqual(
    expect.objectContaining({ check: 'cidr-overlap', severity: 'warning' }),
  );
});

test('a dry run walks every step of the plan, blocked or not, and needs no terminal', async () => {
  for (const [example, exit] of [
    ['healthy', 0],
    ['cidr-overlap', 3],
  ] as const) {
    const { code, stdout } = await upgrade(['apply', '--dry-run', '--example', example]);
    expect(code).toBe(exit);
    const { steps } = plan(await readExample(example));
    for (const { guide } of steps.filter(({ node }) => node !== 'worker2')) {
      for (const line of guide) expect(stdout).toContain(line);
    }
  }
});

test('--step waits for Enter between the steps of a dry run', async () => {
  const args = ['apply', '--dry-run', '--example', 'healthy'];
  const [stepped, whole] = await Promise.all([
    upgrade([...args, '--step'], { input: '\n'.repeat(100) }),
    upgrade(args),
  ]);
  expect(stepped.stdout).toBe(whole.stdout);
  expect(stepped.stderr).toContain('Press Enter');
});

test('apply -o json prints one event a line, and --report writes a page', async () => {
  const report = join(scratchFolder(), 'report.html');
  const { stdout } = await upgrade(['apply', '--dry-run', '--example', 'healthy', '-o', 'json', '--report', report]);
  expect(
    stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).type),
  ).toEqual(['plan', 'finished']);
  expect(readFileSync(report, 'utf8')).toMatch(/^<!doctype html>/i);
});

test('--report is for its owner only, and keeps each earlier report under a number', async () => {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, 'run.md'), 'why the first run stopped', { mode: 0o644 });
  const report = (name: string) => upgrade(['apply', '--dry-run', '--example', 'healthy', '--report', name], { cwd });
  expect((await report('run.md')).stderr).toContain('The earlier report is kept as run.1.md.');
  await report('run.md');
  expect((await report('new.html')).stderr).toBe('');

  const files = readdirSync(cwd).sort();
  expect(files).toEqual(['new.html', 'run.1.md', 'run.2.md', 'run.md']);
  expect(files.map((file) => statSync(join(cwd, file)).mode & 0o777)).toEqual(files.map(() => 0o600));
  expect(readFileSync(join(cwd, 'run.1.md'), 'utf8')).toBe('why the first run stopped');
  expect(readFileSync(join(cwd, 'run.md'), 'utf8')).toMatch(/^# Upgrade/);
});

test("a plan names the cluster as the snapshot does, or else as kubeadm's settings do", async () => {
  const snapshot = await readExample('healthy');
  const cluster = { context: 'admin@shop', server: 'https://192.0.2.10:6443' };
  const { stdout } = await upgrade(['plan', '--from', '-'], { input: JSON.stringify({ ...snapshot, cluster }) });
  expect(stdout).toContain(
    `Cluster admin@shop at https://192.0.2.10:6443, offline, as of ${snapshot.takenAt.slice(0, 10)}`,
  );
  expect(plan(snapshot).cluster).toEqual({
    context: 'kubernetes',
    server: 'k8scp:6443',
    time: snapshot.takenAt,
    offline: true,
  });
});

test('a snapshot on standard input plans as its example does', async () => {
  const input = JSON.stringify(await readExample('healthy'));
  const [piped, bundled] = await Promise.all([
    upgrade(['plan', '--from', '-'], { input }),
    upgrade(['plan', '--example', 'healthy']),
  ]);
  expect(piped).toMatchObject({ code: 0, stdout: bundled.stdout });
});

test('upgrade.yaml in the working folder supplies settings, and a flag wins over it', async () => {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, 'upgrade.yaml'), 'drainTimeout: 7m\nhooks:\n  beforeDrain: [{ run: ./tell-the-balancer }]\n');
  const fromFile = await upgrade(['plan', '--example', 'healthy', '--verbose'], { cwd });
  const fromFlag = await upgrade(['plan', '--example', 'healthy', '--verbose', '--drain-timeout', '90s'], { cwd });
  expect(fromFile.stdout).toContain('./tell-the-balancer');
  expect(fromFile.stdout).toContain('--timeout=7m');
  expect(fromFlag.stdout).toContain('--timeout=1m30s');
});

// Only root can give a file away.
test.runIf(process.getuid?.() === 0)("another user's upgrade.yaml is read only when it is named", async () => {
  const [cwd, linked] = [scratchFolder(), scratchFolder()];
  const run = (folder: string, flags: string[] = [], env = {}) =>
    upgrade(['plan', '--example', 'healthy', '--verbose', ...flags], { cwd: folder, env });
  writeFileSync(join(cwd, 'upgrade.yaml'), 'drainTimeout: 7m\n');
  chownSync(join(cwd, 'upgrade.yaml'), 4321, 4321);
  writeFileSync(join(linked, 'own.yaml'), 'drainTimeout: 7m\n');
  symlinkSync('own.yaml', join(linked, 'upgrade.yaml'));
  lchownSync(join(linked, 'upgrade.yaml'), 4321, 4321);

  for (const refused of await Promise.all([run(cwd), run(linked)]))
    expect(refused).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('UID 4321') });
  for (const read of await Promise.all([run(cwd, ['--config', 'upgrade.yaml']), run(cwd, [], { SUDO_UID: '4321' })]))
    expect(read.stdout).toContain('--timeout=7m');
});

test('explain lists every check, gate and example, and describes each', async () => {
  const index = JSON.parse((await upgrade(['explain', '-o', 'json'])).stdout);
  expect([index.checks.length, index.gates.length, index.examples.length]).toEqual([
    // The two rehearsals are explained as checks too.
    CHECKS.length + 2,
    GATES.length,
    6,
  ]);
  const { code, stdout } = await upgrade(['explain', 'cidr-overlap']);
  expect(code).toBe(0);
  expect(stdout).toMatch(/reconstruct/i);
});
