import { expect, test } from 'vitest';
import { describeAddress, looksLikeKubernetes } from '../../../src/collect/packages/address.ts';
import { parseAptSources } from '../../../src/collect/packages/apt.ts';
import { answerFor } from '../../../src/collect/packages/lookup.ts';
import { parseRepoFiles } from '../../../src/collect/packages/rpm.ts';

test('a .list file gives its enabled deb entries', () => {
  const lines = [
    '# deb https://old.test/ /',
    'deb-src https://source.test/ /',
    '  deb [ arch=amd64 signed-by=/k.gpg ] https://new.test/deb/ / # ours',
    'deb https://plain.test stable main',
  ];
  expect(parseAptSources('a.list', lines)).toEqual([
    { uri: 'https://new.test/deb/', suite: '/', keyring: '/k.gpg', firstLine: 3, lastLine: 3 },
    { uri: 'https://plain.test', suite: 'stable', firstLine: 4, lastLine: 4 },
  ]);
});

test('a deb822 file gives its enabled stanzas, with folded fields and keys of their own', () => {
  const text = `Types: deb
URIs: https://off.test/
Suites: /
Enabled: no

types: deb-src deb
# URIs: https://old.test/
uris:
 https://on.test/
Suites: /
Signed-By: -----BEGIN PGP PUBLIC KEY BLOCK-----
 .
 -----END PGP PUBLIC KEY BLOCK-----`;
  expect(parseAptSources('a.sources', text.split('\n'))).toEqual([
    { uri: 'https://on.test/', suite: '/', firstLine: 6, lastLine: 13 },
  ]);
});

test('.repo files give the Kubernetes sections, the enabled ones first', () => {
  const lines = [
    ...['[pinned]', 'baseurl=https://mirror.test/core:/stable:/v1.31/rpm/', 'enabled=0'],
    ...['[cri-o]', 'baseurl=https://pkgs.k8s.io/addons:/cri-o:/stable:/v1.32/rpm/'],
    ...['[old]', 'baseurl=https://packages.cloud.google.com/yum/repos/kubernetes-el7-x86_64', 'enabled = 0'],
    ...['[kubernetes]', 'baseurl = https://mirror.test/flat/'],
  ];
  expect(
    parseRepoFiles(new Map([['a.repo', lines.join('\n')]])).map(({ id, perMinor }) => [id, perMinor?.minor]),
  ).toEqual([
    ['kubernetes', undefined],
    ['pinned', '1.31'],
  ]);
});

test.each([
  ['https://apt.kubernetes.io/ kubernetes-xenial', true],
  ['https://packages.cloud.google.com/apt/ kubernetes-xenial', true],
  ['https://packages.cloud.google.com/yum/repos/kubernetes-el7-$basearch', true],
  ['https://mirror.test/kubernetes/apt kubernetes-xenial', undefined],
  ['https://pkgs.kubernetes.io/core:/stable:/v1.32/deb/ /', undefined],
])('whether %s is retired', (address, retired) => {
  expect(describeAddress(address).retired).toBe(retired);
});

test.each([
  'https://packages.cloud.google.com/apt cloud-sdk',
  'https://pkgs.k8s.io/addons:/cri-o:/stable:/v1.32/deb/ /',
  'https://download.opensuse.org/repositories/devel:/kubic:/libcontainers:/stable:/cri-o:/1.28/xUbuntu_22.04/ /',
])('%s is not taken for Kubernetes', (address) => {
  expect(looksLikeKubernetes(address)).toBe(false);
});

test.each([
  'https://me:s3cret@mirror.test/core:/stable:/v1.32/deb/ /',
  'https://me:p@s3cret@mirror.test/k8s/',
  'https://mirror.test/s3cret/k8s-1.32/ /',
  'https://mirror.test/k8s/s3cret/v1.32/ /',
  'https://mirror.test/k8s/s3cret k8s-1.32',
  'https://mirror.test/k8s/?key=s3cret',
])('nothing secret is kept of %s', (address) => {
  expect(JSON.stringify(describeAddress(address))).not.toContain('s3cret');
});

test('a release is on offer when its kubeadm and kubelet both are', () => {
  const offer = (name: string, ...versions: string[]) => versions.map((version) => ({ name, version }));
  const offers = [
    ...offer('kubeadm', '1.33.10', '1.33.9', '1.33.9', '1.33.11', '1.32.1'),
    ...offer('kubelet', '1.33.10', '1.33.9', '1.32.1'),
  ];
  expect(answerFor('1.33', offers, '')).toEqual(['1.33.9', '1.33.10']);
});

test.each([
  ['E: Failed to fetch https://pkgs.k8s.io/core:/stable:/v1.40/deb/InRelease  403  Forbidden', []],
  ['Error: No matching Packages to list', []],
  ['E: Failed to fetch https://mirror.test/k8s/InRelease  403  Forbidden', { kind: 'unreachable' }],
  ['W: Failed to fetch https://pkgs.k8s.io/  Invalid response from proxy: HTTP/1.1 403', { kind: 'unreachable' }],
  ['W: Failed to fetch https://mirror.test/404/InRelease  Connection refused', { kind: 'unreachable' }],
  ['bash: line 9: dnf: command not found', { kind: 'unreachable' }],
  ['  Signing key on DE15 is not live, because: Expired on 2026-12-29', { kind: 'expired-key' }],
])('reads %s', (log, answer) => {
  expect(answerFor('1.40', [], log)).toMatchObject(answer);
});
