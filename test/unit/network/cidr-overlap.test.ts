import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { cidrOverlap } from '../../../preflight/network/cidr-overlap.ts';
import { overlaps, overlapTest, parseCidr } from '../../../src/cluster/ranges/cidr.ts';
import { addressRanges } from '../../../src/cluster/ranges/index.ts';
import { daemonSet, node, pod, runCheck, snapshot, type SnapshotOptions } from '../../support/index.ts';
import { calico, cilium, flannel, hosts, ipPool, kubeadmConfig, nic } from './support.ts';

const check = (options: SnapshotOptions) => runCheck(cidrOverlap, snapshot(options));
const severities = (options: SnapshotOptions) => check(options).drafts.map((draft) => draft.severity);
const at = (...ips: string[]) => ips.map((ip, index) => node(`n${index}`, { ip }));
const STOCK_CILIUM = { ipam: 'cluster-pool', 'cluster-pool-ipv4-cidr': '10.0.0.0/8' };

describe('nodes inside a range', () => {
  it("blocks once on Calico's real pool, whatever kubeadm was told, and offers both ways forward", () => {
    const { drafts } = check({ add: calico({ pool: '192.0.0.0/16' }), hosts: hosts() });
    expect(drafts).toMatchObject([
      { severity: 'blocker', message: 'The pod network contains the addresses of 3 nodes' },
    ]);
    expect(drafts[0]!.evidence.slice(0, 2)).toEqual([
      'IPPool default-ipv4-ippool\t192.0.0.0/16',
      'node cp\t192.0.2.10 (eth0)',
    ]);
    expect(drafts[0]!.fix).toContain('Move the pods to 10.244.0.0/16 with `upgrade fix cidr-overlap`');
    expect(drafts[0]!.fix).toContain('  upgrade apply --to 1.33.4 --ignore cidr-overlap');
  });

  it.each(['192.0.0.0/16', '192.0.0.0/12'])('tells a pool and its podSubnet %s as one fault', (subnet) => {
    const resources = { configMaps: [kubeadmConfig(subnet)] };
    expect(severities({ resources, add: calico({ pool: '192.0.0.0/16' }) })).toEqual(['blocker']);
  });

  it('does not suggest a range that a host routes', () => {
    const routes = [{ destination: '10.244.0.0/14', gateway: '192.0.2.1', device: 'eth0' }];
    const [draft] = check({ add: calico({ pool: '192.0.0.0/16' }), hosts: hosts({ routes }) }).drafts;
    expect(draft!.fix).toContain('Move the pods to 172.20.0.0/16');
  });

  it.each([
    ['10.244.0.0/16', '10.244.255.255', ['blocker']],
    ['10.244.0.0/16', '10.245.0.0', []],
    ['10.244.0.0/16', '10.111.255.254', ['blocker']],
    ['10.244.0.0/16', '10.112.0.1', []],
    ['10.244.0.0/16,fd00:10::/56', 'fd00:10:0:ff::1', ['blocker']],
    ['10.244.0.0/16,fd00:10::/56', 'fd00:10:0:100::1', []],
    ['10.244.0.0/16', '::a:f4:0:1', []],
  ])('judges podSubnet %s and the Service range against a node at %s', (subnet, ip, expected) => {
    expect(severities({ resources: { nodes: at(ip), configMaps: [kubeadmConfig(subnet)] } })).toEqual(expected);
  });

  it("blocks on Flannel's network", () => {
    expect(check({ add: flannel('192.0.0.0/16') }).drafts[0]).toMatchObject({ severity: 'blocker' });
  });

  it('only warns of a podSubnet that the pool has been moved out of', () => {
    expect(severities({ resources: { configMaps: [kubeadmConfig('192.0.0.0/16')] }, add: calico() })).toEqual([
      'warning',
    ]);
  });

  it.each([{ disabled: true }, { nodeSelector: '!all()' }, { allowedUses: ['LoadBalancer'] }])(
    'counts a pool with %o only while pods live in it',
    (spec) => {
      const add = calico();
      add.ipPools.push(ipPool('192.0.2.0/24', spec, 'idle'));
      add.pods.push(pod('host', { status: { podIP: '192.0.2.11' } }));
      expect(severities({ add })).toEqual([]);
      add.pods.push(pod('web', { status: { podIP: '192.0.2.200' } }));
      expect(severities({ add })).toEqual(['blocker']);
    },
  );

  it('passes over the pools that an uninstalled Calico left behind', () => {
    expect(severities({ add: { ipPools: [ipPool('192.0.0.0/16')] } })).toEqual([]);
  });

  it("lets a cloud's CNI share the nodes' subnet", () => {
    const resources = { configMaps: [kubeadmConfig('192.0.0.0/16')] };
    expect(severities({ resources, add: cilium({ ipam: 'eni' }) })).toEqual([]);
    expect(severities({ resources, add: { daemonSets: [daemonSet('kube-system/aws-node')] } })).toEqual([]);
  });
});

describe("Cilium's default pool", () => {
  it('may contain the Service range', () => {
    expect(severities({ add: cilium(STOCK_CILIUM, ['10.0.0.0/24', '10.0.1.0/24']) })).toEqual([]);
  });

  it.each([
    ['10.50.0.5', 'warning'],
    ['10.0.1.5', 'blocker'],
  ])('with a node at %s gives a %s', (ip, severity) => {
    const add = cilium(STOCK_CILIUM, ['10.0.0.0/24', '10.0.1.0/24']);
    expect(severities({ resources: { nodes: at(ip) }, add })).toEqual([severity]);
  });

  it('says so when the blocks were not read', () => {
    const { daemonSets, configMaps } = cilium(STOCK_CILIUM);
    const { missing } = check({ resources: { ciliumNodes: undefined }, add: { daemonSets, configMaps } });
    expect(missing.join()).toMatch(/ciliumnodes/i);
  });
});

describe('host networks', () => {
  it('ignores what the CNI and kube-proxy made', () => {
    const worker = {
      interfaces: [
        nic('eth0', '192.0.2.11/24'),
        nic('docker0', '172.17.0.1/16'),
        nic('tunl0', '10.244.171.64/32'),
        nic('vxlan.calico', '10.244.171.65/32'),
        nic('kube-ipvs0', '10.96.0.1/32'),
        nic('nodelocaldns', '10.96.0.10/32'),
      ],
      routes: [
        { destination: '10.244.171.64/26', type: 'blackhole' },
        { destination: '10.244.171.70', device: 'cali12ab' },
        { destination: '10.244.3.0/26', device: 'eth0', gateway: '192.0.2.1', protocol: 'bird' },
        { destination: '10.244.4.0/26', device: 'eth0', gateway: '192.0.2.12' },
        { destination: '10.96.0.0/12', device: 'eth0' },
        { destination: '0.0.0.0/1', device: 'tun0', gateway: '172.30.0.1' },
      ],
      nameservers: ['10.96.0.10'],
    };
    expect(check({ add: calico(), hosts: hosts(worker) })).toEqual({ drafts: [], missing: [] });
  });

  it("ignores an unknown CNI's bridge and static routes", () => {
    const worker = {
      interfaces: [nic('eth0', '192.0.2.11/24'), nic('pods0', '10.244.1.1/24')],
      routes: [{ destination: '10.244.131.0/24', device: 'eth0', gateway: '192.0.2.131' }],
    };
    expect(severities({ hosts: hosts(worker) })).toEqual([]);
  });

  it.each([
    [{ interfaces: [nic('docker0', '10.244.9.1/24')] }, 'docker0\t10.244.9.0/24 on worker'],
    [
      { routes: [{ destination: '10.100.0.0/16', gateway: '192.0.2.1' }] },
      'route via 192.0.2.1\t10.100.0.0/16 on worker',
    ],
    [{ nameservers: ['10.244.0.53'] }, 'nameserver\t10.244.0.53 on worker'],
  ])('warns of %j', (worker, row) => {
    const { drafts } = check({ add: calico(), hosts: hosts(worker) });
    expect(drafts).toMatchObject([{ severity: 'warning', nodes: ['worker'], evidence: [expect.anything(), row] }]);
  });
});

it('warns once of a pool that overlaps the Service range', () => {
  expect(check({ add: calico({ pool: '10.96.0.0/16' }) }).drafts).toMatchObject([
    { severity: 'warning', message: 'The pod network overlaps the Service range' },
  ]);
});

it('is skipped when no range is known', () => {
  expect(check({ resources: { nodes: at('192.0.2.1'), configMaps: undefined } }).skipped).toMatch(/neither/);
});

it('gives 5,000 nodes one finding and a picture of a few rows', () => {
  const octets = Array.from({ length: 5000 }, (_, index) => `${index >> 8}.${index & 255}`);
  const nodes = at(...octets.map((each) => `10.${each}.5`));
  const cluster = snapshot({
    resources: { nodes },
    add: cilium(
      STOCK_CILIUM,
      octets.map((each) => `10.${each}.0/24`),
    ),
  });
  const { drafts } = runCheck(cidrOverlap, cluster);
  expect(drafts.map((draft) => draft.nodes?.length)).toEqual([5000]);
  expect(addressRanges(cluster).length).toBeLessThan(16);
});

it('lists each range with what it collides with', () => {
  const cluster = snapshot({ add: calico({ pool: '192.0.0.0/16' }), hosts: hosts() });
  expect(addressRanges(cluster).map(({ use, cidr, overlaps: others }) => [use, cidr, others])).toEqual([
    ['pods', '192.0.0.0/16', ['nodes cp, worker and worker2']],
    ['pods', '10.244.0.0/16', []],
    ['services', '10.96.0.0/12', []],
    ['nodes', '192.0.2.0/24', ['IPPool default-ipv4-ippool']],
  ]);
});

describe('CIDRs', () => {
  it.each(['', 'default', '10', '10.1/8', '10.0.0.0/33', '::/129', '10.0.0.0/', undefined])('refuses %s', (text) => {
    expect(parseCidr(text)).toBeUndefined();
  });

  it('finds by binary search what a scan finds', () => {
    const block = fc
      .tuple(fc.nat(255), fc.integer({ min: 19, max: 26 }))
      .map(([octet, prefix]) => parseCidr(`10.0.${octet}.0/${prefix}`)!);
    const agrees = fc.property(fc.array(block), block, (blocks, probe) => {
      expect(overlapTest(blocks)(probe)).toBe(blocks.some((each) => overlaps(each, probe)));
    });
    fc.assert(agrees, { seed: 1, numRuns: 300 });
  });
});
