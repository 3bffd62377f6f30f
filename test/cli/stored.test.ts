import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { putBudgetsBack } from '../../src/actions/drain/relax.ts';
import { restoreFields, savedFieldsOf } from '../../src/actions/keep-fields.ts';
import { BaselineStore } from '../../src/gates/workloads/baseline.ts';
import { objects } from '../../src/kube/objects.ts';
import { POOL_MOVE } from '../../src/model/pool-move.ts';
import { calico } from '../../src/addons/calico/index.ts';
import { moveStore } from '../../src/state/addon-move.ts';
import { readFixes } from '../../src/state/fixes.ts';
import { claimOn } from '../../src/state/lease.ts';
import { readRecord } from '../../src/state/record.ts';
import { Store } from '../../src/state/store.ts';
import { FakeKube } from '../support/fake-kube.ts';

// Release fb88ca0 wrote these objects: the saved fields and the two moves against a stand-in, the rest on the lab.
const stored = (name: string) =>
  JSON.parse(readFileSync(join(import.meta.dirname, 'releases', 'fb88ca0', 'stored', name), 'utf8'));
const configmaps = stored('config-maps.json');
const kube = new FakeKube({ configmaps });
const api = objects({ kube });

const READERS = {
  'kubeadm-upgrade': () => readRecord(kube),
  'kubeadm-upgrade-fixes': async () => ({ formatVersion: 1, fixes: await readFixes(kube) }),
  'kubeadm-upgrade-workloads': () => new BaselineStore(kube).read(api),
  'kubeadm-upgrade-calico': () => moveStore(calico).read(api),
  'kubeadm-upgrade-pool-move': () => new Store(POOL_MOVE).read(api),
  'kubeadm-upgrade-saved-coredns': () => savedFieldsOf('coredns').read(api),
};

test.each(configmaps)('the ConfigMap $metadata.name of fb88ca0 opens whole', async ({ metadata, data }) => {
  expect(await READERS[metadata.name]()).toMatchObject(JSON.parse(Object.values<string>(data)[0]!));
});

test('the lock of fb88ca0 names its holder', () => {
  const lease = stored('lease.json');
  expect(claimOn(lease)).toEqual(JSON.parse(lease.metadata.annotations['kubeadm-upgrade/holder']));
});

test('a budget that fb88ca0 left relaxed is put back, and its fix is kept for the next drain', async () => {
  const budget = { metadata: { namespace: 'default', name: 'web' }, spec: { minAvailable: 1 } };
  const cluster = new FakeKube({ configmaps: structuredClone(configmaps), poddisruptionbudgets: [budget] });
  await putBudgetsBack(cluster);
  expect(cluster.objects.poddisruptionbudgets![0].spec).toEqual({ maxUnavailable: 0 });
  expect(await readFixes(cluster)).toMatchObject([{ check: 'pdb-blockers', waiting: true }]);
});

test('the fields that fb88ca0 saved are restored, except one that was edited since', async () => {
  const fieldsV1 = { 'f:spec': { 'f:template': { 'f:spec': { 'f:tolerations': {} } } } };
  const object = { resource: 'deployments', namespace: 'kube-system', name: 'coredns' } as const;
  const coredns = {
    metadata: { ...object, managedFields: [{ manager: 'kubectl-edit', fieldsV1 }] },
    spec: { template: { spec: { containers: [{ name: 'coredns' }], tolerations: [{ key: 'newer' }] } } },
  };
  const cluster = new FakeKube({ configmaps: structuredClone(configmaps), deployments: [coredns] });
  await restoreFields({ object }, { kube: cluster });
  const { containers, tolerations } = cluster.objects.deployments![0].spec.template.spec;
  expect([containers[0].resources, tolerations]).toEqual([{ requests: { cpu: '100m' } }, [{ key: 'newer' }]]);
});
