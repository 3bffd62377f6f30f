import { expect, it } from 'vitest';
import { calicoAddress } from '../../../preflight/network/calico-address.ts';
import { node, runCheck, snapshot } from '../../support/index.ts';
import { calico, hosts, nic, NODES, type CalicoOptions } from './support.ts';

const OWN = ['192.0.2.10', '192.0.2.11', '192.0.2.12'];

function drafts(chosen: string[], options: CalicoOptions = {}, secondNic = nic('docker0', '172.17.0.1/16')) {
  const nodes = NODES.map((name, index) =>
    node(name, { ip: OWN[index], annotations: { 'projectcalico.org/IPv4Address': `${chosen[index]}/24` } }),
  );
  const interfaces = [nic('eth0', '192.0.2.11/24', '192.0.2.100/32'), secondNic];
  return runCheck(calicoAddress, snapshot({ add: calico(options), resources: { nodes }, hosts: hosts({ interfaces }) }))
    .drafts;
}

const method = (IP_AUTODETECTION_METHOD: string) => ({ env: { IP_AUTODETECTION_METHOD } });

it('is quiet with one real interface, a virtual IP and a Docker bridge', () => {
  expect(drafts(OWN)).toEqual([]);
});

it('blocks when nodes share an address, as behind a NAT adapter', () => {
  const found = drafts(['10.0.2.15', '10.0.2.15', OWN[2]!]);
  expect(found).toMatchObject([{ severity: 'blocker', nodes: ['cp', 'worker'] }]);
  expect(found[0]!.fix).toContain('set env daemonset/calico-node IP_AUTODETECTION_METHOD=kubernetes-internal-ip');
});

it('leaves a policy-only Calico alone', () => {
  expect(drafts(['10.0.2.15', '10.0.2.15', OWN[2]!], { env: { CALICO_NETWORKING_BACKEND: 'none' } })).toEqual([]);
});

it('offers an old Calico a method that it has', () => {
  expect(drafts(['10.0.2.15', '10.0.2.15', OWN[2]!], { version: '3.20.6' })[0]!.fix).toContain('can-reach=192.0.2.10');
});

it('warns of another address than the InternalIP, unless someone chose it', () => {
  const chosen = OWN.with(1, '10.8.0.2');
  expect(drafts(chosen)).toMatchObject([{ severity: 'warning', nodes: ['worker'] }]);
  expect(drafts(chosen, method('can-reach=10.8.0.1'))).toEqual([]);
});

it.each([
  [{}, ['worker']],
  [method('interface=eth.*'), ['worker']],
  [method('interface=ens.*'), NODES],
  [method('interface=eth0'), undefined],
  [method('interface=('), undefined],
  [method('skip-interface=eth1'), undefined],
  [method('cidr=192.0.2.0/24'), undefined],
  [method('kubernetes-internal-ip'), undefined],
  [{ env: { IP: '' } }, undefined],
  [{ env: { IP: 'none' } }, undefined],
])('with a second interface and %j, doubts %j', (options, nodes) => {
  expect(drafts(OWN, options, nic('eth1', '10.8.0.2/24'))[0]?.nodes).toEqual(nodes);
});
