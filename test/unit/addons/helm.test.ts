import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { droppedValues, hiding, safeError } from '../../../src/addons/helm/values.ts';
import { objects } from '../../../src/kube/objects.ts';
import { waitsOnlyForDownNodes } from '../../../src/kube/rollout.ts';
import { stepsOf } from '../../../src/model/stage.ts';
import { addonMoves } from '../../../src/open-changes/kinds/addon-moves.ts';
import { withAddons } from '../../../src/operations/survey-addons.ts';
import { makePlan } from '../../../src/plan/plan.ts';
import { settingsToRecord } from '../../../src/plan/recorded-settings.ts';
import { planSteps } from '../../../src/plan/steps.ts';
import { parseObjects } from '../../../src/read/helm/program.ts';
import { digestOfValues } from '../../../src/read/helm/releases.ts';
import { openSource } from '../../../src/read/helm/sources.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { chartSources, extras } from '../../../src/settings/with.ts';
import { FakeKube } from '../../support/fake-kube.ts';
import { configMap, daemonSet, node, pod, snapshot } from '../../support/index.ts';
import type { Item } from './support.ts';

/** A release `web` at the first of these versions. Each is `CHART`, or `CHART APP`, or `CHART APP KUBE_VERSION`. */
function planning(image: string, versions: string[], { to = '1.34.3', item = 'web', isRead = true } = {}) {
  const offered = versions
    .map((each) => each.split(' '))
    .map(([version, appVersion = version, kubeVersion]) => ({ version, appVersion, kubeVersion }));
  const metadata = {
    ...{ name: 'web', namespace: 'shop', labels: { 'helm.sh/chart': `site-${offered[0].version}` } },
    annotations: { 'meta.helm.sh/release-name': 'web' },
  };
  const spec = { template: { spec: { containers: [{ name: 'main', image: `${image}:v${offered[0].appVersion}` }] } } };
  const install = {
    name: 'web',
    namespace: 'shop',
    chart: 'site',
    running: offered[0],
    workloads: ['Deployment/shop/web'],
  };
  const charts = isRead ? { inputs: { 'helm:web': { install, offered, source: '@own' } } } : undefined;
  const read = snapshot({ add: { deployments: [{ metadata, spec }] }, charts });
  const request: Item = { to, settings: { ...DEFAULT_SETTINGS, with: { helm: item.split(',') } } };
  const plan = makePlan(read, request);
  return {
    ...{ read, request, plan },
    route: plan.steps.flatMap(({ installs, hop }) => (installs ? `${installs.version} for ${hop}` : [])),
    findings: plan.findings.filter(({ check }) => /^(helm-upgrade|addon-compatibility)$/.test(check)),
  };
}

describe('the version of a chart', () => {
  it('follows our table by the version of the program, a minor at a time where its project asks for that', () => {
    const versions = [
      '3.0.0 1.16.5',
      '3.1.0 1.17.1',
      '3.1.1 1.17.4',
      '4.0.0 1.18.2',
      '4.1.0 1.19.1',
      '4.2.0 1.21.0',
      '5.0.0 9.0.0',
    ];
    const { route, findings } = planning('quay.io/jetstack/cert-manager-controller', versions);
    expect(route).toEqual(['3.1.1 for 1.33', '4.0.0 for 1.33', '4.1.0 for 1.33', '4.2.0 for 1.34.3']);
    expect(findings.map(({ check }) => check)).not.toContain('addon-compatibility');
  });

  it.each([
    ['the newest of its major version', ['1.0.0', '1.9.0', '2.0.0'], 'web', ['1.9.0 for 1.34.3']],
    ['another major version if it is named', ['1.0.0', '1.9.0', '2.0.1', '2.1.0'], 'web=2.0', ['2.0.1 for 1.34.3']],
    [
      'one that admits both ends of the hop',
      ['1.0.0', '1.1.0 1 >=1.33.0-0,<1.35.0', '1.2.0 1 >=1.34.0-0'],
      'web',
      ['1.1.0 for 1.34.3'],
    ],
    ['none that needs a later patch release', ['1.0.0', '1.1.0 1 <1.34.0||>=1.34.5'], 'web', []],
  ])('is %s', (_title, versions, item, route) => {
    expect(planning('example/web', versions, { item }).route).toEqual(route);
  });

  it.each([
    ['web=0.9.0', 'would be a downgrade'],
    ['web=1.5.0', 'has no chart 1.5.0'],
    ['web=1.1.0', 'needs Kubernetes >=1.40.0'],
  ])('blocks %s', (item, problem) => {
    expect(planning('example/web', ['1.0.0', '1.1.0 1 >=1.40.0'], { item }).findings).toMatchObject([
      { severity: 'blocker', evidence: [expect.stringContaining(problem)] },
    ]);
  });

  it('is a warning if none supports the target', () => {
    expect(planning('example/web', ['1.0.0 1 <1.34.0']).findings).toMatchObject([
      { severity: 'warning', message: expect.stringContaining('not known to support Kubernetes 1.34') },
    ]);
  });

  it('is that of the later item, if two name the same release', () => {
    const { route } = planning('example/web', ['1.0.0'], { item: 'web=1.1.0,shop/web=1.2.0', isRead: false });
    expect(route).toEqual(['1.2.0 for 1.34.3']);
  });

  it('comes from the labels in a dump, where the plan says that it is incomplete', () => {
    const { route, plan } = planning('example/web', ['1.0.0'], { item: 'web=1.2.0', isRead: false });
    expect(route).toEqual(['1.2.0 for 1.34.3']);
    expect(plan.partial).toContainEqual({ check: 'helm-upgrade', reason: expect.stringContaining('was not rendered') });
  });
});

it('`stage` only pulls the images of a chart', () => {
  const { read, request } = planning('example/web', ['1.0.0', '1.1.0']);
  read.charts!.inputs['helm:web'].reviews = { '1.1.0': { crds: [] } as Item };
  const steps = stepsOf(planSteps(read, { ...request, ahead: true }).stages);
  expect(steps.filter(({ action }) => action.type === 'helm').map(({ id }) => id)).toEqual(['helm-web-1.1.0/pull']);
});

it('names the values that a chart has dropped, and no key of a free map or that it never knew', () => {
  const old = {
    defaults: { a: { b: 1, c: 1, d: 1 }, notes: {}, gone: { x: 1 } },
    text: '.Values.tunnel .Values.debug',
  };
  const next = { defaults: { a: { b: 1 }, notes: {} }, text: '.Values.a.d .Values.debug' };
  const values = { a: { b: 2, c: 2, d: 2 }, notes: { mine: 1 }, gone: { x: 2 }, tunnel: 1, debug: 1, hunter2: 1 };
  expect(droppedValues(values, old, next)).toEqual(['a.c', 'gone', 'tunnel']);
});

it.each([
  'at <fail>: bad key s3cr3t-Word',
  `data: ${btoa('s3cr3t-Word')}`,
  'line two-s3cr3t of the key',
  'the Secret has made-s3cr3t',
  'cannot unmarshal !!str `s3cr3t-...` into int',
  'metadata.labels: Invalid value: "s3cr3t": too long',
  'patch: Invalid value: "{\\"data\\":{\\"a\\":\\"s3cr3t\\"}}": wrong',
  'spec.selector: Invalid value: v1.LabelSelector{MatchLabels:map[string]string{"a":"s3cr3t"}}: field is immutable',
  "at '/pin': 's3c' does not match pattern",
  'wrong type for value map[user:s3cr3t]',
])('an error keeps no value: %s', (message) => {
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'a' }, data: { key: btoa('made-s3cr3t') } };
  const hide = hiding({ word: 's3cr3t-Word', list: [{ key: 'one\ntwo-s3cr3t' }], pin: 's3c' }, [secret]);
  expect(safeError(message, hide)).toMatch(/^(?!.*(s3c|czNj)).*REDACTED/);
});

it('the digest of values tells an empty list from none, and ignores the order of keys', () => {
  const digest = digestOfValues({ a: { b: 1, c: [] }, d: 2 });
  expect(digestOfValues({ d: 2, a: { c: [], b: 1 } })).toBe(digest);
  expect(digestOfValues({ a: { b: 1 }, d: 2 })).not.toBe(digest);
});

it('a file or a broken chart as the source is a plain error', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'chart-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'Chart.yaml'), 'name: [');
  await expect(openSource(folder, 'site')).rejects.toThrow(`Chart.yaml in ${folder} is not valid YAML`);
  await expect(openSource(join(folder, 'Chart.yaml'), 'site')).rejects.toThrow('is neither a folder nor');
});

it('a run records each release by its name in --with', () => {
  const settings = { ...DEFAULT_SETTINGS, with: { os: true as const, helm: ['web=1.2.3', 'apps/db'] } };
  expect(settingsToRecord(settings).with).toEqual(['os', 'helm:web', 'helm:apps/db']);
});

it.each([
  ['calico', 'calico-node', 'quay.io/calico/node:v3.30.7'],
  ['flannel', 'kube-flannel-ds', 'ghcr.io/flannel-io/flannel:v0.26.7'],
  ['cilium', 'cilium', 'quay.io/cilium/cilium:v1.17.18'],
])('%s that has only the label of Argo CD 2 is left to Argo CD', async (addon, name, image) => {
  const metadata = { name, namespace: 'kube-system', labels: { 'app.kubernetes.io/instance': 'network' } };
  const spec = { template: { spec: { containers: [{ name, image }] } } };
  const request: Item = { to: '1.33.4', settings: { ...DEFAULT_SETTINGS, with: { [addon]: true } } };
  const plan = makePlan(await withAddons(snapshot({ add: { daemonSets: [{ metadata, spec }] } }), request), request);
  const titles = stepsOf(plan.stages.filter(({ kind }) => kind === 'addon')).map(
    ({ title }) => title.split(' has ')[0],
  );
  expect([...new Set(titles)]).toEqual(['Wait until the Argo CD application network']);
});

it('reads a manifest as Kubernetes does, and does not quote one that is broken', () => {
  expect(
    parseObjects('---\n---\nkind: A\nmetadata: {name: a}\nmode: 0644\nwanted: yes\nday: 2020-01-01', 'It'),
  ).toMatchObject([{ mode: 0o644, wanted: true, day: '2020-01-01' }]);
  expect(() => parseObjects('a: s3cr3t: [', 'It')).toThrow(/^It is not valid YAML.$/);
});

it('takes releases from the flag and from a list, and refuses what could be a flag of helm', () => {
  const wanted = { os: true, helm: ['web', 'apps/db=1.2.3'] };
  expect(extras.parse!('helm:apps/db=1.2.3', extras.parse!('os,helm:web'))).toEqual(wanted);
  expect([extras.stored.parse(wanted), extras.show!(wanted as Item)]).toEqual([
    wanted,
    'os,helm:web,helm:apps/db=1.2.3',
  ]);
  for (const item of ['helm', 'helm:', 'helm:--debug', 'helm:web=latest'])
    expect(() => extras.parse!(item)).toThrow("a release's name");
  expect(() => chartSources.parse!('web=https://me:word@charts.example')).toThrow('A login belongs in');
});

it.each([
  ['is on a node that is down', [true, false], true],
  ['is on a node that is Ready', [true, true], false],
  ['is not the only one', [false, false], false],
])("a DaemonSet's rollout may end without a pod that %s: %j", async (_title, [isFirstReady, isNodeReady], ends) => {
  const labels = { app: 'agent' };
  const kube = new FakeKube({
    daemonsets: [daemonSet('shop/agent', { replicas: 2, ready: Number(isFirstReady) })],
    nodes: [node('a'), node('b', { ready: isNodeReady })],
    pods: [
      pod('shop/a', { node: 'a', labels, ready: isFirstReady }),
      pod('shop/b', { node: 'b', labels, ready: false }),
    ],
  });
  expect(
    await waitsOnlyForDownNodes(objects({ kube }), { resource: 'daemonSets', namespace: 'shop', name: 'agent' }),
  ).toBe(ends);
});

it('reads a record in format 1, lists it as open, and plans its end without --with', async () => {
  const stored =
    '{"key":"helm:web","name":"web","namespace":"shop","chart":"site","source":"@own","from":"1.0.0","to":"1.1.0","digest":"ab","extraValues":{},"formatVersion":1,"revision":3,"back":true}';
  const kube = new FakeKube({ configmaps: [configMap('kube-system/kubeadm-upgrade-helm', { 'move.json': stored })] });
  expect(await addonMoves.list(kube as Item, { resume: 'upgrade apply' } as Item)).toMatchObject([
    { description: expect.stringContaining('web to 1.1.0 is being undone'), finish: 'upgrade apply' },
  ]);
  const request = { to: '1.32.3', settings: DEFAULT_SETTINGS };
  const { stages } = makePlan(await withAddons(snapshot(), request, kube), request);
  expect(stages[0]).toMatchObject({ kind: 'recover', steps: [{ command: 'helm rollback web 3 -n shop --wait' }] });
});
