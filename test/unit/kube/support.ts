import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { connect } from '../../../src/kube/connect.ts';

export function scratch(): string {
  const folder = mkdtempSync(join(tmpdir(), 'upgrade-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

export function save(content: string | Buffer | object, name = 'file', folder = scratch()): string {
  const isData = typeof content === 'string' || Buffer.isBuffer(content);
  writeFileSync(join(folder, name), isData ? content : JSON.stringify(content, null, 4));
  return join(folder, name);
}

export const kubeconfigOf = (cluster: object, user: object = {}, name = 'test') => ({
  'current-context': name,
  contexts: [{ name, context: { cluster: name, user: name } }],
  clusters: [{ name, cluster }],
  users: [{ name, user }],
});

/** A certificate for the name `kubernetes`. Unless flags for openssl say more, it is self-signed and for no address. */
export function certificate(...flags: string[]): { cert: string; key: string } {
  const [cert, key] = ['cert', 'key'].map((name) => join(scratch(), name)) as [string, string];
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=kubernetes';
  execFileSync('openssl', [...request.split(' '), ...flags, '-out', cert, '-keyout', key], { stdio: 'ignore' });
  return { cert: readFileSync(cert, 'utf8'), key: readFileSync(key, 'utf8') };
}

export interface Asked {
  method: string;
  url: URL;
  body: string;
  request: IncomingMessage;
  response: ServerResponse;
}

/** A fake API server. What `answer` returns is sent as JSON, a Status with its code; undefined sends nothing. */
export async function serve(answer: (asked: Asked) => unknown, tls?: https.ServerOptions) {
  const asked: Asked[] = [];
  const server = tls ? https.createServer(tls) : http.createServer();
  server.on('request', async (request: IncomingMessage, response: ServerResponse) => {
    const body = Buffer.concat(await request.toArray()).toString();
    asked.push({ method: request.method!, url: new URL(request.url!, 'http://localhost'), body, request, response });
    const reply = answer(asked.at(-1)!) as { kind?: string; code?: number } | string | undefined;
    if (reply === undefined) return;
    if (typeof reply === 'string') return void response.end(reply);
    response.writeHead(reply.kind === 'Status' ? reply.code! : 200).end(JSON.stringify(reply));
  });
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  return { server, asked, url: `${tls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

export const status = (code: number, message = 'refused', details?: object) => ({
  kind: 'Status',
  code,
  message,
  details,
});

export async function connectTo(cluster: object, user?: object) {
  const kube = await connect({ kubeconfig: save(kubeconfigOf(cluster, user)) });
  onTestFinished(() => kube.close());
  return kube;
}

export async function standIn(answer: (asked: Asked) => unknown) {
  const served = await serve(answer);
  return { ...served, kube: await connectTo({ server: served.url }) };
}
