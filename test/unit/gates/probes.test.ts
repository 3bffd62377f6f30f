import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { readOutcome, trafficScript } from '../../../src/gates/probes/send.ts';
import { probePod } from '../../../src/gates/probes/pods.ts';
import { targetsOf } from '../../../src/gates/probes/targets.ts';
import { pod } from '../../support/index.ts';

const withIps = (name: string, ...ips: string[]) => ({
  ...pod(name, { node: name }),
  status: { ...pod(name).status, podIPs: ips.map((ip) => ({ ip })) },
});
const service = (clusterIP: string) => ({ metadata: { name: 'x' }, spec: { clusterIP } });
const network = (api: string, dns: string, coreDns: string) => ({
  apiService: service(api),
  dns: { service: service(dns), pods: [withIps('dns', coreDns)], deployments: [] },
});
const IPV4 = network('10.96.0.1', '10.96.0.10', '10.244.0.2');

test('IPv6, dual-stack peers and another cluster domain', () => {
  const probes = [withIps('a', 'fd00::a'), withIps('b', 'fd00::b', '10.244.1.2')];
  const targets = targetsOf(probes, 0, network('fd01::1', 'fd01::a', 'fd00::2'), 'lab.example');
  expect(targets.map(({ command }) => command.join(' '))).toEqual([
    'nslookup -type=aaaa kubernetes.default.svc.lab.example. fd01::a',
    'nslookup -type=aaaa kubernetes.default.svc.lab.example.',
    'nslookup -type=aaaa kubernetes.default.svc.lab.example. fd00::2',
    'wget -q -Y off -O - http://[fd01::1]:443/',
    'wget -q -Y off -O - http://[fd00::b]:8080/',
    'wget -q -Y off -O - http://10.244.1.2:8080/',
  ]);
});

test('every probe calls every other in a sample, and a bounded number beyond', () => {
  const peers = (size: number) => {
    const probes = Array.from({ length: size }, (_, index) => withIps(`n${index}`, `10.244.${index}.2`));
    return targetsOf(probes, size - 1, IPV4, 'cluster.local').filter(({ gate }) => gate === 'pod-network').length;
  };
  expect([peers(1), peers(12), peers(50)]).toEqual([0, 11, 11]);
});

const [dns, , , api, peer] = targetsOf(
  [withIps('a', '10.244.1.2'), withIps('probe-b', '10.244.2.2')],
  0,
  IPV4,
  'cluster.local',
);
const BANNER = 'Server: 10.96.0.10 Address: 10.96.0.10:53';

test.each([
  [dns, `0 ${BANNER} Name: kubernetes.default.svc.cluster.local Address: 10.96.0.1`, undefined],
  [
    dns,
    `1 ${BANNER} ** server can't find kubernetes.default.svc.cluster.local.: SERVFAIL`,
    "server can't find kubernetes.default.svc.cluster.local.: SERVFAIL",
  ],
  [dns, `0 ${BANNER}`, 'an empty answer'],
  [dns, '143', 'no answer in 4s'],
  [api, '1 wget: server returned error: HTTP/1.0 400 Bad Request', undefined],
  [api, "1 wget: can't connect to remote host: Connection refused", "can't connect to remote host: Connection refused"],
  [peer, '0 probe-b', undefined],
  [peer, '0 some other server', 'some other server'],
])('output %# is read rightly', (target, output, detail) => {
  expect(readOutcome(target!, 1, `path 11 0 probe-b\npath 1 ${output}\n`)).toEqual({ ok: !detail, detail });
});

test('the script keeps words as text, and gives one line a target', () => {
  const target = (...command: string[]) => ({ ...peer!, command });
  const script = trafficScript([target('printf', '%s\\n', '$(id)', '*'), target('sh', '-c', 'exit 3')]);
  const lines = execFileSync('sh', ['-c', script], { encoding: 'utf8' }).trim().split('\n');
  expect(lines.sort()).toEqual(['path 0 0 $(id) *', 'path 1 3']);
});

test('a probe has what the common admission policies ask for, and still requests nothing', () => {
  const node = { metadata: { name: 'worker', uid: 'u1' } };
  const zero = { cpu: '0', memory: '0', 'ephemeral-storage': '0' };
  const limits = Object.fromEntries(Object.keys(zero).map((name) => [name, expect.stringMatching(/^[1-9]/)]));
  expect(probePod({ name: 'p', node, run: 'r', image: 'busybox:1', pullSecrets: [] })).toMatchObject({
    metadata: {
      labels: { 'app.kubernetes.io/name': expect.any(String) },
      ownerReferences: [{ kind: 'Node', uid: 'u1' }],
    },
    spec: { containers: [{ resources: { requests: zero, limits }, readinessProbe: {}, livenessProbe: {} }] },
  });
});
