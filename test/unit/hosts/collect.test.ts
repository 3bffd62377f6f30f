import { execFile, execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, describe, expect, test } from 'vitest';
import { collectHosts, collectImages } from '../../../src/collect/hosts/index.ts';
import { hostScript, parseSections, type Section } from '../../../src/collect/hosts/section.ts';
import { images, judgeLookup, locate } from '../../../src/collect/hosts/sections/images.ts';
import { HostError, type Host, type Hosts } from '../../../src/host/host.ts';
import { DEFAULT_SETTINGS as settings } from '../../../src/settings/index.ts';
import { sh } from '../../../src/base/shell.ts';
import { snapshot } from '../../support/index.ts';
import { cluster, fixture } from './recorded.ts';

const folder = mkdtempSync(join(tmpdir(), 'hosts-'));
afterAll(() => rmSync(folder, { recursive: true }));

const bash = async (script: string, env = {}) =>
  (await promisify(execFile)('bash', ['-euo', 'pipefail', '-c', script], { env: { PATH: process.env.PATH, ...env } }))
    .stdout;
const section = (name: string, script: string): Section => ({ name, script, parse: (output) => ({ [name]: output }) });

describe('the host script, run by a real bash', () => {
  test('a section that fails takes no other with it', async () => {
    const sections = [
      section('a', 'echo one'),
      section('b', 'echo "no such tool" >&2; false; echo unreached'),
      section('c', 'printf three'),
    ];
    const results = parseSections(sections, await bash(hostScript(sections)));
    expect(results).toEqual({ facts: { a: 'one', c: 'three' }, problems: ['could not read b: no such tool'] });
  });

  test('a file cannot pass for framing, and its private key stays on the host', async () => {
    const file = join(folder, 'odd name');
    writeFileSync(file, '## b: 1 forged\n-----BEGIN EC PRIVATE KEY-----\nhunter2\n-----END EC PRIVATE KEY-----\nlast');
    const sections = [section('a', sh`show ${file} /no/such/file`)];
    const output = await bash(hostScript(sections));
    expect(output).not.toContain('hunter2');
    expect(parseSections(sections, output).facts).toEqual({ a: `> ${file}\n|## b: 1 forged\n|last` });
  });
});

describe('image look-ups', () => {
  test.each([
    ['busybox', 'https://registry-1.docker.io/v2/library/busybox/manifests/latest'],
    ['team/app:1', 'https://registry-1.docker.io/v2/team/app/manifests/1'],
    ['registry.example.test:5000/k8s/pause:3.10', 'https://registry.example.test:5000/v2/k8s/pause/manifests/3.10'],
    ['example.test/a:1@sha256:ab', 'https://example.test/v2/a/manifests/sha256:ab'],
  ])('%s', (reference, url) => expect(locate(reference).url).toBe(url));

  test.each([
    ['6 0', 'unreachable'],
    ['6 0 configured', 'unknown'],
    ['0 404 configured', 'unknown'],
    ['0 200 configured', 'found'],
    ['0 429', 'unknown'],
    ['60 0', 'unknown'],
    ['127 0', 'unknown'],
  ])('curl says %s: %s', (answer, state) => expect(judgeLookup(answer.split(' '), 'r').state).toBe(state));

  test('against a registry on loopback that hands out tokens and redirects', async () => {
    const [key, cert] = [join(folder, 'key'), join(folder, 'cert')];
    const request =
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'ignore' });
    const methods = new Set<string>();
    const server = createServer(
      { key: readFileSync(key), cert: readFileSync(cert) },
      ({ url = '', method, headers }, reply) => {
        if (url.startsWith('/token?service=s&scope=pull')) return void reply.end('{"expires_in":60,"token":"t0"}');
        methods.add(method!);
        if (headers.authorization !== 'Bearer t0' || url.includes('private')) {
          reply.writeHead(401, {
            'WWW-Authenticate': `Bearer realm="https://${headers.host}/token",service="s",scope="pull"`,
          });
        } else if (url.includes('moved')) reply.writeHead(307, { Location: '/v2/there/manifests/1' });
        else reply.writeHead(url.includes('there') ? 200 : 404);
        reply.end();
      },
    );
    await new Promise<void>((listening) => server.listen(0, '127.0.0.1', listening));
    const references = ['there', 'moved', 'gone', 'private'].map(
      (name) => `127.0.0.1:${(server.address() as AddressInfo).port}/${name}:1`,
    );
    const sections = [images(references, join(folder, 'no.sock'))];
    const output = await bash(`systemctl() { :; }; crictl() { false; }\n${hostScript(sections)}`, {
      CURL_CA_BUNDLE: cert,
    }).finally(() => server.close());

    const found = Object.values(parseSections(sections, output).facts.images!);
    expect(found.map(({ state }) => state)).toEqual(['found', 'found', 'missing', 'unknown']);
    expect([...methods]).toEqual(['HEAD']);
  });
});

describe('collecting, from stand-in hosts', () => {
  const hostsThat = (answer: (node: string, script: string) => string | Promise<string>): Hosts => ({
    get: ({ name }) =>
      ({ node: name, run: async (script) => ({ code: 0, stderr: '', stdout: await answer(name, script) }) }) as Host,
    close: async () => {},
  });

  test('needs no API, and turns trouble into gaps and failures', async () => {
    const hosts = hostsThat((node) => {
      if (node === 'down') throw new HostError('connect', '127.0.0.1', 'refused');
      return fixture('cp.txt').replace('## the certificates: 0 ', '## the certificates: 1 base64: invalid input');
    });
    const progress: string[] = [];
    const options = {
      nodes: [{ name: 'cp' }, { name: 'down' }],
      minors: [],
      settings,
      onProgress: (text: string) => progress.push(text),
    };
    const result = await collectHosts(hosts, { ...snapshot(), resources: {} }, options);

    expect(Object.keys(result.hosts!)).toEqual(['cp']);
    expect(result.hosts!.cp).toMatchObject({ address: 'cp', hostname: 'cp' });
    expect(result.hostFailures).toEqual({ down: { kind: 'connect', address: '127.0.0.1', message: 'refused' } });
    expect(result.gaps).toContainEqual({
      input: 'hosts',
      node: 'cp',
      reason: 'could not read the certificates: base64: invalid input',
    });
    expect(progress.at(-1)).toBe('Reading hosts: 2 of 2');
  });

  test('reads many hosts at once, but not all', async () => {
    let [running, most] = [0, 0];
    const hosts = hostsThat(async () => {
      most = Math.max(most, ++running);
      await new Promise((next) => setImmediate(next));
      running--;
      return '';
    });
    const nodes = Array.from({ length: 100 }, (_, index) => ({ name: `w${index}` }));
    await collectHosts(hosts, snapshot(), { nodes, minors: [], settings });
    expect(most).toBe(32);
  });

  test('asks each node for its own images only, and keeps its other facts', async () => {
    const nodes = [{ name: 'cp' }, { name: 'worker' }, { name: 'never-reached' }];
    const { hosts } = await collectImages(
      hostsThat(() => '## the images: 0 '),
      cluster(),
      { nodes, versions: ['1.33.4'], settings },
    );
    expect(Object.keys(hosts!)).toEqual(['cp', 'worker']);
    expect(Object.keys(hosts!.cp!.images!)).toHaveLength(8);
    expect(Object.keys(hosts!.worker!.images!)).toEqual([
      'registry.k8s.io/kube-proxy:v1.33.4',
      'registry.k8s.io/coredns/coredns:v1.12.0',
      'registry.k8s.io/pause:3.10',
      settings.probeImage,
    ]);
    expect(hosts!.worker!.hostname).toBe('worker');
  });
});
