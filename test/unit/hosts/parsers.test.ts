import { describe, expect, test } from 'vitest';
import { clockSections } from '../../../src/collect/hosts/sections/machine.ts';
import { externalEtcd, stackedEtcd } from '../../../src/collect/hosts/sections/etcd.ts';
import { kubelet } from '../../../src/collect/hosts/sections/kubelet.ts';
import { manifests, patches } from '../../../src/collect/hosts/sections/manifests.ts';
import { cni, network } from '../../../src/collect/hosts/sections/network.ts';
import { recordedFacts } from './recorded.ts';

const shown = (files: Record<string, string>) =>
  Object.entries(files)
    .map(([path, text]) => `> ${path}\n${text.replace(/^/gm, '|')}`)
    .join('\n');

describe('output recorded on the lab', () => {
  test('a control plane', () => {
    const { facts, problems } = recordedFacts('cp');
    expect(problems).toEqual([]);
    expect(facts).toMatchObject({
      hostname: 'cp',
      kubeletIdentity: 'cp',
      binaries: { kubeadm: '1.32.3', kubelet: '1.32.3', kubectl: '1.32.3' },
      interfaces: [{ name: 'lo' }, { name: 'eth0', up: true, addresses: ['192.168.72.111/24'] }],
      nameservers: ['192.168.72.1'],
      cniConfigs: [{ file: '10-lab.conflist', plugins: ['ptp'], problem: undefined }],
      criSocket: 'unix:///var/run/containerd/containerd.sock',
      criSockets: ['/run/containerd/containerd.sock'],
      imageTool: 'ctr',
      cgroupVersion: 1,
      swap: [],
      kubeletConfig: { cgroupDriver: 'cgroupfs', 'evictionHard.nodefs.available': '0%' },
      staticPodImages: { etcd: 'registry.k8s.io/etcd:3.5.16-0' },
      etcd: { members: [{ name: 'cp', healthy: true, version: '3.5.16', dbBytes: 1134592 }], alarms: [] },
      etcdDataBytes: 126124 * 1024,
      disks: [
        { mount: '/', freeBytes: 66341612 * 1024 },
        { mount: '/var/lib/containerd', uses: ['images'] },
      ],
    });
    expect(facts.routes!.map(({ destination }) => destination)).toEqual([
      'default',
      '10.244.131.0/24',
      '10.244.132.0/24',
      '192.168.72.0/24',
    ]);
    expect(facts.certificates).toHaveLength(15);
    expect(facts.certificates).toContainEqual({
      path: '/etc/kubernetes/pki/apiserver.crt',
      notAfter: '2027-12-25T10:04:15.000Z',
    });
  });

  test("a worker's facts are small", () => {
    const { facts, problems } = recordedFacts('worker');
    expect(problems).toEqual([]);
    expect(facts).toMatchObject({ kubeletIdentity: 'worker', manifests: [] });
    expect(facts.etcd).toBeUndefined();
    expect(JSON.stringify(facts).length).toBeLessThan(3000);
  });
});

describe("the kubelet's settings", () => {
  const unit = `# /lib/systemd/system/kubelet.service
[Service]
ExecStart=/usr/bin/kubelet --overridden

# /etc/systemd/system/kubelet.service.d/10-kubeadm.conf
[Service]
Environment="CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml --config-dir=/etc/kubelet.d" HTTPS_PROXY=http://me:hunter2@proxy
Environment=EXTRA=--loses-to-the-file
#Environment=EXTRA=--commented
EnvironmentFile=-/etc/sysconfig/kubelet
ExecStart=
ExecStart=/usr/bin/kubelet $CONFIG_ARGS \\
  $EXTRA $UNSET`;
  const parse = (environment: string, more = {}) =>
    kubelet.parse(shown({ unit, '/etc/sysconfig/kubelet': environment, ...more }));

  test.each([
    'EXTRA=--v 2 --node_ip=192.0.2.1',
    'EXTRA="--v 2 --node_ip=192.0.2.1"',
    "# EXTRA=\"--old\nEXTRA='--v 2\n  --node_ip=192.0.2.1'",
    'EXTRA=--v 2 \\\n  --node_ip=192.0.2.1',
  ])('follow systemd: %j', (environment) => {
    const facts = parse(environment);
    expect(facts.kubeletArgs!.slice(2)).toEqual(['--v', '2', '--node_ip=192.0.2.1']);
    expect(facts.kubeletFlagFiles).toEqual({
      '/etc/systemd/system/kubelet.service.d/10-kubeadm.conf': ['config', 'config-dir'],
      '/etc/sysconfig/kubelet': ['v', 'node-ip'],
    });
  });

  test('take drop-ins, the last one winning', () => {
    const facts = parse('', {
      '/etc/kubelet.d/1.conf': 'maxPods: 1\nfailSwapOn: false',
      '/etc/kubelet.d/2.conf': 'maxPods: 2',
    });
    expect(facts.kubeletDropIns).toEqual({ maxPods: '2', failSwapOn: 'false' });
  });

  test('hold no secret', () => {
    const facts = parse(
      'PASSWORD=hunter2\nEXTRA=--storage-driver-password=hunter2 --manifest-url-header=X-Key:hunter2',
      {
        '/var/lib/kubelet/config.yaml':
          'staticPodURL: https://me:hunter2@example.test\nstaticPodURLHeader: {X-Key: [hunter2]}',
      },
    );
    expect(facts.kubeletArgs).toHaveLength(4);
    expect(JSON.stringify(facts)).not.toContain('hunter2');
  });
});

test('manifests keep the names of env variables, no secret, and little of other pods', () => {
  const pod = (name: string) =>
    `{kind: Pod, metadata: {name: ${name}}, spec: {containers: [{name: ${name}, image: i, command: [x, --oidc-client-secret=hunter2], env: [{name: KEY, value: hunter2}]}]}}`;
  const facts = manifests.parse(
    shown({ '/m/etcd.yaml': pod('etcd'), '/m/vip.yaml': pod('kube-vip'), '/m/notes': 'a: [' }),
  );
  expect(facts.manifests).toEqual([
    expect.objectContaining({ name: 'etcd', envNames: ['KEY'] }),
    { file: 'vip.yaml', name: 'kube-vip', image: 'i' },
    { file: 'notes' },
  ]);
  expect(JSON.stringify(facts)).not.toContain('hunter2');
});

test('patches give the fields and flags that they name, and no secret', () => {
  const files = {
    '/p/kube-apiserver0+json.yaml': '- {op: add, path: /spec/containers/0/command/-, value: --token=hunter2}',
    '/p/kubeletconfiguration.yaml': 'maxPods: 200',
  };
  const facts = patches('/p').parse(shown(files));
  expect(facts.patches).toEqual({
    'kube-apiserver': expect.arrayContaining(['command', '--token']),
    kubeletconfiguration: ['kubeletconfiguration.yaml', 'maxPods', 'maxPods=200'],
  });
  expect(JSON.stringify(facts)).not.toContain('hunter2');
});

test('CNI files come in the order that the runtime reads them, with what is wrong', () => {
  const files = {
    '/n/10-calico.conflist': '{"plugins":[{"type":"calico","nodename":"w1","policy":{"k8s_auth_token":"hunter2"}}]}',
    '/n/05-cut.conf': '{"token":"hunter2',
    '/n/20-none.conflist': '{}',
  };
  expect(cni.parse(`${shown(files)}\ncalico w1`)).toEqual({
    calicoNodeName: 'w1',
    cniConfigs: [
      { file: '05-cut.conf', plugins: [], problem: 'not valid JSON' },
      { file: '10-calico.conflist', plugins: ['calico'], nodeName: 'w1' },
      { file: '20-none.conflist', plugins: [], problem: 'no plugins' },
    ],
  });
});

test("a route for each of 5,000 nodes does not crowd out the site's own", () => {
  const peers = Array.from(
    { length: 5000 },
    (_, n) => `route 10.${n >> 8}.${n & 255}.0/26 via 192.0.2.1 dev tunl0 proto bird onlink`,
  );
  const { routes } = network.parse(
    [...peers, 'route blackhole 10.99.0.0/26 proto bird', 'route 172.16.0.9 dev tun0'].join('\n'),
  );
  expect(routes).toHaveLength(6);
  expect(routes!.slice(-2)).toEqual([
    { destination: '10.99.0.0/26', protocol: 'bird', type: 'blackhole' },
    { destination: '172.16.0.9/32', device: 'tun0' },
  ]);
});

describe('etcd', () => {
  const parse = (files: Record<string, string>) => stackedEtcd(undefined).parse(shown(files)).etcd;

  test('a member that is down, one that never started, and an alarm', () => {
    const etcd = parse({
      members:
        'a1, started, cp, p, https://a, false\nb2, started, cp2, p, https://b, false\nc3, unstarted, , p, , true',
      health:
        '{"level":"warn"}\n[{"endpoint":"https://a","health":false,"error":"Active Alarm(s): NOSPACE "},{"endpoint":"https://b","health":false,"error":"context deadline exceeded"}]\nError: unhealthy cluster',
      alarms: 'memberID:161 alarm:NOSPACE',
    });
    expect(etcd).toEqual({
      alarms: ['NOSPACE'],
      members: [
        { name: 'cp', healthy: true },
        { name: 'cp2', healthy: false, problem: 'context deadline exceeded' },
        { name: 'c3', healthy: false, learner: true, problem: 'unstarted' },
      ],
    });
  });

  test('etcd being down is a fact, and a tool that fails is not', () => {
    expect(parse({ members: 'no etcd container is running' })).toMatchObject({
      members: [],
      problem: 'no etcd container is running',
    });
    expect(() =>
      parse({ members: 'ctr: failed to dial: context deadline exceeded\nno etcd container is running' }),
    ).toThrow('failed to dial');
  });

  test('external endpoints', () => {
    const output =
      'etcdctl no\nendpoint https://a {"health":"true","reason":""}{"etcdserver":"3.5.16"}\nendpoint https://b curl: (7) Failed to connect';
    expect(externalEtcd.parse(output)).toMatchObject({
      externalEtcdctl: false,
      etcd: { external: true, members: [{ healthy: true, version: '3.5.16' }, { healthy: false }] },
    });
  });
});

test("a slow round trip widens the clock's bounds around the truth", () => {
  // The host is 100 s ahead. The script takes 8 s to arrive, 2 s to run, and 3 s to come back.
  const [first, last] = clockSections(1000, () => 1013);
  first.parse('1108.0');
  expect(last.parse('1110.%N')).toEqual({ clockOffset: { min: 97, max: 108 } });
});
