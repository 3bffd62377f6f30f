import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { down } from '../../lab/down.ts';
import { running } from '../../lab/layout.ts';
import { idOf } from '../../lab/network.ts';
import { $ } from '../../lab/shell.ts';
import { installCalicoStandIn } from '../calico/index.ts';
import { deployWorkload, expectClusterAt, expectExit, expectNoTraces } from '../support/expectations.ts';
import { verify } from '../support/gates.ts';
import { useLab } from '../support/lab.ts';
import { reboot } from '../support/mishaps.ts';

const APPLY = ['apply', '--yes', '--no-rehearsal', '-o', 'json'];

function config(settings: object): string[] {
  writeFileSync(running('order.yaml'), JSON.stringify(settings));
  return ['--config', running('order.yaml')];
}

const eventsIn = (stdout: string) =>
  stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

/** Shows what each gate and reboot waited for, and for how long. */
function showWaits(stdout: string): void {
  const own = eventsIn(stdout).filter(({ type, step }) => /waiting|finished/.test(type) && /-gate|reboot/.test(step));
  console.log(own.map(({ step, reason, seconds }) => `${step}: ${reason ?? `${seconds}s`}`).join('\n'));
}

describe('hooks on three control planes', () => {
  const lab = useLab({ planes: 3, workers: 0, version: '1.32.2' });

  test('a canary and the rest take one node at a time out of a load balancer', async () => {
    const log = running('balancer');
    const hooks = {
      beforeNode: [{ run: `echo "+$UPGRADE_NODE" >>${log}` }],
      afterNode: [
        { run: 'curl -fsk https://localhost:6443/readyz', on: 'node' },
        { run: `echo "-$UPGRADE_NODE" >>${log}` },
      ],
    };
    const command = [...APPLY, '--to', '1.32.3', ...config({ hooks })];
    const calls = () => readFileSync(log, 'utf8').trim().split('\n').join(' ');

    expectExit(await lab.upgrade([...command, '--node', 'cp']), 0);
    expect(calls()).toBe('+cp -cp');
    showWaits(expectExit(await lab.upgrade(command), 0).stdout);
    expect(calls()).toBe('cp cp cp2 cp3 cp cp2 cp3'.replace(/\w+/g, '+$& -$&'));
    await expectClusterAt(lab, '1.32.3');
    await expectNoTraces(lab);
  });

  test.runIf(existsSync('/sys/fs/cgroup/freezer'))('the lab removes a host that has a frozen container', async () => {
    await lab.ssh('cp', 'runc --root /run/containerd/runc/k8s.io list -q | head -n 1 | xargs ctr -n k8s.io task pause');
    await down();
    expect(await $`runc list --quiet`.text()).not.toContain(idOf('cp'));
  });
});

describe('reboots, a relaxed budget and edits to CoreDNS', () => {
  const lab = useLab({ planes: 1, workers: 1 });
  const TO = ['--to', '1.33.4'];
  const REBOOTING = [...APPLY, ...TO, '--with', 'reboot=always'];
  const dns = async () => (await lab.get('-n', 'kube-system', 'deployment/coredns')).spec.template.spec.containers[0];
  const limitDns = (limits: string) =>
    lab.kubectl('-n', 'kube-system', 'set', 'resources', 'deployment/coredns', `--limits=${limits}`);
  const budget = async () => {
    const { metadata, spec } = await lab.get('pdb/web');
    return { maxUnavailable: spec.maxUnavailable, edits: metadata.generation - 1 };
  };

  test('fix leaves the budget as it is', async () => {
    await lab.kubectl('taint', 'node', 'cp', 'node-role.kubernetes.io/control-plane-');
    await Promise.all([installCalicoStandIn(lab), deployWorkload(lab, { replicas: 2, budget: 0 })]);
    await limitDns('memory=300Mi,cpu=2');
    for (const check of ['addon-drift', 'pdb-blockers'])
      expectExit(await lab.upgrade(['fix', check, ...TO, '--yes']), 0);
    expect(await budget()).toEqual({ maxUnavailable: 0, edits: 0 });
  });

  test('after a kill, a newer edit stays, and the control plane reboots only once its static pods are back', async () => {
    const killed = lab.startUpgrade([...REBOOTING, '--node', 'cp']);
    await killed.waitForLine(/"step-output".*cp\/kubeadm/);
    killed.kill('SIGKILL');
    const limits = () => dns().then(({ resources }) => resources.limits, String);
    await expect.poll(limits, { timeout: 300_000, interval: 2000 }).toEqual({ memory: '170Mi' });
    await limitDns('memory=400Mi');

    const { stdout } = expectExit(await lab.upgrade([...REBOOTING, '--node', 'cp']), 0);
    showWaits(stdout);
    expect(await limits()).toEqual({ memory: '400Mi', cpu: '2' });
    expect(stdout).toMatch(/"step-waiting","step":"1.33.4\/cp\/restart-gate"/);
    expect(stdout).not.toContain('did not order');
    expect((await budget()).maxUnavailable).toBe(0);
  });

  test("the worker's drain relaxes the budget, and puts it back before the reboot", async () => {
    const before = await budget();
    const hooks = { afterDrain: [{ run: `[ "$(kubectl get pdb/web -o 'jsonpath={.spec.maxUnavailable}')" = 0 ]` }] };
    const { stdout } = expectExit(await lab.upgrade([...REBOOTING, ...config({ hooks })]), 0);
    showWaits(stdout);
    expect(await budget()).toEqual({ maxUnavailable: 0, edits: before.edits + 2 });
    await expectClusterAt(lab, '1.33.4');

    const { steps } = eventsIn(stdout).find(({ type }) => type === 'plan').plan;
    const { command } = steps.find(({ id }) => id.endsWith('worker/node-gate'));
    const byHand = await $({ env: { ...process.env, KUBECONFIG: lab.kubeconfig } })`bash -xc ${command}`;
    expect(byHand.stderr).toContain('agent_passed_a_probe');
  });

  test('a node that reboots by itself during the gates is named as the cause', async () => {
    const began = running('gate-began');
    const verifying = verify(
      lab,
      ...config({ gates: [{ name: 'shop', run: `touch ${began}; false` }] }),
      '--gate-timeout',
      '50s',
    );
    await expect.poll(() => existsSync(began), { timeout: 40_000 }).toBe(true);
    await reboot('worker');
    const causes = (await verifying).gates.flatMap(({ diagnosis }) => diagnosis?.cause ?? []);
    expect(new Set(causes)).toEqual(new Set(['reboot']));
  });
});
