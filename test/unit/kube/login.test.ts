import { spawnSync } from 'node:child_process';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import net from 'node:net';
import { dirname } from 'node:path';
import type { TLSSocket } from 'node:tls';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { WebSocketServer } from 'ws';
import { sh } from '../../../src/base/shell.ts';
import { connect } from '../../../src/kube/connect.ts';
import { isTransient } from '../../../src/kube/retry.ts';
import { certificate, connectTo, kubeconfigOf, save, serve, status } from './support.ts';

const failure = (work: Promise<unknown>) => work.then(() => expect.unreachable()).catch((error: unknown) => error);
const base64 = (text: string) => Buffer.from(text).toString('base64');
const echoing = () => serve(({ request }) => request.headers);

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  vi.useRealTimers();
});

describe('logging in', () => {
  test('by certificate honours tls-server-name, and a failed verification is final', async () => {
    const { cert, key } = certificate();
    const tls = { cert, key, ca: cert, requestCert: true };
    const { url } = await serve(({ request }) => ({ known: (request.socket as TLSSocket).authorized }), tls);
    const cluster = { server: url, 'certificate-authority-data': base64(cert) };
    const user = { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };

    const kube = await connectTo({ ...cluster, 'tls-server-name': 'kubernetes' }, user);
    expect(await kube.request('GET', '/')).toEqual({ known: true });
    expect(kube.certificateExpires!.getTime()).toBeGreaterThan(Date.now());
    for (const wrong of [cluster, { server: url, 'tls-server-name': 'kubernetes' }]) {
      const error = await failure((await connectTo(wrong, user)).request('GET', '/'));
      expect(error).toMatchObject({ message: expect.stringContaining('TLS with the API server') });
      expect(isTransient(error)).toBe(false);
    }
  });

  test("goes through the kubeconfig's proxy", async () => {
    const tls = certificate();
    const api = await serve(() => ({ ok: true }), tls);
    const proxy = await serve(() => undefined);
    const tunnels: string[] = [];
    proxy.server.on('connect', (request, client: net.Socket) => {
      tunnels.push(request.url);
      const upstream = net.connect(Number(new URL(api.url).port), '127.0.0.1').on('error', () => client.destroy());
      client.on('error', () => upstream.destroy()).write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(upstream).pipe(client);
    });
    const trust = { 'certificate-authority-data': base64(tls.cert), 'tls-server-name': 'kubernetes' };
    const kube = await connectTo({ server: api.url, 'proxy-url': proxy.url, ...trust });
    expect(await kube.request('GET', '/')).toEqual({ ok: true });
    expect(tunnels).toEqual([new URL(api.url).host]);
  });

  test('by token file reads it again when the token is refused', async () => {
    let valid = 'one';
    const { url } = await serve(({ request }) =>
      request.headers.authorization === `Bearer ${valid}` ? {} : status(401),
    );
    const tokenFile = save('one\n');
    const kube = await connectTo({ server: url }, { tokenFile });
    await kube.request('GET', '/');
    writeFileSync(tokenFile, (valid = 'two'));
    await kube.request('GET', '/');
    valid = 'three';
    expect(await failure(kube.request('GET', '/'))).toMatchObject({ status: 401 });
  });

  test('trusts an intermediate CA without its root, and nothing else that the root signed', async () => {
    const by = ({ cert, key }) => ['-CA', save(cert), '-CAkey', save(key)];
    const root = certificate('-subj', '/CN=root');
    const ca = certificate('-subj', '/CN=cluster', ...by(root));
    const ask = async (issuer) => {
      const { url } = await serve(
        () => ({ ok: true }),
        certificate(...by(issuer), '-addext', 'subjectAltName=IP:127.0.0.1'),
      );
      return (await connectTo({ server: url, 'certificate-authority-data': base64(ca.cert) })).request('GET', '/');
    };
    expect(await ask(ca)).toEqual({ ok: true });
    await expect(ask(root)).rejects.toThrow('TLS with the API server');
  });

  test('impersonates in full, prefers a token file, and leaves compression off when told', async () => {
    const { url } = await echoing();
    const as = { as: 'ann', 'as-uid': '7', 'as-groups': ['a', 'b'], 'as-user-extra': { 'site.test/team': ['ops'] } };
    const kube = await connectTo(
      { server: url, 'disable-compression': true },
      { ...as, token: 'old', tokenFile: save('new') },
    );
    const headers = await kube.request('GET', '/');
    expect(headers).toMatchObject({
      authorization: 'Bearer new',
      'impersonate-user': 'ann',
      'impersonate-uid': '7',
      'impersonate-group': 'a, b',
      'impersonate-extra-site.test%2fteam': 'ops',
    });
    expect(headers).not.toHaveProperty('accept-encoding');
  });

  test('has kubectl renew an OIDC token that has expired', async () => {
    const { url } = await echoing();
    const tokenUntil = (exp) => `e30.${Buffer.from(JSON.stringify({ exp })).toString('base64url')}.x`;
    const configWith = (token) =>
      kubeconfigOf({ server: url }, { 'auth-provider': { name: 'oidc', config: { 'id-token': token } } });
    const fresh = tokenUntil(2 ** 32);
    // A stand-in for kubectl, which saves what it gets from the issuer.
    const kubectl = save(`#!/bin/sh\n${sh`cat ${save(configWith(fresh))} >"$KUBECONFIG"`}`, 'kubectl');
    chmodSync(kubectl, 0o755);
    vi.stubEnv('PATH', `${dirname(kubectl)}:${process.env.PATH}`);
    const ask = async () => (await connect({ kubeconfig: save(configWith(tokenUntil(1))) })).request('GET', '/');
    expect(await ask()).toMatchObject({ authorization: `Bearer ${fresh}` });
    writeFileSync(kubectl, '#!/bin/sh\necho invalid_grant >&2; exit 1');
    await expect(ask()).rejects.toThrow(/OIDC token has expired.*invalid_grant/);
  });
});

describe('through a proxy', () => {
  /** SOCKS5 without a login. It takes every connection to the one port on loopback, and keeps where each asked to go. */
  async function socksTo(url) {
    const asked = [];
    const proxy = net.createServer((client) => {
      client
        .on('error', () => {})
        .once('data', () => {
          client.write(Buffer.from([5, 0]));
          client.once('data', (request) => {
            asked.push(request[3] === 3 ? request.subarray(5, -2).toString() : request.subarray(4, 8).join('.'));
            client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
            const onward = net.connect(Number(new URL(url).port), '127.0.0.1').on('error', () => client.destroy());
            client.pipe(onward).pipe(client);
          });
        });
    });
    await new Promise((resolve) => proxy.listen(0, '127.0.0.1', resolve));
    onTestFinished(() => void proxy.close());
    return { asked, url: `socks5://127.0.0.1:${proxy.address().port}` };
  }

  test.each([
    ['127.0.0.2', 'IP:127.0.0.2', true],
    ['api.localhost', 'DNS:api.localhost', true],
    ['127.0.0.2', 'DNS:localhost', false],
  ])('SOCKS is asked for %s, and a certificate for %s is trusted: %s', async (host, names, trusted) => {
    const tls = certificate('-addext', `subjectAltName=${names}`);
    const proxy = await socksTo((await serve(() => ({ ok: true }), tls)).url);
    const kube = await connectTo({
      server: `https://${host}:6443`,
      'proxy-url': proxy.url,
      'certificate-authority-data': base64(tls.cert),
    });
    const reply = await kube.request('GET', '/').catch((error) => error.details.reason);
    expect([reply, proxy.asked]).toEqual([trusted ? { ok: true } : 'TLSFailure', [host]]);
  });

  test('a token is not sent over plain HTTP to another machine', async () => {
    const proxy = await socksTo((await echoing()).url);
    const kube = await connectTo({ server: 'http://api.localhost', 'proxy-url': proxy.url }, { token: 'secret' });
    expect(await kube.request('GET', '/')).not.toHaveProperty('authorization');
  });

  test('CONNECT names an IPv6 address in brackets', async () => {
    const proxy = await serve(() => undefined);
    const asked = [];
    proxy.server.on('connect', (request, client) => (asked.push(request.url), client.end('HTTP/1.1 403 No\r\n\r\n')));
    await failure((await connectTo({ server: 'https://[::1]:6443', 'proxy-url': proxy.url })).request('GET', '/'));
    expect(asked).toEqual(['[::1]:6443']);
  });
});

describe('a plugin', () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  /** Keeps what it was told, a line a run, and gives the tokens 1, 2 and so on. */
  function counting(status = '', more = {}) {
    const file = save('');
    const script = `echo "$KUBERNETES_EXEC_INFO" >>"$0"; echo '{"status":{${status}"token":"'$(grep -c . "$0")'"}}'`;
    const runs = () =>
      readFileSync(file, 'utf8')
        .split('\n')
        .filter(Boolean)
        .map((line) => JSON.parse(line));
    return { runs, user: { exec: { apiVersion, command: 'sh', args: ['-c', script, file], ...more } } };
  }
  const running = (script, more = {}) => ({ exec: { apiVersion, command: 'sh', args: ['-c', script], ...more } });
  const tokenOf = async (kube) => (await kube.request('GET', '/')).authorization;

  test.each([
    ['is kept while it has no expiry', '', 'Bearer 1'],
    ['is kept until its expiry', '"expirationTimestamp":"2030-01-01T02:00:00Z",', 'Bearer 1'],
    ['is renewed after it', '"expirationTimestamp":"2030-01-01T00:00:20Z",', 'Bearer 2'],
  ])('runs once for many requests, and its token %s', async (_, expiry, later) => {
    vi.useFakeTimers({ toFake: ['Date'], now: new Date('2030-01-01T00:00:00Z') });
    const kube = await connectTo({ server: (await echoing()).url }, counting(expiry).user);
    expect(await Promise.all([tokenOf(kube), tokenOf(kube)])).toEqual(['Bearer 1', 'Bearer 1']);
    vi.setSystemTime(later === 'Bearer 1' ? '2030-01-01T01:00:00Z' : '2030-01-01T00:00:30Z');
    expect(await tokenOf(kube)).toBe(later);
  });

  test('runs again, once, when its token is refused before the expiry; for a command in a pod too', async () => {
    let valid = 'Bearer 2';
    const { url, server } = await serve(({ request }) => (request.headers.authorization === valid ? {} : status(401)));
    const verifyClient = ({ req }) => req.headers.authorization === valid;
    new WebSocketServer({ server, verifyClient }).on('connection', (socket) => {
      socket.send(Buffer.from('\x03{"status":"Success"}'));
      socket.close();
    });
    const { user, runs } = counting('"expirationTimestamp":"2999-01-01T00:00:00Z",');
    const kube = await connectTo({ server: url }, user);
    await Promise.all(Array.from({ length: 8 }, () => kube.request('GET', '/')));
    expect(runs()).toHaveLength(2);
    valid = 'Bearer 3';
    expect(await kube.exec({ namespace: 'a', pod: 'b' }, ['true'])).toMatchObject({ code: 0 });
  });

  test('gets details of the cluster only if it asks', async () => {
    const { url } = await echoing();
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } }];
    const cluster = { server: url, 'certificate-authority': save('pem'), 'tls-server-name': 'kubernetes', extensions };
    const [asking, plain] = [counting('', { provideClusterInfo: true }), counting()];
    for (const { user } of [asking, plain]) await tokenOf(await connectTo(cluster, user));
    expect(plain.runs()).toEqual([{ apiVersion, kind: 'ExecCredential', spec: { interactive: false } }]);
    expect(asking.runs()[0].spec.cluster).toEqual({
      server: url,
      'tls-server-name': 'kubernetes',
      'certificate-authority-data': base64('pem'),
      config: { audience: 'a' },
    });
  });

  test('may give a certificate', async () => {
    const { cert, key } = certificate();
    const tls = { cert, key, ca: cert, requestCert: true };
    const { url } = await serve(({ request }) => ({ known: (request.socket as TLSSocket).authorized }), tls);
    const answer = save({ status: { clientCertificateData: cert, clientKeyData: key } });
    const kube = await connectTo({ server: url, 'insecure-skip-tls-verify': true }, running(sh`cat ${answer}`));
    expect(await kube.request('GET', '/')).toEqual({ known: true });
  });

  test("is not run beside a user's own token", async () => {
    const { user, runs } = counting();
    expect(await tokenOf(await connectTo({ server: (await echoing()).url }, { ...user, token: 'own' }))).toBe(
      'Bearer own',
    );
    expect(runs()).toEqual([]);
  });

  test('shows its device code while it waits, gets no password of ours, and never shows its token', async () => {
    vi.stubEnv('UPGRADE_SUDO_PASSWORD', 'secret');
    const approved = save('');
    const shown = vi.spyOn(process.stderr, 'write').mockImplementation(() => (writeFileSync(approved, 'yes'), true));
    const script = sh`echo "code $CODE$UPGRADE_SUDO_PASSWORD" >&2; until [ -s ${approved} ]; do sleep 0.02; done; echo '{"status":{"token":"t"}}'`;
    const kube = await connectTo(
      { server: (await echoing()).url },
      running(script, { env: [{ name: 'CODE', value: 42 }] }),
    );
    expect(await tokenOf(kube)).toBe('Bearer t');
    expect(shown.mock.calls).toEqual([['code 42\n']]);
  });

  test.each([
    [running('echo log in first >&2; exit 3'), /exit code 3 \(log in first\)/],
    [running('echo hunter2'), /^(?!.*hunter2).*other than an ExecCredential/],
    [running(`echo '{"status":{"clientKeyData":"k"}}'`), /neither a token nor/],
    [{ exec: { command: 'no-such-login', installHint: 'Get it with krew.' } }, /not found\. Get it with krew\. /],
    [running('true', { interactiveMode: 'Always' }), /needs a terminal/],
  ])('that fails is explained: case %#', async (user, message) => {
    vi.spyOn(process.stderr, 'write').mockReturnValue(true);
    const error = await failure((await connectTo({ server: (await echoing()).url }, user)).request('GET', '/'));
    expect(error).toMatchObject({ message: expect.stringMatching(message) });
    expect(isTransient(error)).toBe(false);
  });

  // util-linux's script gives a program a terminal.
  test.runIf(spawnSync('script', ['--version']).status === 0).each([
    ['IfAvailable', 'true typed'],
    ['Never', 'false '],
  ])('with interactiveMode %s on a terminal gets: %s', (interactiveMode, expected) => {
    const script = `read -r answer; [ -t 2 ] && echo "$KUBERNETES_EXEC_INFO $answer" | sed 's/.*"interactive"://; s/}}//; s/.*/<&>/' >&2; exit 1`;
    const kubeconfig = save(kubeconfigOf({ server: 'https://127.0.0.1:1' }, running(script, { interactiveMode })));
    const program = `import { connect } from './src/kube/connect.ts';
      await (await connect(${JSON.stringify({ kubeconfig })})).text('/').catch(() => {})`;
    const command = sh`${process.execPath} --import tsx --input-type=module -e ${program}`;
    expect(spawnSync('script', ['-qc', command, '/dev/null'], { input: 'typed\n', encoding: 'utf8' }).stdout).toContain(
      `<${expected}>`,
    );
  });
});
