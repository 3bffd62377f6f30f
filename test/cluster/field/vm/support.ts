/**
 * A control plane and a worker that are virtual machines, from the first of LAB_VERSIONS to the second. Without KVM they
 * need an otherwise idle machine.
 */
import { expect } from 'vitest';
import { VERSIONS } from '../../../lab/layout.ts';
import { keepWriting } from '../../support/api-clients.ts';
import {
  deployWorkload,
  expectClusterAt,
  expectExit,
  expectHolds,
  expectNoTraces,
  standbysIn,
} from '../../support/expectations.ts';
import { useLab } from '../../support/lab.ts';
import { total } from '../../support/observe.ts';
import type { Ended, Started } from '../../support/process.ts';

export const [OLD = '', NEW = ''] = VERSIONS;
const NODES = ['cp', 'worker'];

/** In IPVS mode, a Service's address is one of the node's own. */
const FIREWALL = `table inet firewall { chain input { type filter hook input priority 0; policy drop
  iif lo accept; ct state established,related accept; ip daddr 10.96.0.0/12 accept; tcp dport { 22, 6443, 10250 } accept; }; }`;
/** That firewall, and /var mounted noexec. dpkg runs its install scripts from /var/lib/dpkg. */
export const HARDEN = `echo '${FIREWALL}' >/etc/nftables.conf; systemctl enable --now nftables
sed -i '/ \\/var /s/defaults/noexec,nosuid/' /etc/fstab; mount -o remount,noexec,nosuid /var
echo '/var/lib/dpkg /var/lib/dpkg none bind,nosuid,exec 0 0' >>/etc/fstab; mount /var/lib/dpkg`;

const ASKING = 'while sleep 6; do curl -ksSm 60 -o /dev/null https://10.96.0.1/version; done';
const START_CLIENT = `systemd-run --collect --unit=client -p StandardError=truncate:/run/failed bash -c '${ASKING}'`;
const STOP_CLIENT = 'systemctl stop client; cat /run/failed';
/** A slow node takes longer to restart etcd. The API server itself gives a request a minute. */
const PATIENCE_MS = 60_000;
/** Four new TLS connections a second would overload an emulated API server. */
const WRITE_MS = 3000;

const eventsOf = (text: string) => (text.match(/^\{.*\}$/gm) ?? []).map((line) => JSON.parse(line));

export function expectRehearsed({ stdout }: Ended): void {
  const { rehearsal } = eventsOf(stdout).find(({ type }) => type === 'rehearsal');
  expect.soft(rehearsal).toMatchObject({ outcome: 'passed', findings: [] });
}

export function useVms(proxyMode: string) {
  const lab = useLab({ vms: NODES, proxyMode });
  const onEach = (script: string) => Promise.all(NODES.map((node) => lab.ssh(node, script)));

  async function deploy(): Promise<void> {
    await deployWorkload(lab, { replicas: 2, budget: 1 });
    // A drain needs a second node for the pods.
    await lab.kubectl('taint', 'node', 'cp', 'node-role.kubernetes.io/control-plane-');
  }

  function start(...args: string[]): Started {
    const began = Date.now();
    const seconds = () => Math.round((Date.now() - began) / 1000);
    const onLine = (line: string) => console.log(seconds(), line.slice(0, 700));
    const run = lab.startUpgrade([...args, '--yes', '-o', 'json'], { onLine });
    void run.ended.then(({ stdout, stderr }) => {
      const { estimate, notes } = eventsOf(stdout).find(({ type }) => type === 'plan')?.plan ?? {};
      console.log(`${args.join(' ')} took ${seconds()} s`, estimate, notes, stderr);
    });
    return run;
  }

  /**
   * Runs a command while a client on each node asks through the Service, which must never fail. A client outside writes,
   * and may fail for as long as the plan said that etcd would be away.
   */
  async function expectApiKept(...args: string[]): Promise<Ended> {
    await onEach(START_CLIENT);
    const stopWriting = keepWriting(PATIENCE_MS, WRITE_MS);
    const ended = await start(...args).ended;
    const [{ failed, slow, ...writes }, throughService] = [await stopWriting(), await onEach(STOP_CLIENT)];
    console.log(writes, `${slow.length} took over a second, and ${failed.length} failed`);
    expectExit(ended, 0);
    expect.soft(standbysIn(ended.stdout)).toBeGreaterThan(0);
    expect.soft(throughService).toEqual(['', '']);
    const plans = eventsOf(ended.stdout).filter(({ type }) => type === 'plan');
    const announced = total(plans.map(({ plan }) => plan.estimate.apiDowntimeSeconds));
    expect.soft((failed.length * WRITE_MS) / 1000, failed.join('\n')).toBeLessThanOrEqual(announced);
    return ended;
  }

  async function expectFinishedAt(version: string): Promise<void> {
    await expectClusterAt(lab, version);
    await expectHolds(lab, NODES);
    await expectNoTraces(lab);
    expect(await lab.ssh('cp', 'nft list tables; cat /etc/kubernetes/manifests/*')).not.toMatch(/kubeadm.upgrade/);
  }

  return { lab, onEach, deploy, start, expectApiKept, expectFinishedAt };
}
