import { describe, expect, test } from 'vitest';
import { judgeRehearsal, parseRecord } from '../../../src/rehearsal/judge.ts';

const [FIRST, SECOND] = ['1.33.4', '1.34.3'];
const note = (kind: string, subject: string, texts: string[] = [''], hop = FIRST) =>
  texts.map((text) => `rehearsal\t${kind}\t${hop}\t${subject}\t${text}\n`).join('');
const FINISHED = note('seconds', '', ['17']) + note('seconds', '', ['14'], SECOND);
const judge = (stdout: string, failure?: string) =>
  judgeRehearsal({ node: 'cp', hops: [FIRST, SECOND], at: '2025-03-01T09:30:00.000Z', stdout, failure });

// The lines of logs in this file that have a source and a number are from the lab.
const OIDC =
  'E1225 20:10:07.172607     451 oidc.go:394] oidc authenticator: initializing plugin: Get "https://192.168.72.1:8443/.well-known/openid-configuration": dial tcp 192.168.72.1:8443: connect: network is unreachable';
const AUDIT = String.raw`E1225 20:10:07.173200     451 run.go:72] "command failed" err="loading audit policy file: failed decoding: no kind \"Policy\" is registered for version \"audit.k8s.io/v1beta1\" in scheme \"pkg/audit/scheme.go:30\": from file /etc/site/audit.yaml"`;
const NO_API =
  'E1225 20:12:41.707833     450 reflector.go:200] "Failed to watch" err="failed to list *v1beta1.ResourceSlice: the server could not find the requested resource (get resourceslices.resource.k8s.io)"';
const READYZ = String.raw`Error from server (InternalError): an error on the server ("[-]informer-sync failed: reason withheld\nwarn: some health checks cannot be excluded: no matches for \"kms-providers\"\nreadyz check failed") has prevented the request from succeeding`;
const NO_KEY =
  'Error from server (InternalError): Internal error occurred: unable to transform key "/registry/secrets/default/password": no matching key was found for the provided AES transformer';

describe('a component that ends', () => {
  test('blocks with its own error and setting, whatever it logs around that', () => {
    const flags = ['--audit-policy-file=/etc/site/audit.yaml', '--audit-log-path=/var/log/a', '--profiling=false'];
    const { outcome, findings } = judge(
      note('exited', 'kube-apiserver', [OIDC, AUDIT, OIDC]) + note('flags', 'kube-apiserver', flags),
    );
    expect(outcome).toBe('blocked');
    expect(findings).toMatchObject([{ check: 'rehearsal', severity: 'blocker', nodes: ['cp'] }]);
    expect(findings[0]?.evidence).toEqual([
      expect.stringMatching(/^loading audit policy file: failed decoding: no kind "Policy"/),
      'Setting: --audit-policy-file=/etc/site/audit.yaml',
    ]);
  });

  test("reads etcd's JSON", () => {
    const line = String.raw`{"level":"warn","caller":"etcdmain/etcd.go:75","msg":"failed to verify flags","error":"unknown auto-compaction-mode \"weekly\""}`;
    const { findings } = judge(
      note('exited', 'etcd', [line]) + note('flags', 'etcd', ['--auto-compaction-mode=weekly']),
    );
    expect(findings[0]?.evidence).toEqual([
      'failed to verify flags: unknown auto-compaction-mode "weekly"',
      'Setting: --auto-compaction-mode=weekly',
    ]);
  });

  test('is said once, for the first hop that meets it', () => {
    const at = (hop: string) => note('exited', 'kubelet', ['panic: unrecognized feature gate: SiteGate'], hop);
    expect(judge(at(FIRST) + at(SECOND)).findings.map(({ hop }) => hop)).toEqual([undefined]);
    expect(judge(at(SECOND)).findings.map(({ hop }) => hop)).toEqual([SECOND]);
  });

  test('keeps no secret', () => {
    const stdout =
      note('exited', 'kube-apiserver', ['Error: unknown flag: --site-token', 'password: hunter2hunter2']) +
      note('flags', 'kube-apiserver', ['--site-token=hunter2hunter2']);
    expect(JSON.stringify(judge(stdout))).toContain('Setting: --site-token=REDACTED');
    expect(JSON.stringify(judge(stdout))).not.toContain('hunter2');
  });
});

test.for<[string, string, string[]]>([
  [
    'a cloud that is unreachable',
    note('exited', 'kube-controller-manager', ['Error: dial tcp 192.0.2.1:80: connect: network is unreachable']),
    [],
  ],
  [
    'a CoreDNS that forwards to this node',
    note('exited', 'coredns', ['[FATAL] plugin/loop: Loop (127.0.0.1:1 -> :53) detected for zone "."']),
    [],
  ],
  ['an authorization webhook', note('unready', 'kube-apiserver', [OIDC]), []],
  ['a KMS plugin', note('kms', '') + note('unreadable', 'secrets', [NO_KEY]), []],
  ['a list that timed out', note('unreadable', 'pods', ['Error from server (Timeout): try again']), []],
  [
    'a lease lost on a busy node',
    note('exited', 'kube-scheduler', ['F0101 00:00:00.0 1 a.go:1] leaderelection lost']),
    ['warning'],
  ],
  ['a file under /run', note('exited', 'kubelet', ['Error: open /run/site/kubelet.yaml: no such file']), []],
  ['an image laid out otherwise', note('exited', 'coredns', ["chroot: failed to run command '/coredns'"]), []],
  [
    'a copy that has gone',
    note('exited', 'kubeadm', ['error: dial tcp 127.0.0.1:6443: connection refused']),
    ['warning'],
  ],
  ['a slow start', note('unready', 'etcd'), ['warning']],
  ['an end without a word', note('exited', 'etcd', ['{"level":"info","msg":"started"}']), ['warning']],
  [
    'a missing sidecar',
    note('approximate', 'etcd', ['its other containers were not run: a']) + note('exited', 'etcd', ['Error: no file']),
    ['warning'],
  ],
  [
    'a custom resource',
    note('custom', '', ['shop.example'], '') + note('unreadable', 'carts.shop.example', [NO_KEY]),
    ['warning'],
  ],
  [
    'an API that nobody uses',
    note('lost-version', 'a.k8s.io/v1beta1', ['kube-apiserver']) + note('lost-resource', 'bs.a.k8s.io'),
    ['info'],
  ],
])('no blocker comes of %s', ([, stdout, severities]) => {
  const { findings, untried } = judge(stdout + FINISHED);
  expect(findings.map(({ severity }) => severity)).toEqual(severities);
  expect(findings.length + untried.length).toBeGreaterThan(0);
});

test.for<[string, string, RegExp]>([
  [
    'a cache that can never fill',
    note('unready', 'kube-apiserver', [OIDC]) +
      note('unfilled', 'kube-apiserver', [NO_API, NO_API, NO_API]) +
      note('test', 'kube-apiserver', [READYZ]),
    /ResourceSlice/,
  ],
  ['a lost key', note('unreadable', 'secrets', [NO_KEY]), /no matching key/],
  [
    'objects that lose their API',
    note('lost-resource', 'deviceclasses.resource.k8s.io', ['', 'gpu']),
    /^1 object: gpu$/,
  ],
  [
    'a refused pod',
    note('refused', 'Deployment shop/web', ['pods "rehearsal-2" is forbidden: violates PodSecurity']),
    /^violates/,
  ],
])('%s blocks', ([, stdout, evidence]) => {
  expect(judge(stdout).findings).toMatchObject([
    { severity: 'blocker', evidence: expect.arrayContaining([expect.stringMatching(evidence)]) },
  ]);
});

test('names who uses an API that goes', () => {
  const metric =
    'apiserver_requested_deprecated_apis{group="a.k8s.io",removed_release="1.33",resource="bs",subresource="",version="v1beta1"} 1';
  const { findings } = judge(note('requested', '', [metric], '') + note('lost-version', 'a.k8s.io/v1beta1', ['helm']));
  expect(findings).toMatchObject([
    { severity: 'warning', evidence: ['helm has written objects with it', 'A client has asked for its bs'] },
  ]);
});

test('compares permissions by what they allow, and only where both were read', () => {
  const rules = (hop: string, verbs: string[]) =>
    note(
      'rules',
      'kube-system:cni',
      [JSON.stringify({ status: { resourceRules: [{ verbs, apiGroups: [''], resources: ['nodes'] }] } })],
      hop,
    );
  const lost = (after: string) =>
    judge(rules('', ['get', 'patch']) + after).findings.flatMap(({ evidence }) => evidence);
  expect(lost(rules(FIRST, ['get']) + rules(SECOND, ['get']))).toEqual(['patch nodes']);
  expect(lost(rules(FIRST, ['*']))).toEqual([]);
  expect(lost(note('rules', 'kube-system:cni', ['{"stat']))).toEqual([]);
});

test('passes only when every hop was finished', () => {
  expect(judge(FINISHED).outcome).toBe('passed');
  expect(judge('').outcome).toBe('incomplete');
  expect(judge('', 'It ended.')).toMatchObject({ outcome: 'incomplete', untried: ['It ended.'] });
  expect(judge(note('skipped', '', ['No room.'], ''), 'It ended.').untried).toEqual(['No room.']);
  expect(judge(note('seconds', '', ['17']) + note('unfetched', '', ['404'], SECOND))).toMatchObject({
    outcome: 'incomplete',
    untried: [expect.stringMatching(/1\.34\.3 could not be fetched. 404/)],
  });
});

test('reads a record of its own format alone', () => {
  const record = { formatVersion: 1, outcome: 'passed', fingerprint: 'ab', at: '2025-02-28T00:00:00Z', hops: [FIRST] };
  expect(judge(note('reused', '', [JSON.stringify(record)], ''))).toMatchObject({ ...record, reused: true });
  for (const text of ['', 'null', '{"formatVersion":1}', JSON.stringify({ ...record, formatVersion: 2 })])
    expect(parseRecord(text)).toBeUndefined();
});

test.each([
  note('refused', 'Deployment shop/web', ['pod/rehearsal-2']),
  note('refused', 'Deployment shop/web'),
  note('refused', 'Deployment shop/web', ['error when creating "pods/2.json": connection refused']),
  note('refused', 'Deployment shop/web', ['pods "rehearsal-2" is forbidden: not yet ready to handle request']),
  note('undecided', 'workloads', ['the API server stopped answering']),
  note('unreadable', 'secrets', ['Error from server (Timeout): the request timed out']),
])('what was tried with no result neither blocks nor passes: %j', (stdout) => {
  expect(judge(stdout + FINISHED)).toMatchObject({
    outcome: 'incomplete',
    findings: [],
    untried: [expect.any(String)],
  });
});
