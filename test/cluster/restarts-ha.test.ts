import { expect, test } from 'vitest';
import { keepLease, keepWriting } from './support/api-clients.ts';
import { expectClusterAt, expectExit, expectNoTraces } from './support/expectations.ts';
import { useLab } from './support/lab.ts';

const lab = useLab({ planes: 3, workers: 0 });
const UNIT = 'kubeadm-upgrade-restart';
/** etcd can change its leader in each restart, and then refuses what is on its way. */
const RESTARTS = 6;

test("three control planes move by a minor with no standby, and their manifests are kubeadm's afterwards", async () => {
  const [stopWriting, stopLease] = [keepWriting(), await keepLease()];
  const ended = await lab.upgrade(['apply', '--to', '1.33.4', '--yes', '--no-rehearsal']);
  const [writes, leasesLost] = [await stopWriting(), await stopLease()];
  console.log(ended.stderr, writes);

  expectExit(ended, 0);
  await expectClusterAt(lab, '1.33.4');
  await expectNoTraces(lab);
  expect(leasesLost).toBe(0);
  expect(writes.failed.length).toBeLessThanOrEqual(RESTARTS);
  for (const { name } of lab.nodes()) {
    const journal = await lab.ssh(name, `journalctl -u ${UNIT} -o cat`);
    expect(journal).toContain('The new etcd is starting.');
    expect(journal).not.toContain('standby');
    expect(await lab.ssh(name, 'nft list tables; cat /etc/kubernetes/manifests/*')).not.toMatch(/kubeadm.upgrade/);
  }
});

test('connections wait only while etcd is away or the API server stops, even if nothing of ours runs any more', async () => {
  const [CONNECTED, REFUSED, TIMED_OUT] = ['0', '1', '124'];
  const trying = (address: string) => `timeout 0.7 bash -c ': </dev/tcp/${address}' 2>/dev/null && echo 0 || echo $?`;
  const connect = (from: string, address: string) => lab.ssh(from, trying(address));
  const [etcd, api] = ['127.0.0.1/2379', `${lab.nodes()[2]!.address}/6443`];
  const soon = (check: () => Promise<string>) => expect.poll(check, { timeout: 60_000, interval: 200 });
  const helper =
    '-E WITH_STANDBY=false -E NODE=cp3 -E POD_LOGS=/var/log/pods bash /var/lib/kubeadm-upgrade/fast-restart';
  await lab.ssh('cp3', `systemd-run --collect --unit=command ${helper} edit sleep 300`);
  await soon(() => lab.ssh('cp3', 'nft list ruleset')).toContain('tcp sequence 0');
  await soon(() => connect('cp', api)).toBe(CONNECTED);

  // The kubelet is stopped, so the API server goes on listening after its manifest has changed.
  await lab.ssh('cp3', 'systemctl kill --kill-who=main --signal=STOP kubelet');
  const edit = "(sleep 1; echo '# edited' >>/etc/kubernetes/manifests/kube-apiserver.yaml) &";
  expect(await lab.ssh('cp3', `${edit} for _ in {1..60}; do ${trying(api)}; sleep 0.05; done`)).toContain(TIMED_OUT);
  await lab.ssh('cp3', `systemctl kill --signal=STOP ${UNIT}; pkill -KILL -x etcd`);
  await soon(() => connect('cp', api)).toBe(CONNECTED);
  await soon(() => connect('cp3', etcd)).toBe(TIMED_OUT);

  await lab.ssh('cp3', `systemctl kill --signal=KILL ${UNIT}`);
  await soon(() => connect('cp3', etcd)).toBe(REFUSED);
});
