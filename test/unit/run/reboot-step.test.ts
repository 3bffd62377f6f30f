import { expect, test } from 'vitest';
import { runReboot } from '../../../src/actions/reboot.ts';
import { HostError } from '../../../src/host/host.ts';

const BEFORE = 1_800_000_000;

const agentStartedAt = (seconds: number) => ({
  metadata: { name: 'calico-node-x' },
  status: {
    phase: 'Running',
    conditions: [{ type: 'Ready', status: 'True' }],
    containerStatuses: [{ state: { running: { startedAt: new Date(seconds * 1000).toISOString() } } }],
  },
});

/** `order` answers the reboot's own script, and `afterwards` each later question for the boot ID. */
function reboot(order, afterwards, lists = [[]]) {
  const waits: string[] = [];
  const answers = [async () => ({ code: 0, stdout: `old ${BEFORE}\n` }), order];
  const context = {
    ...{ node: 'worker', step: { title: 'Reboot worker' }, settings: { gateTimeoutSeconds: 30 } },
    kube: { list: async () => lists.shift() },
    onWait: (reason) => waits.push(reason),
  };
  const host = { run: () => (answers.shift() ?? afterwards)() };
  return { waits, result: runReboot({ timeoutSeconds: 30 }, { ...context, host: () => host }) };
}

const ordered = async () => ({ code: 0, stdout: 'Rebooting, because you asked for it.\n' });
const newBoot = async () => ({ code: 0, stdout: `new ${BEFORE + 60}\n` });
const failing = (kind: string) => () => Promise.reject(new HostError(kind, 'worker', `Fault: ${kind}.`));

test('it waits until no pod of the last boot passes for Ready', async () => {
  const { waits, result } = reboot(ordered, newBoot, [[agentStartedAt(BEFORE - 9)], [agentStartedAt(BEFORE + 70)]]);
  expect([await result, waits]).toEqual(['done', ['the kubelet to report on calico-node-x']]);
});

test('a connection that the reboot ends before its answer is no failure', async () => {
  expect(await reboot(failing('dropped'), newBoot).result).toBe('done');
});

test('a host that comes back with another key is not waited for', async () => {
  await expect(reboot(ordered, failing('host-key')).result).rejects.toThrow('Fault: host-key.');
});
