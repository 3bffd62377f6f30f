import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { running } from '../../lab/layout.ts';
import { CNI_DIR, restartAgent } from '../calico/index.ts';
import { expectExit } from '../support/expectations.ts';
import {
  blockers,
  diagnosisOf,
  expectNothingDrained,
  failingPaths,
  findings,
  hookAt,
  stoppedApply,
  verify,
} from '../support/gates.ts';
import { stockObjects } from './releases.ts';
import { calicoIsReady, describeOnCalico } from './support.ts';

// One cluster, as in the course: the pool holds the nodes' addresses. The last test moves its control plane.

const DESPITE_OVERLAP = ['--ignore', 'cidr-overlap'];
const LATER_THAN_OLD_ROLE = /^(ipam\w+|blockaffinities|nodes\/status)$/;

describeOnCalico('the founding incidents, on real Calico', { podSubnet: '192.168.0.0/16' }, (lab, { older }) => {
  const findingOf = async (id: string) => (await findings(lab)).find(({ check }) => check === id);

  async function expectGatesPass(): Promise<void> {
    const { code, output } = await verify(lab, '--gate-timeout', '4m');
    expect(code, output).toBe(0);
  }

  // Calico masquerades nothing that goes to an address in its pool. So a pod's packet reaches cp's eth0 with the pod's
  // own address, whose route back is the tunnel, and only a host that checks the reverse path strictly drops it.
  test("cidr-overlap: with a strict rp_filter, a worker's pods lose the API while Calico stays Ready", async () => {
    const setFilter = (mode: number) => lab.ssh('cp', `sysctl net.ipv4.conf.{all,eth0}.rp_filter=${mode}`);
    expect.soft(await blockers(lab)).toEqual(['cidr-overlap']);
    await setFilter(2);
    await expectGatesPass();

    await setFilter(1);
    onTestFinished(async () => {
      await setFilter(2);
      await calicoIsReady(lab);
    });
    const { gates, started } = await stoppedApply(lab, ...DESPITE_OVERLAP, '--gate-timeout', '20s');
    expect(failingPaths(gates)).toContain('worker to the API Service 10.96.0.1');
    expect(diagnosisOf(gates)).toMatchObject({ cause: 'overlap', summary: expect.stringContaining('192.168.0.0/16') });
    expect(started).toEqual(['Gates, before anything changes']);
    expect((await lab.get('daemonset/calico-node', '-n', 'kube-system')).status.numberReady).toBe(2);
  });

  test('cni-not-ready: Calico cannot install its plugin on the worker', async () => {
    await lab.ssh('worker', `mount -t tmpfs -o ro tmpfs /opt/cni/bin && rm ${CNI_DIR}/*`);
    onTestFinished(async () => {
      await lab.ssh('worker', 'umount --lazy /opt/cni/bin');
      await restartAgent(lab, 'worker');
      await lab.kubectl('wait', 'node/worker', '--for=condition=Ready', '--timeout=2m');
      await calicoIsReady(lab);
    });
    await restartAgent(lab, 'worker');
    await lab.kubectl('wait', 'node/worker', '--for=condition=Ready=false', '--timeout=60s');
    await expect.poll(() => blockers(lab), { timeout: 150_000 }).toContain('cni-ready');
    const { evidence } = (await findingOf('cni-ready'))!;
    expect.soft(evidence.join('\n')).toMatch(/not initialised.*install-cni.*holds no CNI config/s);

    const { gates, started } = await stoppedApply(
      lab,
      '--ignore',
      (await blockers(lab)).join(),
      '--gate-timeout',
      '5s',
    );
    expect.soft(diagnosisOf(gates).cause).toBe('cni-not-initialised');
    expect(JSON.stringify(diagnosisOf(gates).quotes)).toContain('no writeable directory');
    await expectNothingDrained(lab, started);
  });

  test('rbac-drift: an older role is applied after the control plane has moved, and fix repairs it', async () => {
    const role = stockObjects(older).find(
      (each) => each.kind === 'ClusterRole' && each.metadata.name === 'calico-node',
    );
    role.rules = role.rules
      .map((rule) => ({ ...rule, resources: rule.resources.filter((name) => !LATER_THAN_OLD_ROLE.test(name)) }))
      .filter(({ resources }) => resources.length > 0);
    const file = running('older-role.json');
    writeFileSync(file, JSON.stringify(role));
    const restart = 'kubectl -n kube-system delete pod -l k8s-app=calico-node --field-selector spec.nodeName=worker';
    const plant = hookAt('beforeDrain', `kubectl apply -f ${file} && ${restart}`);

    const { gates, started } = await stoppedApply(lab, ...plant, ...DESPITE_OVERLAP, '--gate-timeout', '75s');
    expect(await lab.kubectl('get', '--raw', '/version')).toContain('v1.33.4');
    expect(gates.find(({ gate }) => gate === 'cni')).toMatchObject({ status: 'failed', failedBefore: false });
    expect.soft(diagnosisOf(gates).cause).toBe('rbac');
    await expectNothingDrained(lab, started);

    const drift = (await findingOf('cni-rbac-drift'))!;
    expect(drift.severity).toBe('blocker');
    for (const lost of ['nodes/status', 'ipamblocks', 'ipamhandles', 'blockaffinities']) {
      expect(drift.evidence.join()).toContain(lost);
    }
    expectExit(await lab.upgrade(['fix', 'cni-rbac-drift', '--to', '1.33', '--yes']), 0);
    await expectGatesPass();
  });
});
