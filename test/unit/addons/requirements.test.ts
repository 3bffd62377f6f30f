import { expect, it } from 'vitest';
import { Site } from './site.ts';
import { type Item, NEW, OLD, podOf, release, releasesFolder } from './support.ts';

const custom = (apiVersion: string, kind: string, spec: object): Item => ({
  ...{ apiVersion, kind, metadata: { name: 'default' }, spec },
});
const pool = (vxlanMode: string) => custom('crd.projectcalico.org/v1', 'IPPool', { cidr: '10.244.0.0/16', vxlanMode });
const felix = (bpfEnabled: boolean) => custom('crd.projectcalico.org/v1', 'FelixConfiguration', { bpfEnabled });
const installation = (encapsulation: string) =>
  custom('operator.tigera.io/v1', 'Installation', {
    calicoNetwork: { linuxDataplane: 'BPF', ipPools: [{ cidr: '10.244.0.0/16', encapsulation }] },
  });
const routeOf = async (site: Site) =>
  (await site.plan()).steps.filter(({ id }) => id.endsWith('/roll')).map(({ id }) => id.split('/')[0]);

it.each([
  ['3.30.3', [felix(true), pool('Always')], [OLD, NEW]],
  ['3.29.7', [felix(true), pool('CrossSubnet')], [OLD, NEW]],
  ['3.30.6', [installation('VXLANCrossSubnet')], [OLD, NEW]],
  [OLD, [felix(true), pool('Always')], [NEW]],
  ['3.30.3', [felix(false), pool('Always')], [NEW]],
  ['3.30.3', [felix(true), pool('Never')], [NEW]],
  ['3.30.3', [installation('IPIP')], [NEW]],
])('from %s, only eBPF with VXLAN goes through 3.30.7: %#', async (running, more, route) => {
  const site = new Site([...release(running), ...more], { calicoManifests: releasesFolder(running, OLD, NEW) });
  expect(await routeOf(site)).toEqual(route.map((each) => `calico-${each}`));
});

it('makes both moves in one run, so that no node on 3.31 meets one before 3.30.7', async () => {
  const calicoManifests = releasesFolder('3.30.3', OLD, NEW);
  const site = new Site([...release('3.30.3'), felix(true), pool('Always')], { calicoManifests });
  const mixes = new Set<string>();
  site.api.afterWrite = () => void mixes.add([...new Set(Object.values(site.api.versions()))].toSorted().join());
  await site.run();
  expect([...mixes]).toEqual(['3.30.3', `3.30.3,${OLD}`, OLD, `${OLD},${NEW}`, NEW]);
  expect(podOf(site.api.everything).containers[0].image).toBe(`quay.io/calico/node:v${NEW}`);
});

it('blocks when the folder lacks the release in between, and says why it is needed', async () => {
  const calicoManifests = releasesFolder('3.30.3', NEW);
  const [blocker] = await new Site([...release('3.30.3'), felix(true), pool('Always')], { calicoManifests }).findings();
  expect(blocker).toMatchObject({ severity: 'blocker', message: expect.stringContaining(OLD) });
  expect(blocker.evidence.join()).toContain('With eBPF and VXLAN');
});

it.each([
  ['3.28.0', true, '4.18.0-553.el8_10.x86_64', ['3.28.5'], false],
  ['3.28.0', '3.29', '5.4.0-200-generic', ['3.29.7'], true],
  ['3.29.0', true, '5.4.0-200-generic', ['3.29.7'], true],
  ['3.28.0', true, '5.10.0-33-amd64', ['3.29.7'], false],
  ['3.28.5', true, '5.4.0-200-generic', [], true],
])('from %s, asked for %s, on Linux %s, it takes %j', async (running, calico, kernel, route, saysWhy) => {
  const calicoManifests = releasesFolder(running, '3.28.5', '3.29.7');
  const site = new Site(release(running), { with: { calico }, calicoManifests });
  Object.assign(site, { version: '1.30.2', kernel });
  expect(await routeOf(site)).toEqual(route.map((each) => `calico-${each}`));
  expect(JSON.stringify(await site.findings()).includes('ask for Linux 5.10')).toBe(saysWhy);
});
