import { expect, test } from 'vitest';
import { deployWorkload, expectExit, expectNoTraces, planOf } from '../support/expectations.ts';
import { BUSYBOX_IMAGE } from '../support/lab.ts';
import { observeService } from '../support/observe.ts';
import { describeOnCalico } from './support.ts';

// The tests follow one cluster: from the founding incident, through a move that is killed, to an upgrade.

const [OLD, NEW] = ['192.168.0.0/16', '10.50.0.0/16'];
const WORKERS = ['worker', 'worker2'];
const LOG = '/var/log/traffic/requests';
const FIX = ['fix', 'cidr-overlap', '--yes', '-o', 'json'];

/** A pod on each worker that calls the Service five times a second, and a policy that lets only those pods in. */
function clients(): object[] {
  const labels = { app: 'client' };
  const call = 'timeout 3 wget -q -O /dev/null "http://$WEB_SERVICE_HOST/" && said=ok || said=failed';
  const loop = `trap exit TERM; while :; do ${call}; echo "$said $(date +%T) $(hostname -i)" >>${LOG}; sleep 0.2; done`;
  const volumeMounts = [{ name: 'log', mountPath: '/var/log/traffic' }];
  const spec = {
    containers: [{ name: 'client', image: BUSYBOX_IMAGE, command: ['sh', '-c', loop], volumeMounts }],
    volumes: [{ name: 'log', hostPath: { path: '/var/log/traffic', type: 'DirectoryOrCreate' } }],
  };
  return [
    {
      ...{ apiVersion: 'apps/v1', kind: 'DaemonSet', metadata: { name: 'client' } },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    },
    {
      ...{ apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata: { name: 'web' } },
      spec: {
        podSelector: { matchLabels: { app: 'web' } },
        ingress: [{ from: [{ podSelector: { matchLabels: labels } }] }],
      },
    },
  ];
}

const eventsIn = (stdout: string) => (stdout.match(/^\{.*\}$/gm) ?? []).map((line) => JSON.parse(line));

function logSteps(stdout: string): void {
  const finished = eventsIn(stdout).filter(({ type }) => type === 'step-finished');
  const lines = finished.map(
    ({ time, step, result, seconds }) => `${time.slice(11, 19)} ${step} ${result} ${seconds}s`,
  );
  console.log(lines.join('\n'));
}

describeOnCalico('moving a pool, on real Calico', { workers: 2, podSubnet: OLD }, (lab) => {
  const system = (...args: string[]) => lab.kubectl('-n', 'kube-system', ...args);
  const podAddresses = async (): Promise<string[]> =>
    (await lab.get('pods', '-A')).items.flatMap(({ spec, status }) => (spec.hostNetwork ? [] : (status.podIP ?? [])));
  const manager = async () => (await lab.get('pod/kube-controller-manager-cp', '-n', 'kube-system')).spec.containers[0];

  test("the incident: the gates fail, and calico-kube-controllers' budget allows nothing", async () => {
    await deployWorkload(lab);
    await lab.apply(clients());
    // Only a host that checks the reverse path strictly drops what Calico has not masqueraded.
    await lab.ssh('cp', 'sysctl net.ipv4.conf.{all,eth0}.rp_filter=1');
    await lab.kubectl('cordon', 'cp');
    const dns = await system('get', 'pods', '-l', 'k8s-app=kube-dns', '-o', 'name');
    await system('delete', dns.split('\n')[0], '--wait=false');
    await system('delete', 'pods', '-l', 'k8s-app=calico-kube-controllers');
    await system(
      'wait',
      'pods',
      '-l',
      'k8s-app=calico-kube-controllers',
      '--for=jsonpath={.status.podIP}',
      '--timeout=2m',
    );
    await lab.kubectl('uncordon', 'cp');
    await lab.kubectl('rollout', 'status', 'daemonset/client', '--timeout=2m');

    const { stdout } = expectExit(await lab.upgrade(['verify', '--gate-timeout', '20s', '-o', 'json']), 4);
    expect(JSON.parse(stdout).gates.find(({ gate }) => gate === 'api-service').paths).toContainEqual(
      expect.objectContaining({ from: 'worker', ok: false }),
    );
    const { status } = await lab.get('pdb/calico-kube-controllers', '-n', 'kube-system');
    for (const worker of WORKERS) expect(await lab.ssh(worker, `tail -n 1 ${LOG}`)).toMatch(/^ok /);
    expect(status).toMatchObject({ currentHealthy: 0, disruptionsAllowed: 0 });
  });

  test('the move is killed between two evictions, and a second run finishes it under traffic', async () => {
    for (const worker of WORKERS) await lab.ssh(worker, `: >${LOG}`);
    const stopObserving = await observeService();

    const first = lab.startUpgrade([...FIX, '--pod-range', NEW]);
    await first.waitForLine(/"type":"evicted".*"pod":"default\/web/);
    first.kill('SIGKILL');
    logSteps((await first.ended).stdout);
    expect(new Set((await podAddresses()).map((address) => address.split('.')[0]))).toEqual(new Set(['192', '10']));
    const { findings } = JSON.parse(expectExit(await lab.upgrade(['plan', '-o', 'json']), 3).stdout);
    expect(findings.find(({ check }) => check === 'cidr-overlap')).toMatchObject({
      severity: 'blocker',
      message: `The move of the pods from ${OLD} to ${NEW} is unfinished`,
    });

    const second = await lab.upgrade(FIX);
    logSteps(second.stdout);
    expectExit(second, 0);

    const service = await stopObserving();
    const requests = (await Promise.all(WORKERS.map((worker) => lab.ssh(worker, `cat ${LOG}`)))).join('\n').split('\n');
    const failed = requests.filter((line) => !line.startsWith('ok'));
    console.log({ ...service, requests: requests.length, failed: failed.length, first: failed.slice(0, 40) });
    expect.soft(service).toEqual({ leastReady: 3, evictions: 4 });
    for (const range of [' 192.168.', ' 10.50.'])
      expect(requests.some((line) => line.startsWith('ok') && line.includes(range))).toBe(true);
    expect(failed.length / requests.length).toBeLessThan(0.01);
  });

  test('nothing is left of the old range', async () => {
    const calico = (await lab.get('ippools,ipamblocks,blockaffinities')).items;
    expect(calico.filter(({ spec }) => !spec.cidr.startsWith('10.50.'))).toEqual([]);
    expect(calico.filter(({ kind }) => kind === 'IPPool')).toMatchObject([
      { spec: { cidr: NEW, vxlanMode: 'Always', natOutgoing: true, blockSize: 26 } },
    ]);
    expect((await podAddresses()).filter((address) => !address.startsWith('10.50.'))).toEqual([]);
    for (const { name } of lab.nodes()) {
      expect(await lab.ssh(name, 'ip -4 -brief address show vxlan.calico')).toMatch(/^\S+ +\S+ +10\.50\.\S+$/);
      expect(await lab.ssh(name, 'ip -4 route')).not.toMatch(/192\.168\.(?!72\.)/);
      expect(await lab.ssh(name, 'iptables-save -t nat')).toContain(`! -s ${NEW}`);
    }
    const settings = await system(
      'get',
      'cm/kubeadm-config',
      'cm/kube-proxy',
      'ds/calico-node',
      '-o',
      'jsonpath={..data}{..env}',
    );
    expect(settings).not.toContain(OLD);
    expect((await manager()).command).toContain(`--cluster-cidr=${NEW}`);
    await expectNoTraces(lab);
  });

  test('the plan is clean, and the control plane upgrades with its controller manager alive', async () => {
    const { findings } = await planOf(lab, '--to', '1.33');
    // Every plan in the lab warns of its containerd's age.
    expect(findings.filter(({ check }) => check !== 'runtime')).toEqual([]);
    expectExit(await lab.upgrade(['apply', '--to', '1.33', '--node', 'cp', '--no-rehearsal', '--yes']), 0);
    expect(await manager()).toMatchObject({
      image: expect.stringContaining('v1.33.4'),
      command: expect.arrayContaining([`--cluster-cidr=${NEW}`, '--allocate-node-cidrs=false']),
    });
    expect((await lab.get('node/cp')).spec.podCIDR).toMatch(/^192\.168\./);
  });
});
