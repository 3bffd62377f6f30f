import { describe, expect, test, vi } from 'vitest';
import { isLocal, localTransport } from '../../../src/host/local.ts';
import { Passwords } from '../../../src/host/passwords.ts';
import { rootHost } from '../../../src/host/root-host.ts';
import { Router } from '../../../src/host/ssh/router.ts';
import { installed, scratch } from './support.ts';

// Routes are only worked out here: nothing connects to these addresses.
const worker = { name: 'worker', address: '127.0.0.5' };

for (const reader of installed('ssh') ? ['ssh -G', 'the library'] : ['the library']) {
  describe(`routes, read by ${reader}`, () => {
    function route(config, settings = {}, node = worker) {
      const home = scratch();
      home.write('conf.d/10-nodes', 'Host worker\n  User included\n');
      const sshConfig = home.write('config', config.replaceAll('HOME', home.folder));
      if (reader === 'the library') vi.stubEnv('PATH', home.folder);
      return new Router({ sshConfig, ...settings }).route(node);
    }

    test.each([
      ['no config', '', { hostname: '127.0.0.5', port: 22, knownAs: ['127.0.0.5', 'worker'] }],
      [
        'a HostName',
        'Host worker\nHostName 127.0.0.9\nPort 2200',
        { hostname: '127.0.0.9', knownAs: ['[127.0.0.9]:2200'] },
      ],
      ['a HostName that is the name', 'Host work*\nHostName %h', { hostname: 'worker' }],
      ['a block for the name', 'Host worker\nUser ann\nHost *\nUser all', { hostname: '127.0.0.5', user: 'ann' }],
      ['a block for the address', 'Host 127.0.0.*\nUser bob\nHost *\nUser all', { hostname: '127.0.0.5', user: 'bob' }],
      ['a HostName for the address', 'Host 127.0.0.5\nHostName 127.0.0.7', { hostname: '127.0.0.7' }],
      ['Match host', 'Match host 127.0.0.5\nPort 2022', { port: 2022 }],
      ['Include', 'Include HOME/conf.d/*\nPort 2201', { user: 'included', port: 2201 }],
      ['Include for another host', 'Host cp\nInclude HOME/conf.d/*\nHost *\nUser all', { user: 'all' }],
      ['ProxyJump none', 'Host worker\nProxyJump none\nHost *\nProxyJump gate', { jump: undefined }],
      ['ProxyCommand', 'Host worker\nProxyCommand nc %h %p', { proxyCommand: 'nc 127.0.0.5 22' }],
      [
        'blocks for both',
        'Host worker\nUser ann\nIdentityFile /a\nHost 127.0.0.*\nUser bob\nPort 2022\nIdentityFile /b-%r\nProxyJump me@[::1]:2200',
        { user: 'ann', port: 2022, identityFiles: ['/a', '/b-ann'], jump: { user: 'me', hostname: '::1', port: 2200 } },
      ],
      [
        "a jump host's own jump host",
        'Host worker\nProxyJump inner\nHost inner\nProxyJump outer',
        { jump: { name: 'inner', jump: { name: 'outer', jump: undefined } } },
      ],
    ])('%s', async (_name, config, expected) => {
      expect(await route(config)).toMatchObject(expected);
    });

    test("flags win over the config, and a node's own settings over both", async () => {
      const config = 'Host worker\nUser ann\nIdentityFile /a';
      const flags = { sshUser: 'flag', sshKey: '/flag' };
      expect(await route(config, flags)).toMatchObject({ user: 'flag', identityFiles: ['/flag', '/a'] });
      const perNode = { worker: { host: '127.0.0.8', port: 2222, user: 'own', proxyJump: 'gate' } };
      expect(await route(config, { ...flags, perNode })).toMatchObject({
        name: 'worker',
        hostname: '127.0.0.8',
        port: 2222,
        user: 'own',
        jump: { name: 'gate' },
      });
    });

    test('a jump host that leads to itself is an error', async () => {
      await expect(route('Host *\nProxyJump gate')).rejects.toThrow(/loop|leads back to itself/);
    });

    test.each(['-v', 'two words', 'a;b'])('the name "%s" never reaches ssh or a ProxyCommand', async (name) => {
      await expect(route('', {}, { name })).rejects.toThrow(/cannot be used as a host name/);
      await expect(route('', {}, { name: 'worker', address: name })).rejects.toThrow(/cannot be used as a host name/);
    });
  });
}

describe('the local node', () => {
  const machine = { hostname: 'cp.example', addresses: ['127.0.0.1', '10.0.2.15'], hasKubelet: true };
  const at = (hostname, port = 22, more = {}) => ({ hostname, port, ...more });

  test.each([
    ['an address of ours', 'node1', at('10.0.2.15'), machine, true],
    ['our name and address, with sshd on another port', 'cp', at('10.0.2.15', 2222), machine, true],
    ['our name and address, behind a jump host', 'cp', at('10.0.2.15', 22, { jump: {} }), machine, true],
    ['a forwarded port, as Vagrant has', 'cp', at('127.0.0.1', 2222), machine, false],
    ['another guest with the same InternalIP', 'worker', at('10.0.3.4'), machine, false],
    ['the same address behind a jump host', 'worker', at('10.0.2.15', 22, { jump: {} }), machine, false],
    ["a container on the node's network", 'cp', at('10.0.2.15'), { ...machine, hasKubelet: false }, false],
  ])('%s', async (_case, name, target, here, local) => {
    expect(await isLocal({ name, address: '10.0.2.15' }, target, here)).toBe(local);
  });

  test("runs scripts without the user's KUBECONFIG or passwords", async () => {
    const home = scratch();
    home.write('bin/id', '#!/bin/sh\necho 0\n', 0o755);
    vi.stubEnv('PATH', `${home.path('bin')}:${process.env.PATH}`);
    vi.stubEnv('KUBECONFIG', 'mine');
    vi.stubEnv('UPGRADE_SUDO_PASSWORD', 'secret');
    const host = rootHost(
      'cp',
      async () => localTransport('127.0.0.1'),
      new Passwords('UPGRADE_SUDO_PASSWORD', undefined),
    );
    expect(await host.run('echo "[$KUBECONFIG$UPGRADE_SUDO_PASSWORD]"; exit 3')).toEqual({
      code: 3,
      stdout: '[]\n',
      stderr: '',
    });
  });
});
