import { expect, test } from 'vitest';
import { loadConfig } from '../../../src/config/load.ts';
import { parsePodRange } from '../../../src/settings/types.ts';
import { parseExtra } from '../../../src/settings/with.ts';
import { scratch } from '../host/support.ts';

const settingsIn = async (text) => (await loadConfig(scratch().write('upgrade.yaml', text))).settings;

test.each([
  ['os', { os: true }],
  ['calico', { calico: true }],
  ['calico=v3.30', { calico: '3.30' }],
  ['containerd=2.1.4', { containerd: '2.1.4' }],
  ['reboot=always', { reboot: 'always' }],
])('--with %s', (text, extras) => {
  expect(parseExtra(text)).toStrictEqual(extras);
});

test.each([
  ['contained', /Did you mean containerd\?/],
  ['constructor', /is none of calico, .*containerd, os, reboot/],
  ['os=12', /os takes no value/],
  ['reboot=yes', /reboot=always/],
  ['calico=', /not a version/],
  ['containerd=2.1;id', /not a version/],
])('--with %s is refused', (text, message) => {
  expect(() => parseExtra(text)).toThrow(message);
});

test('the keys under "with" keep the zero of 3.30, and leave out what is false', async () => {
  expect(await settingsIn('with: { calico: 3.30, containerd: v2.0, os: false, reboot: always }')).toStrictEqual({
    with: { calico: '3.30', containerd: '2.0', reboot: 'always' },
  });
  expect(await settingsIn('with: { os: false }')).toStrictEqual({});
  await expect(settingsIn('with:\n  containerd: 2')).rejects.toThrow(/upgrade.yaml:2: .*a version/);
});

test('a mirror of manifests stays a URL', async () => {
  expect((await settingsIn('calicoManifests: https://mirror.example/calico')).calicoManifests).toBe(
    'https://mirror.example/calico',
  );
});

test('a pod range is a network, and a bare address is none', () => {
  expect(parsePodRange('10.244.1.0/16')).toBe('10.244.0.0/16');
  expect(() => parsePodRange('10.244.0.0')).toThrow(/not a range/);
});
