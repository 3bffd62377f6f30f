import { describe, expect, it } from 'vitest';
import { runPreflight } from '../../../preflight/run.ts';
import { workloadChecks } from '../../../preflight/workloads/index.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { budget, deployment, meta, node, pod, replicas, snapshot } from '../../support/index.ts';
import { withAdviceRules } from '../../support/advice-rules.ts';

const BOTH = ['worker', 'worker2'];
const NODES = ['cp', ...BOTH];
const HOSTNAME = 'kubernetes.io/hostname';

function judge(add, settings = {}, version?: string) {
  const input = { from: '1.32.3', to: '1.33.4', chosen: new Set(NODES), toDrain: NODES };
  return runPreflight(
    { ...input, snapshot: snapshot({ add, version }), settings: { ...DEFAULT_SETTINGS, ...settings } },
    withAdviceRules(workloadChecks),
  );
}

const rows = (...args: Parameters<typeof judge>) =>
  judge(...args).workloads!.map(({ severity, risk }) => `${severity} ${risk}`);
const mounting = (volume, readOnly?: boolean) => ({
  volumes: [{ name: 'data', ...volume }],
  containers: [{ name: 'main', volumeMounts: [{ name: 'data', readOnly }] }],
});
const claim = mounting({ persistentVolumeClaim: { claimName: 'data' } });
const volume = (spec) => ({
  metadata: { name: 'pv' },
  spec: { claimRef: meta('data'), accessModes: ['ReadWriteOnce'], ...spec },
});

describe('data on a node', () => {
  const db = (spec, name = 'db') => pod(`${name}-0`, { node: 'worker', owner: `StatefulSet/${name}`, spec });
  const folder = (path, readOnly?: boolean) => mounting({ hostPath: { path } }, readOnly);
  const LOST = ['blocker data-left-behind'];

  it.each([
    ['a hostPath PersistentVolume', [db(claim)], { hostPath: { path: '/srv/db' } }, LOST],
    ['a network volume', [db(claim)], { csi: { driver: 'disk' } }, []],
    ['a hostPath folder', [db(folder('/srv/db'))], {}, LOST],
    ['one that is only read', [db(folder('/srv/db', true))], {}, []],
    ["the node's logs", [db(folder('/var/log/pods'))], {}, []],
    ['a pod tied to its node', [db({ ...folder('/srv/db'), nodeSelector: { [HOSTNAME]: 'worker' } })], {}, []],
    [
      'replicas that have a folder on each node',
      replicas('web', BOTH, { spec: folder('/srv') }),
      {},
      ['warning data-left-behind'],
    ],
  ])('%s', (_name, pods, spec, expected) =>
    expect(rows({ pods, persistentVolumes: [volume(spec)] })).toEqual(expected),
  );

  it('has advice that, followed as printed, leaves no blocker', () => {
    const add = (more = {}) => ({
      pods: [db(claim)],
      persistentVolumes: [volume({ hostPath: { path: '/srv/db' }, ...more })],
    });
    const { fix } = judge(add()).findings.find(({ check }) => check === 'node-local-data')!;
    const patched = add(JSON.parse(/-p '(.*)'/.exec(fix)![1]!).spec);
    const { findings } = judge(patched, { ignore: { [/--ignore (\S+)\./.exec(fix)![1]!]: '' } });
    expect(findings.map(({ check, severity }) => [check, severity])).toEqual([['drain-blockers', 'warning']]);
  });

  it('is ignored for one workload, and still blocks for the next', () => {
    const pods = [db(folder('/a')), db(folder('/b'), 'queue')];
    const { workloads, findings } = judge({ pods }, { ignore: { 'node-local-data:default/db': 'it is NFS' } });
    expect(workloads).toMatchObject([
      { object: 'StatefulSet/default/db', severity: 'warning' },
      { object: 'StatefulSet/default/queue', severity: 'blocker' },
    ]);
    expect(findings.map(({ lowered }) => lowered)).toEqual(['ignored: it is NFS', undefined]);
  });
});

it.each(['default/a-pdb', 'default/a', 'Deployment/default/a'])(
  'one budget is ignored as %s, and no other with it',
  (name) => {
    const add = {
      pods: ['a', 'b'].flatMap((name) => replicas(name, BOTH)),
      budgets: ['a', 'b'].map((name) =>
        budget(`${name}-pdb`, { minAvailable: 2, selector: { matchLabels: { app: name } } }),
      ),
    };
    expect(rows(add, { ignore: { [`pdb-blockers:${name}`]: '' } })).toEqual([
      'warning stalls-drain',
      'blocker stalls-drain',
    ]);
  },
);

describe('a running Job', () => {
  const pods = [pod('report-x', { node: 'worker2', owner: 'Job/report' })];
  const onDisruption = (action) => ({ rules: [{ action, onPodConditions: [{ type: 'DisruptionTarget' }] }] });

  it.each([
    [{ backoffLimit: 0 }, 0, 'job-fails'],
    [{ backoffLimit: 2 }, 2, 'job-fails'],
    [{ backoffLimit: 2 }, 1, 'job-restarts'],
    [{ backoffLimitPerIndex: 0 }, 0, 'job-fails'],
    [{ backoffLimit: 0, podFailurePolicy: onDisruption('Ignore') }, 0, 'job-restarts'],
    [{ podFailurePolicy: onDisruption('FailJob') }, 0, 'job-fails'],
  ])('with %j and %i failures: %s', (spec, failed, risk) => {
    expect(rows({ pods, jobs: [{ metadata: meta('report'), spec, status: { failed } }] })).toEqual([`warning ${risk}`]);
  });

  it('is at no risk when it is waited for', () => expect(rows({ pods }, { waitForJobsSeconds: 60 })).toEqual([]));
});

describe('a Service', () => {
  const services = [{ metadata: meta('web'), spec: { selector: { app: 'web' } } }];
  const app = (on, podSpec = {}, spec = {}) => {
    const web = deployment('web', { replicas: on.length, podSpec });
    return {
      services,
      pods: replicas('web', on, { spec: podSpec }),
      deployments: [{ ...web, spec: { ...web.spec, ...spec } }],
    };
  };

  it('with one replica is dark in each drain that moves it, for as long as its pod took to start', () => {
    const add = app(['worker']);
    add.pods[0]!.metadata.creationTimestamp = '2026-01-01T00:00:00Z';
    add.pods[0]!.status!.conditions![0]!.lastTransitionTime = '2026-01-01T00:00:38Z';
    expect(judge(add).workloads).toMatchObject([
      { object: 'Service/default/web', risk: 'outage', nodes: BOTH, seconds: 40 },
    ]);
  });

  it('with two on one node stays up, unless they fit nowhere else', () => {
    expect(rows(app(['worker', 'worker']))).toEqual([]);
    const { workloads } = judge(app(['worker', 'worker'], { nodeSelector: { [HOSTNAME]: 'worker' } }));
    expect(workloads).toMatchObject([{ summary: expect.stringContaining('until its node is back') }]);
  });

  it.each([{ minAvailable: 1 }, { maxUnavailable: 0 }])(
    'under %j is advised to surge, which ends every risk',
    (limit) => {
      const add = { ...app(['worker']), budgets: [budget('web', limit)] };
      expect(judge(add).findings).toMatchObject([{ severity: 'blocker', fix: expect.stringContaining('--surge') }]);
      expect(judge(add, { surge: true }).findings).toEqual([]);
      expect(rows(add, { surge: true }, '1.21.14')).toEqual('minAvailable' in limit ? [] : ['blocker stalls-drain']);
    },
  );

  it.each([
    ['Recreate', app(['worker'], {}, { strategy: { type: 'Recreate' } })],
    ['maxSurge', app(['worker'], {}, { strategy: { rollingUpdate: { maxSurge: '0%' } } })],
    ['ports', app(['worker'], { containers: [{ name: 'main', ports: [{ hostPort: 80 }] }] })],
    ['one node at a time', { ...app(['worker'], claim), persistentVolumes: [volume({ csi: { driver: 'disk' } })] }],
    [
      'no room',
      {
        ...app(['worker']),
        resourceQuotas: [{ metadata: meta('q'), status: { hard: { pods: '1' }, used: { pods: '1' } } }],
      },
    ],
  ])('gets no extra pod, and is told why: %s', (words, add) => {
    expect(judge(add, { surge: true }).findings).toMatchObject([
      { check: 'service-outage', fix: expect.stringContaining(words) },
    ]);
  });
});

describe('a replacement', () => {
  it.each([
    [undefined, ['blocker stalls-drain']],
    ['Honor', []],
  ])(
    "in a zone's spread, with the zone's one worker cordoned and nodeTaintsPolicy %s",
    (nodeTaintsPolicy, expected) => {
      const constraint = { topologyKey: 'zone', maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule', nodeTaintsPolicy };
      const spec = { topologySpreadConstraints: [{ ...constraint, labelSelector: { matchLabels: { app: 'web' } } }] };
      const nodes = BOTH.map((zone) => node(zone, { labels: { zone } }));
      const add = {
        nodes,
        pods: replicas('web', [...BOTH, ...BOTH], { spec }),
        budgets: [budget('web', { maxUnavailable: 1 })],
      };
      const cluster = snapshot({ resources: { nodes: [], pods: [] }, add });
      const input = { from: '1.32.3', to: '1.33.4', chosen: new Set(BOTH), toDrain: BOTH, settings: DEFAULT_SETTINGS };
      const { workloads } = runPreflight({ ...input, snapshot: cluster }, workloadChecks);
      expect(workloads!.map(({ severity, risk }) => `${severity} ${risk}`)).toEqual(expected);
    },
  );

  it.each([
    ['that is just full', { pods: '1' }, { pods: '1' }, []],
    ['that was lowered below its use', { pods: '1' }, { pods: '2' }, ['blocker not-replaced']],
    ['that is newer than the pod, and needs limits', { 'limits.cpu': '4' }, {}, ['blocker not-replaced']],
  ])('under a quota %s', (_name, hard, used, expected) => {
    const resourceQuotas = [{ metadata: meta('quota'), status: { hard, used } }];
    expect(rows({ pods: replicas('web', ['worker']), resourceQuotas })).toEqual(expected);
  });
});

it.each([
  [{ finalizers: ['example.test/keep'], deletionTimestamp: '2026-01-15T11:00:00Z' }, 30, ['blocker stuck-terminating']],
  [{ finalizers: ['example.test/keep'], deletionTimestamp: '2026-01-15T11:59:50Z' }, 30, ['warning finalizer']],
  [{ finalizers: ['batch.kubernetes.io/job-tracking'] }, 600, []],
  [{}, 601, ['warning long-grace-period']],
])('a pod with %j and a grace period of %i s', (metadata, terminationGracePeriodSeconds, expected) => {
  expect(rows({ pods: replicas('web', ['worker'], { metadata, spec: { terminationGracePeriodSeconds } }) })).toEqual(
    expected,
  );
});
