import { expect, test } from 'vitest';
import { hostAccess } from '../../../preflight/hosts/host-access.ts';
import type { HostFacts } from '../../../src/model/host-facts.ts';
import { cluster, judge } from './recorded.ts';

const ELSEWHERE = [{ name: 'eth0', up: true, addresses: ['192.0.2.77/24'] }];

function withWorker(facts: Partial<HostFacts>) {
  const state = cluster();
  Object.assign(state.hosts.worker!, facts);
  return judge(hostAccess, state);
}

test('each kind of failure is one finding, however many nodes', () => {
  const refused = Array.from({ length: 40 }, (_, n) => [
    `w${n}`,
    { kind: 'auth', address: `192.0.2.${n}`, message: `refused at ${n}` },
  ]);
  const hostFailures = {
    ...Object.fromEntries(refused),
    odd: { kind: 'sudo', address: 'odd', message: 'not in sudoers' },
  };
  const { said, first } = judge(hostAccess, { ...cluster(), hostFailures });
  expect(said).toEqual([
    'blocker: The SSH login is refused on 40 nodes',
    'blocker: The login cannot become root on odd',
  ]);
  expect(first.onlyStopsNodes).toBe(true);
  expect(first.nodes).toHaveLength(40);
  expect(first.evidence.at(-1)).toBe('and 28 more');
});

test.each([
  ['a clone that is another Node', { kubeletIdentity: 'worker2' }, 'the kubelet there is worker2'],
  ["another cluster's node of the same name", { machineId: 'ffff', bootId: 'other' }, 'its machine ID is ffff'],
  ['a clone of this very node', { bootId: 'other', interfaces: ELSEWHERE }, 'does not hold 192.168.72.131'],
])('%s blocks', (_, facts, evidence) => {
  const { said, first } = withWorker(facts);
  expect(said).toEqual(['blocker: SSH leads to another machine than worker']);
  expect(first.evidence[0]).toContain(evidence);
});

test.each([
  ['a reboot', { bootId: 'other' }],
  ['a machine ID made afresh after cloning', { machineId: 'ffff' }],
  ['NAT', { interfaces: ELSEWHERE }],
  ['a hostname that is not the Node name', { hostname: 'vm-17' }],
])('%s is the same machine', (_, facts) => expect(withWorker(facts).said).toEqual([]));
