import { expect, it } from 'vitest';
import { calico } from '../../../src/addons/calico/index.ts';
import { namedRelease, routeOf as addonRoute } from '../../../src/addons/route.ts';
import { unapprovedSteps } from '../../../src/plan/approval/compare.ts';
import { approvalOf } from '../../../src/plan/approval/save.ts';
import { toPlanJson } from '../../../src/report/json.ts';
import { snapshot } from '../../support/index.ts';
import { Site } from './site.ts';
import {
  containersIn,
  crd,
  folderWith,
  type Item,
  named,
  NEW,
  OLD,
  operatorRelease,
  podOf,
  release,
  releasesFolder,
} from './support.ts';

function routeOf(running: string, from: number, to: number, wanted?: string) {
  const hops = Array.from({ length: Math.max(1, to - from) }, (_, index) => ({
    from: `1.${from + index}`,
    to: `1.${Math.min(to, from + index + 1)}`,
  }));
  const offered = calico.releases.known;
  const named = wanted && namedRelease(wanted, offered);
  return addonRoute(calico, { running, hops, offered, named, snapshot: snapshot() });
}

it.each([
  ['3.30.3', 32, 33, undefined, '3.31.7 before 1.33'],
  ['3.30.3', 33, 34, undefined, '3.31.7 before 1.34'],
  ['3.30.3', 34, 34, undefined, '3.32.1 before 1.34'],
  ['3.31.7', 32, 33, undefined, ''],
  ['3.32.1', 32, 33, undefined, ''],
  ['3.33.0', 35, 36, undefined, ''],
  ['3.32.1', 36, 37, undefined, '3.33.0 before 1.37'],
  ['3.31.7', 37, 38, undefined, ''],
  ['3.25.0', 27, 34, undefined, '3.28.5 before 1.29, 3.29.7 before 1.31, 3.31.7 before 1.33'],
  ['3.28.0', 30, 34, '3.30', '3.29.7 before 1.31, 3.30.7 before 1.33'],
  ['3.30.3', 33, 34, '3.32.0', '3.32.0 after 1.34'],
  ['3.28.0', 30, 34, '3.29.2', '3.29.2 before 1.31'],
  ['3.26.0', 32, 34, '3.28', '3.28.5 before 1.33'],
])('Calico %s, from 1.%i to 1.%i, asked for %s: %s', (running, from, to, wanted, expected) => {
  const moves = routeOf(running, from, to, wanted);
  expect(moves.map((move) => `${move.to} ${move.after ? 'after' : 'before'} ${move.hop}`).join(', ')).toBe(expected);
});

it('comes to the same route when it is planned again after each hop', () => {
  for (const wanted of [undefined, '3.29', '3.31.2', '3.32']) {
    const whole = routeOf('3.25.0', 26, 35, wanted);
    for (let minor = 27; minor < 35; minor++) {
      const done = whole.filter(({ hop }) => hop <= `1.${minor}`);
      expect(routeOf(done.at(-1)?.to ?? '3.25.0', minor, 35, wanted)).toEqual(whole.slice(done.length));
    }
  }
});

const kindsOf = (plan: Item) => [...new Set(toPlanJson(plan).stages.map(({ kind }) => kind))].join(' ');
const rolls = ({ steps }: Item) => steps.filter(({ id }) => id.endsWith('/roll')).map(({ id, hop }) => `${id} ${hop}`);
const blockerOf = async (site: Site, more = {}) =>
  (await site.findings(more)).find(({ severity }) => severity === 'blocker');

it('moves Calico after all that changes nothing, and before the backup', async () => {
  const site = new Site();
  expect(kindsOf(await site.plan({ to: '1.33.4' }))).toMatch(
    /^first-gates download copies rehearsal calico backup control-plane/,
  );
  expect(kindsOf(await site.plan())).toBe('first-gates calico last-gates');
});

it('keeps the IDs and kinds of its steps in the JSON', async () => {
  const steps = toPlanJson(await new Site().plan()).steps.slice(1, -1);
  expect(steps.map(({ id, kind }) => `${id} ${kind}`)).toEqual([
    'calico-3.31.7/try calico-try',
    'calico-3.31.7/crds calico-crds',
    'calico-3.31.7/save calico-save',
    'calico-3.31.7/permissions calico-grant',
    'calico-3.31.7/roll calico-roll',
    'calico-3.31.7/finish calico-finish',
  ]);
});

it('shows the difference, the edits and the conflicts, and keeps the manifests out of the JSON', async () => {
  const objects = release(OLD);
  named(objects, 'ConfigMap').data.mtu = '1400';
  podOf(objects, 'Deployment').containers[0].env[0].value = 'mine';
  const next = [...release(NEW), crd('large.crd.projectcalico.org', 'x'.repeat(500_000))];
  const site = new Site(objects, {
    calicoManifests: folderWith({ [`v${OLD}/calico.yaml`]: release(OLD), 'calico.yaml': next }),
  });
  const [conflict, edits, move] = await site.findings();
  expect(conflict.evidence).toEqual([
    'Deployment/calico-kube-controllers containers[main].env[LOOPS]: keeps REDACTED; the release has REDACTED',
  ]);
  expect(edits.evidence).toEqual(['~ ConfigMap/calico-config mtu: 0 → 1400']);
  expect(move.evidence).toEqual(
    expect.arrayContaining([
      `~ image docker.io/calico/node:v${OLD} → quay.io/calico/node:v${NEW}`,
      '~ ConfigMap/calico-config cni_network_config.cniVersion: 0.3.1 → 1.0.0',
      '- DaemonSet/calico-node initContainers[retired]',
      '+ ClusterRole/calico-node: get, list namespaces',
    ]),
  );
  expect(JSON.stringify(toPlanJson(await site.plan())).length).toBeLessThan(50_000);
});

it('judges each hop on the Calico that it will meet, and otherwise advises the flag', async () => {
  const site = new Site(release('3.28.0'), { calicoManifests: releasesFolder('3.28.0', '3.29.7', NEW) });
  site.version = '1.30.2';
  const untested = ({ findings }: Item) => findings.filter(({ check }) => check === 'cni-compatibility');
  const plan = await site.plan({ to: '1.33.4' });
  expect([rolls(plan), untested(plan)]).toEqual([['calico-3.29.7/roll 1.31', 'calico-3.31.7/roll 1.33.4'], []]);
  expect(JSON.stringify(plan.findings)).toContain(`node:v3.29.7 → quay.io/calico/node:v${NEW}`);
  site.settings.with = undefined;
  expect(untested(await site.plan({ to: '1.33.4' }))[0].fix).toContain('--with calico');
});

it('keeps to the lower end of a hop that is under way', async () => {
  const site = new Site(release(NEW), { calicoManifests: releasesFolder(NEW, '3.32.1') });
  site.version = '1.34.3';
  expect(rolls(await site.plan({ record: { from: '1.33.4', to: '1.34.3', state: 'stopped' } }))).toEqual([]);
  expect(rolls(await site.plan())).toEqual(['calico-3.32.1/roll 1.34.3']);
});

it('plans the same steps offline, says what it did not compare, and holds a run to the approved release', async () => {
  const site = new Site();
  const offline = await site.plan({}, { offline: true });
  expect(offline.partial).toContainEqual({ check: 'calico-upgrade', reason: expect.stringContaining('not compared') });
  const approval = approvalOf(offline, {}, site.settings, []);
  site.settings.calicoManifests = releasesFolder(OLD, NEW, '3.31.9');
  const approved = await site.plan({ approval });
  expect(approved.steps.map(({ id }) => id)).toEqual(offline.steps.map(({ id }) => id));
  expect(approved.comparison!.accepted).toEqual([expect.stringContaining(`reading the manifests of calico ${NEW}`)]);
  expect(unapprovedSteps(approval, (await site.plan()).stages)).toContainEqual(expect.stringContaining('3.31.9'));
});

it('refuses the approved release if its manifests have changed', async () => {
  const site = new Site();
  const approval = approvalOf(await site.plan(), {}, site.settings, []);
  expect((await site.plan({ approval })).comparison!.refused).toEqual([]);

  const more = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace: 'kube-system', name: 'more' } };
  const calicoManifests = folderWith({
    [`v${OLD}/calico.yaml`]: release(OLD),
    [`v${NEW}/calico.yaml`]: [...release(NEW), more],
  });
  const { comparison } = await new Site(release(OLD), { calicoManifests }).plan({ approval });
  expect(comparison!.refused).toEqual([`calico ${NEW}: its manifests have changed`]);
});

it("pins the running release's manifest too, unless an earlier release saved the plan", async () => {
  const site = new Site();
  const approval = approvalOf(await site.plan(), {}, site.settings, []);
  const calicoManifests = folderWith({
    [`v${OLD}/calico.yaml`]: release(OLD).filter(({ kind }) => kind !== 'ClusterRole'),
    [`v${NEW}/calico.yaml`]: release(NEW),
  });
  const refused = async () =>
    (await new Site(release(OLD), { calicoManifests }).plan({ approval })).comparison!.refused;
  expect(await refused()).toEqual([expect.stringContaining("the running version's manifest")]);
  for (const { installs } of approval.steps) if (installs) installs.digest = installs.digest!.split('/')[0];
  expect(await refused()).toEqual([]);
});

it.each([
  ['3.29', /would be a downgrade/],
  ['3.30.2', /would be a downgrade/],
  ['3.32', /holds no release of Calico 3.32/],
  ['3.31.1', /manifests of Calico 3.31.1 could not be read/],
])('blocks --with calico=%s, also when the check is ignored', async (calico, message) => {
  const site = new Site(release(OLD), { with: { calico }, ignore: { 'calico-upgrade': '' } });
  expect((await blockerOf(site)).message).toMatch(message);
});

it('blocks a cluster without Calico, an install in another namespace, and digests that cannot follow', async () => {
  expect((await blockerOf(new Site([]))).message).toBe('This cluster runs no Calico');
  const [elsewhere, pinned] = [release(OLD), release(OLD)];
  named(elsewhere, 'DaemonSet').metadata.namespace = 'network';
  expect((await blockerOf(new Site(elsewhere))).message).toContain('does not fit this install');
  for (const each of containersIn(pinned)) each.image += '@sha256:abc';
  expect((await blockerOf(new Site(pinned))).message).toContain('pinned by digest');
});

it("blocks when the old file is the user's edited copy, since the new one would undo the edits", async () => {
  const ours = release(OLD);
  named(ours, 'ConfigMap').data.mtu = '1400';
  podOf(ours).containers[0].env.push({ name: 'FELIX_MINE', value: '1' });
  for (const each of containersIn(ours)) each.image = each.image.replace('docker.io', 'own.example');
  const site = new Site(ours, {
    calicoManifests: folderWith({ [`v${OLD}/calico.yaml`]: ours, 'calico.yaml': release(NEW) }),
  });
  const findings = await site.findings();
  expect(findings[0]).toMatchObject({
    severity: 'blocker',
    evidence: [
      '~ ConfigMap/calico-config mtu: 1400 → 0',
      '- DaemonSet/calico-node containers[calico-node].env[FELIX_MINE]: 1',
    ],
  });
  expect(JSON.stringify(findings)).not.toContain('quay.io');
});

it('blocks the way to 3.32 while there are AdminNetworkPolicies, and no other way', async () => {
  const policy = {
    apiVersion: 'policy.networking.k8s.io/v1alpha1',
    kind: 'AdminNetworkPolicy',
    metadata: { name: 'deny' },
  };
  const site = new Site([...release(OLD), policy], { calicoManifests: releasesFolder(OLD, NEW, '3.32.1') });
  expect(await blockerOf(site)).toBeUndefined();
  site.version = '1.34.3';
  expect((await blockerOf(site)).objects).toEqual(['AdminNetworkPolicy/deny']);
});

it("blocks the way to 3.28 while one of Calico's objects owns something, and no other way", async () => {
  const ownerReferences = [{ apiVersion: 'projectcalico.org/v3', kind: 'NetworkSet', name: 'set' }];
  const owned = {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { namespace: 'shop', name: 'web', ownerReferences },
  };
  const from = (version: string) =>
    new Site([...release(version), owned], { calicoManifests: releasesFolder(version, NEW) });
  expect((await blockerOf(from('3.27.5'))).objects).toEqual(['PodDisruptionBudget/shop/web']);
  expect(await blockerOf(from('3.28.0'))).toBeUndefined();
});

it('warns of a plugin account of 3.26 that may not read ClusterInformation', async () => {
  const warnings = async (resources: string[]) => {
    const role = {
      ...named(release(NEW), 'ClusterRole'),
      metadata: { name: 'calico-cni-plugin' },
      rules: [{ apiGroups: [''], resources, verbs: ['get'] }],
    };
    const calicoManifests = folderWith({
      'v3.25.2/calico.yaml': release('3.25.2'),
      'calico.yaml': [...release(NEW), role],
    });
    return (await new Site(release('3.25.2'), { calicoManifests }).findings()).filter(
      ({ severity }) => severity === 'warning',
    );
  };
  expect(await warnings(['pods'])).toMatchObject([{ objects: ['ClusterRole/calico-cni-plugin'] }]);
  expect(await warnings(['pods', 'clusterinformations'])).toEqual([]);
});

function operatorInstall(annotations = {}): Item[] {
  const objects = [...operatorRelease(OLD), named(release(OLD), 'DaemonSet')];
  named(objects, 'DaemonSet').metadata.namespace = 'calico-system';
  named(objects, 'Deployment').metadata.annotations = annotations;
  return objects;
}

it('moves an install from Helm by its chart', async () => {
  const site = new Site(
    operatorInstall({ 'meta.helm.sh/release-name': 'net', 'meta.helm.sh/release-namespace': 'ops' }),
  );
  site.settings.with = { calico: NEW };
  const { steps } = await site.plan({}, { offline: true });
  expect(steps.flatMap(({ action }) => (action.type === 'helm' ? action.part : []))).toEqual(['try', 'crds', 'roll']);
  expect(steps.find(({ id }) => id === `calico-${NEW}/roll`)?.command).toMatch(
    /^helm get values net -n ops -o yaml \| helm upgrade net tigera-operator --repo \S+ --version 3.31.7 -n ops/,
  );
});

it('leaves an install to the GitOps controller that would set it back', async () => {
  const objects = release(OLD);
  named(objects, 'DaemonSet').metadata.labels = { 'kustomize.toolkit.fluxcd.io/name': 'cni' };
  const site = new Site(objects);
  site.settings.with = { calico: NEW };
  const { findings, stages } = await site.plan();
  expect(findings.map(({ message }) => message)).toContain(
    `Commit ${NEW} of Calico: the Flux Kustomization cni manages it`,
  );
  expect(stages.find(({ kind }) => kind === 'addon')?.steps.map(({ id }) => id)).toEqual([`calico-${NEW}/wait`]);
});

it.each([
  ['harbor.example/calico/node', true],
  ['quay.io/calico/node', false],
])("names 3.33's new images to an operator whose agent runs %s: %s", (image, warns) => {
  const agent = named(operatorInstall(), 'DaemonSet');
  agent.spec.template.spec.containers[0].image = `${image}:v3.32.1`;
  const context = {
    snapshot: snapshot({ add: { daemonSets: [agent] } }),
    install: { file: 'tigera-operator.yaml' },
    related: [],
  };
  const notes = calico.notes!.on({ from: '3.32.1', to: '3.33.0', hop: '1.37' }, context as never);
  expect(notes.some(({ fix }) => fix.includes('Mirror calico/calico'))).toBe(warns);
});

it("blocks an operator that takes digests until the new release's ImageSet exists", async () => {
  const imageSet = (version: string) => ({
    apiVersion: 'operator.tigera.io/v1',
    kind: 'ImageSet',
    metadata: { name: `calico-v${version}` },
  });
  const calicoManifests = folderWith({
    'tigera-operator.yaml': operatorRelease(NEW),
    'operator-crds.yaml': [crd('a.b')],
  });
  const having = (...versions: string[]) =>
    new Site([...operatorInstall(), ...versions.map(imageSet)], { calicoManifests });
  expect((await blockerOf(having(OLD))).message).toContain(`no ImageSet calico-v${NEW}`);
  expect(await blockerOf(having(OLD, NEW))).toBeUndefined();
});
