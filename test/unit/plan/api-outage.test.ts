import { expect, test } from 'vitest';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { makePlan } from '../../../src/plan/plan.ts';
import { readExample } from '../../../src/read/examples.ts';
import { pod } from '../../support/index.ts';

async function planWith({ example = 'healthy', standby = {}, settings = {}, slowness = 1 }) {
  const snapshot = await readExample(example);
  for (const host of Object.values(snapshot.hosts ?? {})) {
    host.standby = standby ? { obstacles: [], closesSockets: true, ...standby } : undefined;
    host.slowness = slowness;
  }
  const options = { node: 'worker', owner: 'StatefulSet/db', labels: { 'spilo-role': 'master' } };
  snapshot.resources.pods!.push(pod('shop/db-0', options));
  const operator = pod('shop/operator-0', { node: 'worker', owner: 'StatefulSet/operator' });
  operator.spec!.serviceAccountName = 'operator';
  const metadata = { namespace: 'shop', name: 'leader' };
  const { pods, roles, roleBindings } = snapshot.resources;
  pods!.push(operator);
  roles!.push({ metadata, rules: [{ apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['update'] }] });
  const subjects = [{ kind: 'ServiceAccount', namespace: 'shop', name: 'operator' }];
  roleBindings!.push({ metadata, roleRef: { kind: 'Role', name: 'leader' }, subjects });
  const { estimate, notes, steps } = makePlan(snapshot, { settings: { ...DEFAULT_SETTINGS, ...settings } });
  const restarting = steps.filter(({ restarts }) => restarts);
  const withStandby = restarting.filter(({ script }) => script!.values.WITH_STANDBY).map(({ id }) => id);
  return { seconds: estimate.apiDowntimeSeconds, notes: notes.join('\n'), withStandby };
}

test('one control plane gets a standby for both of its restarts, and no outage is expected', async () => {
  const { seconds, notes, withStandby } = await planWith({});
  expect([seconds, withStandby]).toEqual([0, ['1.36.8/cp/kubeadm', '1.36.8/cp/restart-kubelet']]);
  expect(notes).toContain('A standby API server keeps the API up.');
  expect(notes).not.toContain('Patroni');
});

test('a plan that has not read the node does not promise a standby', async () => {
  expect((await planWith({ standby: null })).notes).toContain('if cp can run one: that was not checked');
});

test('three control planes need none', async () => {
  expect(await planWith({ example: 'ha', standby: { obstacles: ['nft is not installed'] } })).toMatchObject({
    seconds: 0,
    withStandby: [],
  });
});

test.each([
  [
    { standby: { obstacles: ['nft is not installed'] } },
    10,
    'cp cannot run a standby API server: nft is not installed',
  ],
  [{ standby: { closesSockets: false } }, 70, 'the kernel of cp lacks'],
  [{ slowness: 16 }, 128, 'etcd starts slowly on cp'],
  [{ settings: { fastRestart: false } }, 125, '--no-fast-restart'],
])('with %j, the plan gives the outage, its cause and what it harms', async (given, expected, cause) => {
  const { seconds, notes } = await planWith(given);
  expect(seconds).toBe(expected);
  expect(notes).toContain(cause);
  expect(notes).toMatch(/Patroni makes its primary read-only.*StatefulSet\/shop\/db/);
  expect(notes).toMatch(/may use leader election.*: StatefulSet\/shop\/operator\.$/m);
});

test('only a kubelet of another minor is expected to replace the static pods', async () => {
  const snapshot = await readExample('healthy');
  const kindOf = (to: string) =>
    makePlan(snapshot, { to, settings: DEFAULT_SETTINGS }).steps.find(({ id }) => id.endsWith('cp/restart-kubelet'))!
      .script!.values.KIND;
  expect(['1.35.99', '1.36.8'].map(kindOf)).toEqual(['patch', 'kubelet']);
});
