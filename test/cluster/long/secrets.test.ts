import { once } from 'node:events';
import { createReadStream, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { afterAll, expect, test } from 'vitest';
import { stagedBinary } from '../../../playbooks/packages.ts';
import { addressOf, cached, GATEWAY_ADDRESS, running } from '../../lab/layout.ts';
import { IN_LAB, podRangeOf } from '../../lab/network.ts';
import { $ } from '../../lab/shell.ts';
import { nodesOf, standingTopology } from '../../lab/topology.ts';
import { useLab } from '../support/lab.ts';

const lab = useLab({ planes: 1, workers: 0, version: '1.32.2', managers: { cp: 'binary' } });
const SECRET = 'swordfish';
const [PASSWORD, TOKEN] = [`${SECRET}%2F$&'`, `${SECRET}0a1b2c3d4e5f`];
const LOGIN = `Basic ${Buffer.from(`ann:${decodeURIComponent(PASSWORD)}`).toString('base64')}`;

/** The lab's hosts share this machine's kernel, so their processes are in its /proc. */
function commandLines(): string[] {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ');
    } catch {
      return [];
    }
  });
}

/** The processes that were running whenever a client waited for an answer. */
const seen = new Set<string>();
const server = createServer(({ url, headers }, response) => {
  commandLines().forEach((line) => seen.add(line));
  const file = cached('packages', url!.replace(`/${TOKEN}/`, 'release/'));
  if (headers.authorization !== LOGIN) response.writeHead(401).end();
  else if (url === '/healthz') response.end('ok');
  else if (existsSync(file)) createReadStream(file).pipe(response);
  else response.writeHead(404).end();
});
afterAll(() => void server.close());

test('a password reaches its server and nothing else, and a stopped run asks for it again', async () => {
  await once(server.listen(0, GATEWAY_ADDRESS), 'listening');
  // The lab does not masquerade, so the gateway needs a route back to the pods.
  const [cp] = nodesOf(standingTopology());
  await $`${IN_LAB} ip route replace ${podRangeOf(cp)} via ${addressOf(cp.octet)}`;
  const site = `http://ann:${PASSWORD}@${GATEWAY_ADDRESS}:${server.address().port}`;
  const binaries = ['--binaries', `${site}/${TOKEN}`];
  const config = {
    rehearsal: false,
    gateTimeout: '45s',
    gates: [{ name: 'site', http: `${site}/healthz` }],
    hooks: { beforeNode: [{ on: 'node', run: `API_TOKEN=${SECRET}-hook; echo "$API_TOKEN"; exit 1` }] },
  };
  writeFileSync(running('upgrade.yaml'), JSON.stringify(config));
  await lab.ssh(
    'cp',
    `echo KUBELET_EXTRA_ARGS=--storage-driver-user=${SECRET.slice(0, 5)}"${SECRET.slice(5)}" >/etc/default/kubelet`,
  );

  const outputs: string[] = [];
  async function run(code: number, ...args: string[]): Promise<string> {
    const { output, code: ended } = await lab.upgrade(args);
    expect.soft(ended, output.slice(-4000)).toBe(code);
    outputs.push(output, await lab.kubectl('get', 'configmaps', '--all-namespaces', '--output=json'));
    return output;
  }
  expect.soft(await run(0, 'snapshot', '-')).toContain('--storage-driver-user=REDACTED-');
  await run(0, 'plan', '--to', '1.32', ...binaries, '--save', 'approved.json', '-o', 'markdown');
  const stopped = await run(1, 'apply', 'approved.json', ...binaries, '-o', 'json', '--report', 'run.html');
  expect
    .soft(stopped)
    .toMatch(/"resume":"upgrade apply approved.json --binaries '?http:\/\/REDACTED@[\d.:]+\/REDACTED/);
  expect.soft(await run(3, 'apply', 'approved.json')).toMatch(/place\s+of\s+REDACTED/);

  expect.soft(await run(1, 'apply', 'approved.json', ...binaries, '--report', 'run.md')).toContain('Hook beforeNode');
  expect.soft(await lab.ssh('cp', `${stagedBinary('1.32.3', 'kubelet')} --version || true`)).toContain('v1.32.3');
  await run(0, 'report', '-o', 'html');

  const state = readdirSync(running('state'), { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
  const files = [
    ...['approved.json', 'run.html', 'run.md'].map((name) => running(name)),
    ...state.map(({ parentPath, name }) => `${parentPath}/${name}`),
  ];
  outputs.push(...files.map((file) => readFileSync(file, 'utf8')));
  expect.soft(outputs.flatMap((text) => text.split('\n').filter((line) => line.includes(SECRET)))).toEqual([]);
  const ours = [...seen].filter((line) => /^(curl|wget|timeout|upgrade) |cli\.js/.test(line));
  expect.soft(ours.join('\n')).toMatch(/^curl .*-K -/m);
  expect.soft(ours.join('\n')).toMatch(/^wget /m);
  expect.soft([...seen].filter((line) => line.includes(PASSWORD) || line.includes(TOKEN))).toEqual([]);
  const kept = 'grep -rlsI sword.ish /var/lib/kubeadm-upgrade/jobs-v1 /var/lib/kubeadm-upgrade/history* || true';
  for (const { name } of lab.nodes()) expect.soft(await lab.ssh(name, kept)).toBe('');
});
