import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { withoutDefaults } from '../../../src/addons/merge/objects.ts';
import { FLANNEL_ARCHIVE } from '../../lab/build/flannel.ts';
import { expectExit, expectNoTraces } from '../support/expectations.ts';
import { useLab } from '../support/lab.ts';

// The lab has one real flanneld. The newer release is a stand-in: that program under a second tag, with a probe added.
const [OLD, NEW] = ['0.28.4', '0.28.9'];
const MANIFEST = join(import.meta.dirname, 'flannel.yaml');
const IMAGE = 'registry.k8s.io/lab/flannel';
const OWN = ['-n', 'kube-flannel'];

const lab = useLab({ workers: 1, images: [FLANNEL_ARCHIVE], cni: MANIFEST });

const agents = async () => (await lab.get('pods', ...OWN)).items;
const versions = async () => (await agents()).map(({ spec }) => spec.containers[0].image.split(':v')[1]);
const objects = async () =>
  (await lab.get('daemonset/kube-flannel-ds', 'configmap/kube-flannel-cfg', ...OWN)).items.map(withoutDefaults);

function upgradeTo(change = (text: string) => text) {
  const folder = mkdtempSync(join(tmpdir(), 'flannel-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const old = readFileSync(MANIFEST, 'utf8');
  const probe = 'readinessProbe: { httpGet: { path: /healthz, port: 8081 }, periodSeconds: 2 }';
  const next = old.replace(OLD, NEW).replace('--ip-masq]', `--ip-masq, --healthz-port=8081]\n          ${probe}`);
  for (const [version, text] of Object.entries({ [OLD]: old, [NEW]: change(next) })) {
    mkdirSync(join(folder, `v${version}`));
    writeFileSync(join(folder, `v${version}`, 'kube-flannel.yml'), text);
  }
  const flags = ['--with', 'flannel', '--flannel-manifests', folder, '--gate-timeout', '40s'];
  return lab.upgrade(['apply', '--yes', '--to', '1.32.3', ...flags]);
}

beforeAll(async () => {
  for (const { name } of lab.nodes()) await lab.ssh(name, `ctr -n k8s.io images tag ${IMAGE}:v${OLD} ${IMAGE}:v${NEW}`);
  const edit = [{ op: 'add', path: '/spec/template/spec/containers/0/args/-', value: '--iptables-resync=10' }];
  await lab.kubectl(...OWN, 'patch', 'daemonset/kube-flannel-ds', '--type=json', '-p', JSON.stringify(edit));
  await lab.kubectl(...OWN, 'rollout', 'status', 'daemonset/kube-flannel-ds', '--timeout=3m');
});

test('a release that is Ready and drops traffic reaches one node, and is put back', async () => {
  const [before, pods] = [await objects(), await agents()];
  const run = await upgradeTo((text) => text.replace('"Type": "vxlan"', '"Type": "vxlan", "VNI": 2'));
  console.log(run.output);
  expect(expectExit(run, 4).output).toMatch(/pod-network gates? failed after/);
  expect(run.output).toContain(`Flannel ${OLD} is back, and the gates pass again`);
  expect([await objects(), await versions()]).toEqual([before, [OLD, OLD]]);
  const uids = pods.map(({ metadata }) => metadata.uid);
  expect((await agents()).filter(({ metadata }) => uids.includes(metadata.uid))).toHaveLength(1);
});

test("a release that works reaches every node, with the site's flag and its own", async () => {
  console.log(expectExit(await upgradeTo(), 0).output);
  expect(await versions()).toEqual([NEW, NEW]);
  const [{ spec }] = await objects();
  expect(spec.template.spec.containers[0].args.slice(-2)).toEqual(['--healthz-port=8081', '--iptables-resync=10']);
  expect(spec.updateStrategy).toBeUndefined();
  await expectNoTraces(lab);
});
