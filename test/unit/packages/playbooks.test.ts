import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { Packages } from '../../../playbooks/packages.ts';
import { describeAddress } from '../../../src/collect/packages/address.ts';
import { UsageError } from '../../../src/base/errors.ts';
import type { PackageFacts } from '../../../src/model/package-facts.ts';
import { repositoryFor, switchExpression } from '../../../src/cluster/packages/repositories.ts';

const paths = { kubeadm: '/opt/bin/kubeadm', kubelet: '/opt/bin/kubelet', kubectl: '/opt/bin/kubectl' };
const binary: PackageFacts = { manager: 'binary', available: {}, architecture: 'arm64', paths };
const packages = (facts: PackageFacts, binaries?: string) => new Packages(facts, '1.33.4', { binaries });

test.each([
  ['an older one', '1.32.3-1.1', true],
  ['none', undefined, false],
  ['a newer one', '1.34.0-1.1', false],
  ["Google Cloud's", '1:500.0.0-0', false],
])('kubectl, where the node has %s', (_, kubectl, moves) => {
  const apt = packages({ manager: 'apt', available: {}, installed: { kubectl } });
  for (const { script } of [apt.download(), apt.install(['kubelet', 'kubectl'])])
    expect(String(script.values.PROGRAMS).includes('kubectl')).toBe(moves);
});

test.each(['https://me:sec/ret@files.test/k8s', 'https://files.test/k8s?token=secret', 'relative/folder'])(
  'refuses %s as a source of binaries, without repeating it',
  (source) => {
    expect(() => packages(binary, source)).toThrow(UsageError);
    expect(() => packages(binary, source)).not.toThrow(source);
  },
);

describe('switching the minor', () => {
  /** Facts are read once, and then serve each hop in turn. */
  function switched(addresses: string[], hops: string[], options = ''): string[] {
    const repositories = addresses.map((address) => ({ file: 'one.list', ...describeAddress(address) }));
    let text = addresses.map((address) => `${options}${address}`).join('\n');
    for (const hop of hops) {
      const program = switchExpression(repositoryFor(repositories, hop)!, repositories, hop);
      text = execFileSync('sed', ['-E', program!], { input: text, encoding: 'utf8' });
    }
    return text.split('\n');
  }

  test.each([
    'https://pkgs.k8s.io/core:/stable:/v1.32/deb/ /',
    'https://pkgs.k8s.io/core%3A/stable%3A/v1.32/deb/ /',
    'https://mirror.test/kubernetes-new/core/stable/v1.32/deb/ /',
    'https://mirror.test/repository/k8s-1.32/ /',
    'https://mirror.test/kubernetes/v1.32/rpm/',
    'https://mirror.test/kubernetes/1.32/',
    'https://mirror.test/apt k8s-1.32',
    'http://10.1.30.4/k8s-1.32/ /',
    'http://10.0.1.30/kubernetes/v1.32/ /',
  ])('%s, over two hops', (address) => {
    expect(switched([address], ['1.33.4', '1.34.3'])).toEqual([address.replace('1.32', '1.34')]);
  });

  test.each(['https://mirror.test/repository/k8s-1.32/ /', 'https://mirror.test/apt k8s-1.32'])(
    'a keyring that is named after the minor keeps its name: %s',
    (address) => {
      const options = '[signed-by=/etc/apt/keyrings/k8s-1.32.gpg] ';
      expect(switched([address], ['1.33.4'], options)).toEqual([options + address.replace('1.32', '1.33')]);
    },
  );

  test('of several entries only one moves, and none where the target has its own', () => {
    const entry = (minor: string) => `https://pkgs.k8s.io/core:/stable:/v${minor}/deb/ /`;
    expect(switched(['1.31', '1.32'].map(entry), ['1.33.4'])).toEqual(['1.31', '1.33'].map(entry));
    expect(switched(['1.33', '1.34'].map(entry), ['1.33.4'])).toEqual(['1.33', '1.34'].map(entry));
  });
});
