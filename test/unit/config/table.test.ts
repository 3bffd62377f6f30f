import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { SETTINGS_PAGE, settingsPage } from '../../../scripts/settings-page.ts';
import { flagsOf } from '../../../src/cli/flags.ts';
import { resolveInvocation } from '../../../src/cli/invocation.ts';
import { createProgram } from '../../../src/cli/program.ts';
import { DEFAULT_SETTINGS, ROWS } from '../../../src/settings/index.ts';
import { changedSettings, describeSettings, savedSettings, savedSettingsSchema } from '../../../src/settings/stored.ts';
import { scratch } from '../host/support.ts';

const commandNamed = (name) => createProgram().commands.find((each) => each.name() === name);

function settingsOf(args, config = '') {
  const command = commandNamed('apply');
  command.parseOptions(args.split(' '));
  return resolveInvocation({ ...flagsOf(command), config: scratch().write('upgrade.yaml', config) });
}

test("the docs' table is current (npm run docs)", async () => {
  expect(readFileSync(SETTINGS_PAGE, 'utf8')).toBe(await settingsPage());
});

test.each([
  ['plan', 25],
  ['stage', 20],
  ['apply', 25],
  ['fix', 20],
])('%s --help shows at most %d options', (name, most) => {
  const shown = commandNamed(name)
    .helpInformation()
    .match(/^ {2}-\S+/gm);
  expect(shown).toContain('  --help-all');
  expect(shown.length).toBeLessThanOrEqual(most);
});

test('no two rows share a name, a flag or a key', () => {
  for (const field of ['name', 'flag', 'key']) {
    const values = ROWS.map((row) => row[field]).filter(Boolean);
    expect(values).toEqual([...new Set(values)]);
  }
});

test('a flag wins over its key, and --ignore and --skip-gate add to theirs', async () => {
  const { settings } = await settingsOf(
    '--max-parallel 2 --no-fast-restart --wait-for-jobs --ignore disk-space --skip-gate cni --patches /p --with os --with reboot',
    `{ maxParallel: 3, fastRestart: true, rehearsal: false, ignore: { cidr-overlap: later }, skipGates: [dns],
       kubeadm: { etcdUpgrade: false } }`,
  );
  expect(settings).toStrictEqual({
    ...DEFAULT_SETTINGS,
    calledFiles: new Map(),
    maxParallel: 2,
    fastRestart: false,
    rehearsal: false,
    waitForJobsSeconds: 3600,
    ignore: { 'disk-space': '', 'cidr-overlap': 'later' },
    skipGates: ['dns', 'cni'],
    kubeadm: { patches: '/p', etcdUpgrade: false },
    with: { os: true, reboot: true },
  });
  const saved = JSON.parse(JSON.stringify(savedSettings(settings)));
  expect(savedSettingsSchema().parse(saved)).toStrictEqual(saved);
  expect(savedSettingsSchema().safeParse({ ...saved, later: true }).success).toBe(false);
});

test.each([
  ['soakSeconds', 60, undefined],
  ['maxParallel', 1, '10%'],
  ['maxParallel', '10%', '25%'],
  ['force', false, true],
  ['skipGates', [], ['dns']],
  ['ignore', { a: '' }, { a: 'why', b: '' }],
  ['gates', [{ name: 'a' }, { name: 'b' }], [{ name: 'b' }]],
  ['rehearsal', undefined, false],
  ['backupCopy', '/copies', undefined],
])('%s: %j is safer than %j, and not the reverse', (name, safe, other) => {
  const { safer } = ROWS.find((row) => row.name === name);
  expect([safer(safe, other), safer(other, safe)]).toEqual([true, false]);
});

test('settings are described and compared as one would type them', () => {
  const approved = { ...DEFAULT_SETTINGS, soakSeconds: 600, drain: false, surge: false, binaries: 'https://a:b@m/k' };
  expect(describeSettings(approved).map(({ typed }) => typed)).toEqual([
    '--no-drain',
    '--soak 10m',
    '--binaries https://REDACTED@m/k',
  ]);
  const now = { ...approved, soakSeconds: 900, surge: undefined, force: true, binaries: 'https://a:c@m/k' };
  expect(changedSettings(approved, now).map(({ row, isSafer }) => [row.name, isSafer])).toEqual([
    ['soakSeconds', true],
    ['force', false],
  ]);
});

test.each([
  ['binaries', 'me:hunter2@m.test/k'],
  ['binaries', 'mirror/hunter2'],
  ['binaries', 'https://m.test/k#hunter2'],
  ['binaries', 'https://me:1234/hunter2@m.test/k'],
  ['binaries', 'https://me:a@b/hunter2@m.test/k'],
  ['calicoManifests', 'me:hunter2@m.test/k'],
  ['calicoManifests', 'https://hunter2/x@m.test/k'],
  ['flannelManifests', 'mirror/k?key=hunter2'],
  ['flannelManifests', 'hunter2@m.test/k'],
  ['flannelManifests', 'm.test/hunter2/k'],
])('%s: %s is refused, and never shown', async (name, value) => {
  const flag = `--${name.replace('M', '-m')}`;
  for (const [args, config] of [[`${flag} ${value}`], ['--yes', `${name}: "${value}"`]]) {
    const { message } = await settingsOf(args, config).catch((error) => error);
    expect(message).toContain(`${flag} is not a valid`);
    expect(message).not.toContain('hunter2');
  }
});

test.each(['https://cdn.test/calico@v{version}', 'https://me:a%2Fb@m.test:8443/k', '/work@2/k', 'release-v3.31.7/k'])(
  '%s is a valid source',
  async (value) => {
    await expect(settingsOf(`--calico-manifests ${value}`)).resolves.toBeDefined();
  },
);
