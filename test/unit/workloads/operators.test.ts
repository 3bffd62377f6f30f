import { describe, expect, it } from 'vitest';
import { workloadChecks } from '../../../preflight/workloads/index.ts';
import { pdbBlockers } from '../../../preflight/workloads/pdb-blockers.ts';
import { mayJoin } from '../../../src/forecast/window.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { budget, pod, replicas, runCheck, snapshot } from '../../support/index.ts';

const BOTH = ['worker', 'worker2'];
const CHANGES_A_BUDGET = /(patch|delete) pdb|waiting will not help/i;

const find = (add) => runCheck(pdbBlockers, snapshot({ add })).drafts;
const over = (name, matchLabels, limit) => budget(name, { ...limit, selector: { matchLabels } });

/** Also holds that no check advises changing a budget. */
function severities(add) {
  const drafts = workloadChecks.flatMap((check) => runCheck(check, snapshot({ add })).drafts);
  expect(JSON.stringify(drafts)).not.toMatch(CHANGES_A_BUDGET);
  return [...find(add), ...drafts.filter(({ severity }) => severity === 'blocker')]
    .slice(0, 1)
    .map(({ severity }) => severity);
}

describe('Rook', () => {
  const osd = (host, index) =>
    replicas(`osd-${index}`, [host], {
      labels: { app: 'rook-ceph-osd', host },
      spec: { nodeSelector: { 'kubernetes.io/hostname': host } },
    });
  const pods = [...BOTH, ...BOTH].flatMap(osd);
  const atRest = over('rook-ceph-osd', { app: 'rook-ceph-osd' }, { maxUnavailable: 1 });
  const recovering = over('rook-ceph-osd-host-worker2', { host: 'worker2' }, { maxUnavailable: 0 });

  it('lets two disks of one node go', () => expect(severities({ pods, budgets: [atRest] })).toEqual([]));

  it('is waited for while it recovers, also in the moment when both budgets exist', () => {
    expect(severities({ pods, budgets: [recovering] })).toEqual(['warning']);
    expect(severities({ pods, budgets: [atRest, recovering] })).toEqual(['warning']);
  });

  it('has one node drained at a time', () => {
    const { resources } = snapshot({ add: { pods, budgets: [atRest] } });
    const others = resources.pods!.filter(({ metadata }) => metadata.namespace === 'default');
    expect(mayJoin({ ...resources, pods: others }, ['worker'], 'worker2', DEFAULT_SETTINGS)).toEqual({
      ok: false,
      reason: 'Rook lets one node go at a time',
    });
  });
});

describe('ECK', () => {
  const cluster = { 'elasticsearch.k8s.elastic.co/cluster-name': 'logs' };
  const withMasters = (masters) => ({
    pods: [...BOTH, 'worker'].map((node, index) => {
      const labels = { ...cluster, 'elasticsearch.k8s.elastic.co/node-master': String(index < masters) };
      return pod(`logs-${index}`, { node, owner: 'StatefulSet/logs', labels });
    }),
    budgets: [over('logs-es-default', cluster, { minAvailable: 3 })],
  });

  it('is waited for while yellow', () => expect(severities(withMasters(3))).toEqual(['warning']));

  it('blocks with a single master, which it never lets go', () => {
    expect(severities(withMasters(1))).toEqual(['blocker']);
    expect(find(withMasters(1))[0]!.message).toContain('a single master node');
  });
});

describe('a Postgres primary', () => {
  const member = (name, node, labels) =>
    pod(name, {
      node,
      owner: 'StatefulSet/db',
      labels,
      spec: { nodeSelector: name === 'other' ? { 'kubernetes.io/hostname': node } : {} },
    });

  it.each([
    ['a replica on another node', 'worker2', { 'cnpg.io/instanceRole': 'replica' }, 'warning'],
    ['a replica tied to the same node', 'worker', { 'cnpg.io/instanceRole': 'replica' }, 'blocker'],
    ['only a pooler', 'worker2', { 'cnpg.io/poolerName': 'pool' }, 'blocker'],
  ])('of CloudNativePG with %s', (_name, node, labels, severity) => {
    const [cluster, primary] = [{ 'cnpg.io/cluster': 'db' }, { 'cnpg.io/instanceRole': 'primary' }];
    const pods = [
      member('db-1', 'worker', { ...cluster, ...primary }),
      member('other', node, { ...cluster, ...labels }),
    ];
    const [draft] = find({ pods, budgets: [over('db-primary', primary, { minAvailable: 1 })] });
    expect(draft).toMatchObject({ severity, fix: expect.not.stringMatching(CHANGES_A_BUDGET) });
  });

  it("of Zalando's is moved when alone, and stays when its replica is broken", () => {
    const primary = member('db-0', 'worker', { 'spilo-role': 'master' });
    const broken = pod('db-1', { node: 'worker2', owner: 'StatefulSet/db', ready: false });
    const budgets = [over('postgres-db-pdb', { 'spilo-role': 'master' }, { minAvailable: 1 })];
    expect(severities({ pods: [primary], budgets })).toEqual(['warning']);
    expect(severities({ pods: [primary, broken], budgets })).toEqual(['blocker']);
  });
});

it.each([
  ['Kafka', true, 'warning'],
  ['Kafka', false, 'blocker'],
  ['KafkaConnect', true, 'blocker'],
])("Strimzi's %s, with a Drain Cleaner: %s", (kind, installed, severity) => {
  const labels = { 'strimzi.io/kind': kind, 'strimzi.io/cluster': 'events' };
  const pods = replicas('events', BOTH, { labels, owner: 'StrimziPodSet/events' });
  const cleaner = { metadata: { name: 'cleaner' }, webhooks: [{ name: 'strimzi-drain-cleaner.strimzi.io' }] };
  const budgets = [over('events-kafka', labels, { minAvailable: 2 })];
  expect(severities({ pods, budgets, validatingWebhooks: installed ? [cleaner] : [] })).toEqual([severity]);
});

it.each([
  [BOTH, 'warning'],
  [['worker'], 'blocker'],
])('Longhorn on %j is a %s', (nodes, severity) => {
  const labelsOn = (node) => ({ 'longhorn.io/component': 'instance-manager', 'longhorn.io/node': node });
  const pods = nodes.map((node) =>
    pod(`im-${node}`, { node, owner: `InstanceManager/${node}`, labels: labelsOn(node) }),
  );
  const budgets = nodes.map((node) => over(`instance-manager-${node}`, labelsOn(node), { minAvailable: 1 }));
  expect(severities({ pods, budgets })).toEqual([severity]);
});

it.each([
  ['allows nothing', replicas('db', BOTH), { minAvailable: 2 }],
  ['cannot count its pods', replicas('db', BOTH, { owner: 'Job/db' }), { maxUnavailable: 1 }],
  [
    'is spent',
    [...replicas('db', BOTH), pod('db-9', { node: 'cp', ready: false, labels: { app: 'db' } })],
    { minAvailable: 2 },
  ],
  [
    'waits for room',
    replicas('db', ['worker', 'worker'], { spec: { nodeSelector: { 'kubernetes.io/hostname': 'worker' } } }),
    { minAvailable: 1 },
  ],
])("an unknown operator's budget that %s blocks, and is left alone", (_name, pods, limit) => {
  const owned = budget('db', limit);
  owned.metadata.ownerReferences = [{ apiVersion: 'example.test/v1', kind: 'Database', name: 'db', controller: true }];
  expect(severities({ pods, budgets: [owned] })).toEqual(['blocker']);
});
