import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import ssh2 from 'ssh2';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createHosts } from '../../../src/host/hosts.ts';
import { listsHost } from '../../../src/host/ssh/trust.ts';
import {
  answering,
  failure,
  hostKey,
  hostsFor,
  installed,
  newKey,
  oneNode,
  scratch,
  startServer,
  userKey,
} from './support.ts';

const reaches = async (host) => expect((await host.run('echo in')).stdout).toBe('in\n');
const fails = (host, kind, pattern) => expect(host.run('true')).rejects.toMatchObject(failure(kind, pattern));
const otherKey = newKey();

async function startAgent(home, key) {
  const parsed = ssh2.utils.parseKey(key.private);
  const agent = createServer((socket) => {
    const protocol = new ssh2.AgentProtocol(false);
    protocol.on('identities', (request) => protocol.getIdentitiesReply(request, [parsed]));
    protocol.on('sign', (request, _key, data) => protocol.signReply(request, parsed.sign(data)));
    socket
      .on('error', () => {})
      .pipe(protocol)
      .pipe(socket);
  });
  await new Promise((resolve) => agent.listen(home.path('agent'), resolve));
  onTestFinished(() => void agent.close());
  vi.stubEnv('SSH_AUTH_SOCK', home.path('agent'));
}

describe('logging in', () => {
  const locked = newKey('ecdsa', { bits: 256, passphrase: 'open sesame', cipher: 'aes256-ctr', rounds: 1 });

  test('asks once for a passphrase, however many nodes use the key', async () => {
    const home = scratch();
    const server = await startServer(home, { keys: [locked] });
    const prompts = answering('typo', 'open sesame');
    const hosts = hostsFor(home, { a: server, b: server }, { key: locked, prompts });
    await Promise.all(['a', 'b'].map((name) => reaches(hosts.get({ name }))));
    expect(prompts.asked).toEqual([
      `Passphrase for ${home.path('key')}:`,
      `That was wrong. Passphrase for ${home.path('key')}:`,
    ]);
  });

  test('does not ask for the passphrase of a key that the server does not want', async () => {
    const prompts = answering();
    await fails((await oneNode({}, { key: locked, prompts })).host, 'auth', /no key was accepted/);
    expect(prompts.asked).toEqual([]);
  });

  test('without a terminal, names the key that is locked', async () => {
    await fails((await oneNode({ keys: [locked] }, { key: locked })).host, 'auth', /key needs its passphrase.*ssh-add/);
  });

  test("uses the agent's keys, and under IdentitiesOnly only those that the config names", async () => {
    const { home, host, connectAgain } = await oneNode({ keys: [otherKey] });
    await startAgent(home, otherKey);
    await reaches(host);
    await fails(connectAgain({ config: 'IdentitiesOnly yes' }), 'auth', /no key was accepted/);
    await reaches(
      connectAgain({ config: `IdentitiesOnly yes\nIdentityFile ${home.write('other.pub', otherKey.public)}` }),
    );
  });

  test.each([
    ['a password', { keys: [] }],
    ['keyboard-interactive', { keys: [], challenge: true }],
    ['a key and then a password', { both: true }],
  ])('takes %s, and tries that password for sudo', async (_name, options) => {
    const prompts = answering('typo', 'pw');
    const { host, server, connectAgain } = await oneNode(
      { ...options, password: 'pw', sudoPassword: 'pw' },
      { prompts },
    );
    await reaches(host);
    expect(prompts.asked).toHaveLength(2);
    await fails(connectAgain({}), 'auth', /set UPGRADE_SSH_PASSWORD/);
    vi.stubEnv('UPGRADE_SSH_PASSWORD', 'stale');
    await fails(connectAgain({}), 'auth', /password was refused/);
    expect(server.seen.passwords).toEqual(['typo', 'pw', 'stale']);
  });

  test('says that it cannot use a certificate', async () => {
    const { home, host } = await oneNode({ keys: [] });
    home.write('key-cert.pub', '');
    await fails(host, 'unsupported', /ssh2\) cannot use the certificate .*key-cert.pub/);
  });

  test('says when no algorithm is shared', async () => {
    await fails((await oneNode({}, { config: 'Ciphers aes128-cbc' })).host, 'unsupported', /no cipher in common/);
  });

  test('says when nothing listens', async () => {
    const { host, server } = await oneNode();
    server.stop();
    await fails(host, 'connect', /worker \(127.0.0.1 port \d+\) over SSH: it refused the connection/);
  });

  test('a key or config that does not exist is bad usage', () => {
    const absent = scratch().path('absent');
    expect(() => createHosts({ sshKey: absent, interactive: false })).toThrow(/SSH key .* does not exist/);
    expect(() => createHosts({ sshConfig: absent, interactive: false })).toThrow(/SSH config .* does not exist/);
  });
});

describe('host keys', () => {
  const strict = { config: 'StrictHostKeyChecking yes' };

  test('a new key is saved, hashed if asked, and then satisfies strict checking', async () => {
    const { home, host, connectAgain } = await oneNode({}, strict);
    await fails(host, 'host-key', /not in known_hosts \(ssh-ed25519 SHA256:/);
    home.write('known_hosts', '# no line break at the end');
    await reaches(connectAgain({ config: 'HashKnownHosts yes' }));
    expect(readFileSync(home.path('known_hosts'), 'utf8')).toMatch(/end\n\|1\|\S+ ssh-ed25519 \S+\n$/);
    await reaches(connectAgain(strict));
  });

  test('ask: follows the answer, and refuses when there is nobody to ask', async () => {
    const config = 'StrictHostKeyChecking ask';
    const { host, connectAgain } = await oneNode({}, { config });
    await fails(host, 'host-key', /Connect once with ssh/);
    await fails(connectAgain({ config, prompts: answering(false) }), 'host-key', /not in known_hosts/);
    await reaches(connectAgain({ config, prompts: answering(true) }));
  });

  test.each(['no', 'accept-new'])('a changed key stops even StrictHostKeyChecking %s', async (policy) => {
    const { home, host, server } = await oneNode({}, { config: `StrictHostKeyChecking ${policy}` });
    home.write('known_hosts', `\n[127.0.0.1]:${server.port} ${otherKey.public}\n`);
    await fails(host, 'host-key', /has changed.*known_hosts:2.*ssh-keygen -f \S+ -R '\[127.0.0.1\]:\d+'/);
    expect(server.seen.logins).toEqual([]);
  });

  test('a key that changes during the run stops it, even with no known_hosts', async () => {
    const { host, server } = await oneNode({}, { config: 'UserKnownHostsFile /dev/null\nStrictHostKeyChecking no' });
    await reaches(host);
    server.useHostKeys([otherKey]);
    server.cut();
    await fails(host, 'host-key', /changed during this run/);
  });

  test('a revoked key is refused though it is listed too', async () => {
    const { home, host, server } = await oneNode();
    home.write('known_hosts', `[127.0.0.1]:${server.port} ${hostKey.public}\n@revoked * ${hostKey.public}\n`);
    await fails(host, 'host-key', /revoked in .*known_hosts:2/);
  });

  test('asks for the type of key that it knows, under HostKeyAlias', async () => {
    const ecdsa = newKey('ecdsa', { bits: 256 });
    const { home, host } = await oneNode(
      { hostKeys: [hostKey, ecdsa] },
      { config: `${strict.config}\nHostKeyAlias rack7` },
    );
    home.write('known_hosts', `rack7 ${ecdsa.public}\r\n`);
    await reaches(host);
  });

  test('says that it cannot use a certificate authority', async () => {
    const { home, host } = await oneNode({}, strict);
    home.write('known_hosts', `@cert-authority * ${userKey.public}\n`);
    await fails(host, 'host-key', /cannot use host certificates/);
  });

  test.each([
    ['cp,Worker', 'worker', true],
    ['worker', '[worker]:2222', false],
    ['worker?', 'worker', false],
    ['worker?', 'worker2', true],
    ['*.lab,!cp.lab', 'cp.lab', false],
    ['*.lab,!cp.lab', 'worker.lab', true],
  ])('the entry %s and the host %s: %s', (hosts, name, listed) => {
    expect(listsHost({ hosts }, name)).toBe(listed);
  });
});

describe('proxies', () => {
  test('nodes share a chain of jump hosts, and get it back after a cut', async () => {
    const home = scratch();
    const [outer, inner, node] = [await startServer(home), await startServer(home), await startServer(home)];
    const hosts = hostsFor(
      home,
      { outer, inner, a: node, b: node },
      { config: 'Host a b\nProxyJump outer,guard@inner', sshUser: 'admin' },
    );
    const [a, b] = ['a', 'b'].map((name) => hosts.get({ name }));
    await Promise.all([a, b].map(reaches));
    expect([outer, inner, node].map(({ seen }) => seen.logins)).toEqual([['student'], ['guard'], ['admin', 'admin']]);
    await expect(a.run('echo up; sleep 60', { onOutput: outer.cut })).rejects.toMatchObject({ kind: 'dropped' });
    await reaches(b);
    node.stop();
    await fails(a, 'connect', /the jump host inner .* could not forward to it/);
  });

  test('ProxyCommand gets its tokens', async () => {
    const relay = `const s=require('net').connect(+process.argv[2],process.argv[1]);process.stdin.pipe(s).pipe(process.stdout)`;
    await reaches((await oneNode({}, { config: `ProxyCommand ${process.execPath} -e "${relay}" %h %p` })).host);
  });

  test('a ProxyCommand that fails is quoted', async () => {
    const { host } = await oneNode({}, { config: `ProxyCommand sh -c "echo token expired for %n >&2"` });
    await fails(host, 'connect', /ProxyCommand ended \(token expired for worker\)/);
  });

  test.runIf(installed('ssh'))('a config that ssh rejects is reported with its line', async () => {
    await fails((await oneNode({}, { config: 'Prot 22' })).host, 'connect', /line 1: Bad configuration option: prot/);
  });
});
