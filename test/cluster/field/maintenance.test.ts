import { beforeAll, describe, expect, test } from 'vitest';
import {
  cordonedNodes,
  deployWorkload,
  expectClusterAt,
  expectExit,
  expectHolds,
  expectNoTraces,
  nodesIn,
  planOf,
} from '../support/expectations.ts';
import { useLab } from '../support/lab.ts';
import { failNextBoot, powerOn } from '../support/mishaps.ts';
import { observeService } from '../support/observe.ts';

const lab = useLab({ planes: 1, workers: 2, updates: true, managers: { worker2: 'dnf' } });
const CONFIG = '/etc/containerd/config.toml';
const WORKERS = ['worker', 'worker2'];
const EVERYTHING = ['--with', 'containerd,os,reboot'];

const onEach = (script: string) => Promise.all(lab.nodes().map(({ name }) => lab.ssh(name, script)));
const bootIds = () => onEach('cat /proc/sys/kernel/random/boot_id');
const rebootedSince = async (before: string[]) => (await bootIds()).map((id, index) => id !== before[index]);
const runtimes = async () => (await nodesIn(lab)).map(({ status }) => status!.nodeInfo!.containerRuntimeVersion);
const begun = (output: string, task: string) =>
  [...output.matchAll(new RegExp(`"step-started","step":"([^"]*/${task})"`, 'g'))].map(([, id]) => id);

describe('containerd, the OS and reboots, with apt and with dnf', () => {
  beforeAll(() => deployWorkload(lab));

  test('the plan reads what is on offer, warns of what a reboot would undo, and changes nothing', async () => {
    await lab.ssh('worker', "systemctl disable kubelet; echo '/swap.img none swap sw 0 0' >>/etc/fstab");
    const state = () =>
      onEach('find /var/lib/apt /var/cache/apt /var/cache/dnf -type f -printf "%p %T@\\n" | sort || true');
    const before = await state();
    const { notes, findings } = await planOf(lab, '--to', '1.32.3', ...EVERYTHING);
    await lab.ssh('worker', "systemctl enable kubelet; sed -i '/swap.img/d' /etc/fstab");

    const own = findings.filter(({ check }) => ['maintenance', 'reboot'].includes(check));
    console.log(notes, own);
    expect(await state()).toEqual(before);
    expect(notes).toContainEqual(expect.stringMatching(/^containerd: 1\.6\.20 to 2\.\S+ on cp, worker and worker2\.$/));
    expect(notes).toContainEqual(
      expect.stringMatching(/^OS updates: .*lab-notes.* on cp and worker; .*kernel.* on worker2/),
    );
    // The lab itself turns forwarding on and sets the address at each boot, from outside.
    // Its inotify limit is the machine's.
    const hazards = own.flatMap(({ check, evidence }) => (check === 'reboot' ? evidence : []));
    expect(hazards.filter((line) => !line.includes('inotify'))).toEqual([
      'worker\t/swap.img in /etc/fstab',
      'worker\tkubelet',
      'cp, worker and worker2\tnet.ipv4.ip_forward = 1 now, and 0 after a reboot',
      ...['cp\t192.168.72.111', 'worker\t192.168.72.131', 'worker2\t192.168.72.132'],
    ]);
  });

  test('a configuration that containerd 2 refuses stops the run before any drain', async () => {
    const broken = '[plugins."io.containerd.grpc.v1.cri".containerd]\n  default_runtime_name = "absent"';
    await lab.ssh('worker', `cp ${CONFIG} /root/good; echo '${broken}' >>${CONFIG}`);
    const ended = await lab.upgrade(['apply', '--to', '1.32.3', '--with', 'containerd', '--node', 'worker', '--yes']);
    await lab.ssh('worker', `cp /root/good ${CONFIG}`);

    console.log(ended.stderr);
    expect(expectExit(ended, 3).output).toMatch(/no corresponding runtime configured[^]*does not serve CRI/);
    expect([await cordonedNodes(lab), new Set(await runtimes()).size]).toEqual([[], 1]);
  });

  test('a node that does not come back stays cordoned, and the rerun does not reboot it again', async () => {
    const command = ['apply', '--to', '1.32.3', '--with', 'reboot=always', '--node', 'worker', '--yes'];
    await failNextBoot('worker');
    const { output } = expectExit(await lab.upgrade([...command, '--reboot-timeout', '30s']), 1);
    expect(output).toContain('worker has not come back from its reboot within 30s');
    expect(await cordonedNodes(lab)).toEqual(['worker']);

    await powerOn('worker');
    const before = await bootIds();
    expectExit(await lab.upgrade(command), 0);
    expect([await rebootedSince(before), await cordonedNodes(lab)]).toEqual([[false, false, false], []]);
  });

  test('the updates of the OS alone leave Kubernetes and the runtime as they are', async () => {
    // Nothing of the node's own holds them, and a newer kubelet is on offer.
    await lab.ssh('worker', 'apt-mark unhold kubelet; sed -i s/v1.32/v1.33/ /etc/apt/sources.list.d/kubernetes.list');
    const ended = await lab.upgrade(['apply', '--to', '1.32.3', '--with', 'os', '--node', 'worker', '--yes']);
    await lab.ssh('worker', 'apt-mark hold kubelet; sed -i s/v1.33/v1.32/ /etc/apt/sources.list.d/kubernetes.list');

    expectExit(ended, 0);
    const found = await lab.ssh(
      'worker',
      'cat /usr/share/lab-notes; kubelet --version; containerd --version; ls /run/reboot-required',
    );
    expect(found).toMatch(/^2\nKubernetes v1\.32\.3\n.* 1\.6\.20/);
  });

  test("containerd 2 keeps a new pod's limits, and the mirror of a file in format 1", async () => {
    const mirror = '[plugins.cri.registry.mirrors."mirror.test"]\n  endpoint = ["https://registry.k8s.io"]';
    await lab.ssh(
      'worker2',
      `sed -i '/^version/d; s/"io.containerd.grpc.v1.cri"/cri/' ${CONFIG}; echo '${mirror}' >>${CONFIG}; systemctl restart containerd`,
    );
    const { image } = (await lab.get('deployment', 'web')).spec.template.spec.containers[0];
    const command = ['cat', '/proc/self/limits', '/proc/sys/net/ipv4/ip_unprivileged_port_start'];
    async function seenInPod(name: string, nodeName: string) {
      const from = nodeName === 'worker2' ? image.replace('registry.k8s.io', 'mirror.test') : image;
      const containers = [{ name, image: from, imagePullPolicy: 'Always', command }];
      const spec = { nodeName, restartPolicy: 'Never', containers };
      await lab.apply([{ apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec }]);
      await lab.kubectl('wait', '--for=jsonpath={.status.phase}=Succeeded', '--timeout=90s', `pod/${name}`);
      const seen = await lab.kubectl('logs', name);
      await lab.kubectl('delete', 'pod', name);
      return seen;
    }
    const inPods = (when: string) => Promise.all(WORKERS.map((node) => seenInPod(`${when}-${node}`, node)));

    // Debian's runc raises a pod's soft limit to the hard one, so systemd's default hard limit must be low too.
    const lowDefault = "printf '[Manager]\\nDefaultLimitNOFILE=1024:4096\\n' >/etc/systemd/system.conf.d/low.conf";
    await lab.ssh('worker', `${lowDefault}; systemctl daemon-reexec; systemctl restart containerd`);

    const before = await inPods('before');
    const nodes = WORKERS.flatMap((node) => ['--node', node]);
    expectExit(await lab.upgrade(['apply', '--to', '1.32.3', '--with', 'containerd', ...nodes, '--yes']), 0);
    console.log(before[0], await lab.ssh('worker', `cat ${CONFIG} /etc/systemd/system/containerd.service.d/00-*`));
    // A kubelet that was not restarted writes the runtime's version into its Node only every 10 s.
    await expect
      .poll(async () => (await runtimes()).slice(1), { timeout: 30_000 })
      .toEqual(Array(2).fill(expect.stringMatching(/^containerd:\/\/v?2\./)));
    expect(before[0]).not.toMatch(/Max open files\s+\d+\s+4096/);
    expect(await inPods('after')).toEqual(before);

    // Without the drop-in, the lab has the fault.
    await lab.ssh(
      'worker',
      'rm /etc/systemd/system/containerd.service.d/00-*; systemctl daemon-reload; systemctl restart containerd',
    );
    expect(await seenInPod('without', 'worker')).toMatch(/Max open files\s+\d+\s+4096/);
    await lab.ssh('worker', 'rm /etc/systemd/system.conf.d/low.conf; systemctl daemon-reexec');
  });

  test('an upgrade takes them all in one drain a node', async () => {
    await lab.kubectl('rollout', 'status', 'deployment/web');
    const [before, configs, endObserving] = [
      await bootIds(),
      await onEach(`grep -v 'kept by' ${CONFIG}`),
      await observeService(),
    ];
    const command = ['apply', '--to', '1.33.4', ...EVERYTHING, '--yes', '-o', 'json'];
    const { stdout } = expectExit(await lab.upgrade(command), 0);
    console.log(stdout.match(/"step":"[^"]*(reboot|containerd|-os|node-gate)","result.*/g)!.join('\n'));

    expect(begun(stdout, 'drain')).toEqual(['cp', 'worker', 'worker2'].map((node) => `1.33.4/${node}/drain`));
    expect((await endObserving()).leastReady).toBeGreaterThanOrEqual(3);
    expect(await rebootedSince(before)).toEqual([true, true, true]);
    expect(await runtimes()).toEqual(Array(3).fill(expect.stringMatching(/^containerd:\/\/v?2\./)));
    expect(await onEach(`grep -v 'kept by' ${CONFIG}`)).toEqual(configs.map((text) => expect.stringContaining(text)));
    expect(await onEach('cat /usr/share/lab-notes')).toEqual(['2', '2', '2']);
    await expectClusterAt(lab, '1.33.4');
    await expectHolds(lab, ['cp', 'worker']);
    await expectNoTraces(lab);
    expect((await planOf(lab, '--to', '1.33.4', '--with', 'containerd,os,reboot=always')).steps).toEqual([]);
  });

  test('a worker goes back to its old kubelet on the new runtime', async () => {
    expectExit(await lab.upgrade(['rollback', '--node', 'worker', '--yes']), 0);
    const { nodeInfo } = (await lab.get('node', 'worker')).status;
    expect([nodeInfo.kubeletVersion, nodeInfo.containerRuntimeVersion]).toEqual([
      'v1.32.3',
      expect.stringContaining('2.'),
    ]);
  });
});
