import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { Agent, RequestOptions as HttpsOptions } from 'node:https';
import { isIP } from 'node:net';
import { checkServerIdentity, createSecureContext, type PeerCertificate } from 'node:tls';
import { UpgradeError, messageOf } from '../base/errors.ts';
import { redactText } from '../base/redact.ts';
import { unlessAborted } from '../system/abort.ts';
import { runPlugin } from './exec-plugin.ts';
import { hasStatus } from './kube.ts';
import type { Login } from './kubeconfig.ts';
import { oidcToken } from './oidc.ts';
import { hostOf, isLoopback, proxyFromEnvironment } from './proxy.ts';

/** TLS material, headers, and the agent whose connections were made with them. */
export type Signed = HttpsOptions & { agent: Agent };

export interface Credentials {
  get(): Promise<Signed>;
  /** Makes the next `get` read the token or run the plugin again, unless that has happened since these were refused. */
  forget(refused: Signed): void;
  close(): void;
}

/** Tokens and certificates in files are rotated under us. */
const REREAD_MS = 60_000;
/** An idle connection is dropped this soon, since the server behind it may have gone without a word. */
const IDLE_MS = 5_000;

type User = Login['user'];

export function createCredentials(login: Login): Credentials {
  const agents = new Set<Agent>();
  const closed = new AbortController();
  let pending: Promise<Signed> | undefined;
  let current: { signed: Signed; expiresAt: number } | undefined;

  /** Which of a user's ways to log in counts, as client-go has it. */
  async function resolveUser(): Promise<{ user: User; expiresAt: number }> {
    const { exec, tokenFile, ...user } = login.user;
    const expiresAt = Date.now() + REREAD_MS;
    const { server } = login.cluster;
    // Nobody on the way may read a token. A loopback address is `kubectl proxy` or a tunnel.
    if (server.startsWith('http:') && !isLoopback(hostOf(server))) return { user: {}, expiresAt };
    if (tokenFile) {
      const token = await readFile(tokenFile, 'utf8').catch((error: unknown) => user.token || Promise.reject(error));
      return { user: { ...user, token }, expiresAt };
    }
    if (user['auth-provider']?.name === 'oidc') {
      const token = user.token || (await oidcToken(login, closed.signal));
      return { user: { ...user, token, 'auth-provider': undefined }, expiresAt };
    }
    const hasOwn = user.token || user.username || user['client-certificate'] || user['client-certificate-data'];
    if (!exec || hasOwn) return { user, expiresAt };
    return runPlugin(exec, login.cluster, closed.signal);
  }

  async function refresh(): Promise<Signed> {
    try {
      const { user, expiresAt } = await resolveUser();
      const signed = await sign(login, user);
      agents.add(signed.agent);
      current = { signed, expiresAt };
      return signed;
    } catch (error) {
      const cause = redactText(messageOf(error)).trim().replace(/\.$/, '');
      throw new UpgradeError(`Cannot load the kubeconfig's credentials: ${cause}. Check that kubectl works with it.`);
    } finally {
      pending = undefined;
    }
  }

  return {
    // A plugin may wait for a person, and must not be started a second time meanwhile.
    get: () => (current && Date.now() < current.expiresAt ? Promise.resolve(current.signed) : (pending ??= refresh())),
    forget(refused) {
      if (current?.signed === refused) current = undefined;
    },
    close() {
      closed.abort();
      agents.forEach((agent) => agent.destroy());
    },
  };
}

async function sign({ cluster, user: stated }: Login, user: User): Promise<Signed> {
  // This module alone loads in little more than half the time of the whole package.
  const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
  // With Go, socks5 means that the proxy looks the name up, which may be known only behind it.
  const proxy = (cluster['proxy-url'] || proxyFromEnvironment(cluster.server))?.replace(/^socks5:/, 'socks5h:');
  const isSocks = proxy?.startsWith('socks');
  const serverName = cluster['tls-server-name'] || hostOf(cluster.server);
  const config = new KubeConfig();
  const connection = {
    ...cluster,
    'proxy-url': proxy,
    // TLS does not accept an IP address as a server's name.
    'tls-server-name': isIP(serverName) ? undefined : serverName,
    // The library refuses plain HTTP, as `kubectl proxy` serves it, without this.
    ...(cluster.server.startsWith('http:') && { 'insecure-skip-tls-verify': true }),
  };
  config.loadFromString(
    JSON.stringify({
      'current-context': 'chosen',
      contexts: [{ name: 'chosen', context: { cluster: 'chosen', user: 'chosen' } }],
      clusters: [{ name: 'chosen', cluster: connection }],
      users: [{ name: 'chosen', user: { ...user, token: user.token?.trim(), as: undefined } }],
    }),
  );
  // The SOCKS agent would hold a quiet watch to this limit too.
  const options: HttpsOptions = { timeout: isSocks ? undefined : IDLE_MS };
  await config.applyToHTTPSOptions(options);
  const agent = Object.assign(options.agent as Agent, { keepAlive: true });
  Object.assign(agent.options, {
    timeout: IDLE_MS,
    // Through a SOCKS proxy, Node would check an address against `localhost`.
    checkServerIdentity: (_host: string, certificate: PeerCertificate) => checkServerIdentity(serverName, certificate),
    // Made once: each exec and watch has a connection of its own. A cluster's CA is often an intermediate of the
    // company's, and Go trusts it without its root.
    secureContext: createSecureContext({ ...options, allowPartialTrustChain: true }),
    // An IPv6 address keeps its brackets in a CONNECT request.
    ...(proxy && !isSocks && { host: new URL(cluster.server).hostname }),
  });
  const headers = {
    ...options.headers,
    ...impersonation(stated),
    ...(!cluster['disable-compression'] && { 'Accept-Encoding': 'gzip' }),
  };
  return { ...options, timeout: undefined, headers, agent };
}

function impersonation(user: User): Record<string, string | string[]> {
  const extras = Object.entries(user['as-user-extra'] ?? {});
  const headers: [string, string | string[] | null | undefined][] = [
    ['User', user.as],
    ['Uid', user['as-uid']],
    ['Group', user['as-groups']],
    ...extras.map(([key, values]): [string, string[]] => [`Extra-${encodeURIComponent(key)}`, values]),
  ];
  return Object.fromEntries(
    headers.flatMap(([name, value]) => (value?.length ? [[`Impersonate-${name}`, value]] : [])),
  );
}

/** Undefined without a readable client certificate; the first request reports one that is broken. */
export async function certificateExpiry({ user }: Login): Promise<Date | undefined> {
  const { 'client-certificate': file, 'client-certificate-data': data } = user;
  try {
    const pem = file ? await readFile(file) : data && Buffer.from(data, 'base64');
    return pem ? new Date(new X509Certificate(pem).validTo) : undefined;
  } catch {
    return undefined;
  }
}

/** Makes a request once more, with fresh credentials, after a 401. A request so refused has had no effect. */
export async function withCredentials<Result>(
  credentials: Credentials,
  signal: AbortSignal | undefined,
  request: (signed: Signed) => Promise<Result>,
): Promise<Result> {
  const signed = await unlessAborted(credentials.get(), signal);
  try {
    return await request(signed);
  } catch (error) {
    if (!hasStatus(error, 401)) throw error;
    credentials.forget(signed);
    return request(await unlessAborted(credentials.get(), signal));
  }
}
