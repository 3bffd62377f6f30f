import { expect, test } from 'vitest';
import { upgrade } from './support.ts';

const EXAMPLE = ['--example', 'rbac-drift'];

test('a dry run shows, offline, the very objects that the finding advises', async () => {
  const { code, stdout } = await upgrade(['fix', '--dry-run', ...EXAMPLE]);
  const { findings } = JSON.parse((await upgrade(['plan', '-o', 'json', ...EXAMPLE])).stdout);
  const advised = findings
    .find(({ check }) => check === 'cni-rbac-drift')
    .fix.match(/^ +(- )?(resources|verbs|kind):.*/gm);

  expect(code).toBe(0);
  expect(stdout).toContain('1 fix to apply.');
  expect(advised.length).toBeGreaterThan(5);
  const shown = stdout.split('\n').map((line) => line.trim());
  expect(shown).toEqual(expect.arrayContaining(advised.map((line) => line.trim())));
});

const OVERLAP = ['--dry-run', '--example', 'cidr-overlap'];

test('a blocker that has no remedy is named', async () => {
  const { stdout } = await upgrade(['fix', '--dry-run', '--example', 'node-name']);
  expect(stdout).toContain('No fix for node-identity');
  expect(stdout).toContain('No fix to apply.');
});

test('a pool moves only when named, to the range that is given', async () => {
  const [bare, named] = await Promise.all([
    upgrade(['fix', ...OVERLAP]),
    upgrade(['fix', 'cidr-overlap', '--pod-range', '10.50.0.0/16', ...OVERLAP]),
  ]);
  expect(bare.stdout).toMatch(/Only when named[^]*No fix to apply/);
  expect(named).toMatchObject({ code: 0, stdout: expect.stringMatching(/cidr: 10\.50\.0\.0\/16[^]*1 fix to apply/) });
});

test('a range that collides is refused, with the cause', async () => {
  const { code, stdout } = await upgrade(['fix', 'cidr-overlap', '--pod-range', '172.16.0.0/12', ...OVERLAP]);
  expect([code, stdout]).toEqual([3, expect.stringContaining('collides with docker0 (172.17.0.0/16)')]);
});

test.each([
  [['fix', 'cni-rbac-drfit', '--dry-run'], 'Did you mean cni-rbac-drift?'],
  [['fix', '--yes', ...EXAMPLE], 'add --dry-run'],
  [['fix', '--undo', '--dry-run', ...EXAMPLE], 'cannot be used with'],
  [['fix'], 'add --yes'],
])('%j is bad usage', async (args, cause) => {
  expect(await upgrade(args)).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
});
