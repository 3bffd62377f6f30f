import { spawn, spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import ssh2 from 'ssh2';
import { expect, onTestFinished, vi } from 'vitest';
import { createHosts } from '../../../src/host/hosts.ts';

export const installed = (program) => spawnSync('sh', ['-c', `command -v ${program}`]).status === 0;

export function newKey(type = 'ed25519', options = {}) {
  // ssh2 now and then writes an ed25519 key that it cannot read: one whose public half begins with a zero byte.
  for (;;) {
    const pair = ssh2.utils.generateKeyPairSync(type, options);
    const parsed = ssh2.utils.parseKey(pair.public);
    if (!(parsed instanceof Error)) return { ...pair, blob: parsed.getPublicSSH() };
  }
}

export const userKey = newKey();
export const hostKey = newKey();

/** A home folder of its own, with no agent and no passwords in the environment. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'upgrade-host-'));
  vi.stubEnv('HOME', folder);
  for (const name of ['SSH_AUTH_SOCK', 'UPGRADE_SSH_PASSWORD', 'UPGRADE_SUDO_PASSWORD']) vi.stubEnv(name, undefined);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  });
  const write = (name, text, mode = 0o600) => {
    mkdirSync(join(folder, name, '..'), { recursive: true });
    writeFileSync(join(folder, name), text, { mode });
    return join(folder, name);
  };
  return { folder, write, path: (name) => join(folder, name) };
}

/** A stand-in for `sudo -H -S -p PROMPT COMMAND`. The lab tests use the real one. */
const SUDO = `#!/bin/sh
prompt=$4; shift 4
[ -z "$SUDO_WANTS" ] && exec "$@"
for try in 1 2 3; do
  printf %s "$prompt" >&2
  IFS= read -r typed || exit 1
  echo try >>"$HOME/sudo-tries"
  [ "$typed" = "$SUDO_WANTS" ] && exec "$@"
  echo 'Sorry, try again.' >&2
done
exit 1
`;

function authenticate(context, { keys = [userKey], password, challenge, both }, state) {
  const methods = state.halfIn
    ? ['password']
    : ['publickey', ...(password && !both ? [challenge ? 'keyboard-interactive' : 'password'] : [])];
  const decide = (right) => (right ? context.accept() : context.reject(methods));
  if (!methods.includes(context.method)) return decide(false);
  if (context.method === 'password') return decide(state.tried(context.password) === password);
  if (context.method === 'keyboard-interactive') {
    return context.prompt([{ prompt: 'Password: ', echo: false }], ([typed]) =>
      decide(state.tried(typed) === password),
    );
  }
  const key = keys.find(({ blob }) => blob.equals(context.key.data));
  if (!key || !context.signature) return decide(key);
  const signed = ssh2.utils.parseKey(key.public).verify(context.blob, context.signature, context.hashAlgo) === true;
  state.halfIn = signed && both;
  return state.halfIn ? context.reject(['password'], true) : decide(signed);
}

/** ssh2's own server on loopback. It runs commands as whoever runs the tests. */
export async function startServer(home, options = {}) {
  home.write('bin/id', '#!/bin/sh\necho 1000\n', 0o755);
  home.write('bin/sudo', options.sudo ?? SUDO, 0o755);
  const env = { PATH: `${home.path('bin')}:${process.env.PATH}`, HOME: home.folder, SUDO_WANTS: options.sudoPassword };
  const seen = { logins: [], commands: [], passwords: [], mostSessions: 0 };
  const sockets = new Set();
  const clients = [];
  let sessions = 0;

  function exec(channel, command) {
    seen.commands.push(command);
    const child = spawn('/bin/sh', ['-c', `${options.startUp ?? ''}\n${command}`], { env, detached: true });
    channel.pipe(child.stdin).on('error', () => {});
    channel.on('close', () => child.stdin.end());
    child.stdout.on('data', (data) => channel.write(data));
    child.stderr.on('data', (data) => channel.stderr.write(data));
    child.on('close', (code) =>
      channel.write('', () => {
        sessions--;
        channel.exit(code ?? 255);
        channel.end();
      }),
    );
    return child;
  }

  function serve(client) {
    const state = { tried: (typed) => (seen.passwords.push(typed), typed) };
    const children = [];
    clients.push(client);
    client.on('error', () => {}).on('close', () => children.forEach((child) => child.stdin.end()));
    client.on('authentication', (context) =>
      authenticate(context, options, Object.assign(state, { user: context.username })),
    );
    client.on('ready', () => seen.logins.push(state.user));
    client.on('session', (accept, reject) => {
      if (sessions >= (options.maxSessions ?? 10)) return reject();
      seen.mostSessions = Math.max(seen.mostSessions, ++sessions);
      accept().on('exec', (start, _refuse, { command }) => children.push(exec(start(), command)));
    });
    client.on('tcpip', (accept, reject, { destPort }) => {
      const onward = connect(destPort, '127.0.0.1', () => onward.pipe(accept()).pipe(onward));
      sockets.add(onward.on('error', reject));
    });
  }

  let ssh;
  const useHostKeys = (keys) =>
    (ssh = new ssh2.Server({ hostKeys: keys.map((key) => key.private), banner: 'Keep out' }, serve));
  useHostKeys(options.hostKeys ?? [hostKey]);
  const listener = createServer({ noDelay: true }, (socket) => ssh.injectSocket(sockets.add(socket) && socket));
  await new Promise((resolve) => listener.listen(0, '127.0.0.1', resolve));
  const cut = () => sockets.forEach((socket) => socket.destroy());
  const stop = () => (listener.close(), cut());
  onTestFinished(stop);
  const renewKeys = () => clients.forEach((client) => client.rekey());
  const goSilent = () => sockets.forEach((socket) => socket.removeAllListeners('data').pause());
  return { port: listener.address().port, seen, cut, stop, goSilent, useHostKeys, renewKeys };
}

/** Prompts that give these answers in turn, and keep the questions. */
export function answering(...answers) {
  const asked = [];
  const answer = async (question) => (asked.push(question), answers.shift());
  return { asked, askSecret: answer, confirm: answer };
}

/** `servers` maps a node's name to its server. `config` comes first in the file, so it wins. */
export function hostsFor(home, servers, { config = '', prompts, key = userKey, ...options } = {}) {
  const blocks = Object.entries(servers).map(([name, { port }]) => `Host ${name}\nHostName 127.0.0.1\nPort ${port}`);
  const common = `Host *\nUser student\nIdentityFile ${home.write('key', key.private)}\nStrictHostKeyChecking accept-new
UserKnownHostsFile ${home.path('known_hosts')}\nGlobalKnownHostsFile /dev/null`;
  const sshConfig = home.write('ssh_config', [config, ...blocks, common].join('\n'));
  const hosts = createHosts({ sshConfig, interactive: Boolean(prompts), prompts, ...options });
  onTestFinished(() => hosts.close());
  return hosts;
}

export async function oneNode(serverOptions = {}, clientOptions = {}) {
  const home = scratch();
  const server = await startServer(home, serverOptions);
  const connectAgain = (options = clientOptions) => hostsFor(home, { worker: server }, options).get({ name: 'worker' });
  return { home, server, host: connectAgain(), connectAgain };
}

export const failure = (kind, pattern) => ({ kind, message: expect.stringMatching(pattern) });
