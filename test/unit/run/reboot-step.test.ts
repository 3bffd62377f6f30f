import { expect, test } from 'vitest';
import { runReboot } from '../../../src/actions/reboot.ts';
import { HostError } from '../../../src/host/host.ts';

/** `order` answers the reboot's own script, and `afterwards` each later question for the boot ID. */
function reboot(order, afterwards) {
  const [waits, noted, interrupt] = [[] as string[], [] as unknown[], new AbortController()];
  const answers = [async () => ({ code: 0, stdout: 'old 1800000000\n' }), order];
  const context = {
    ...{ node: 'worker', step: { title: 'Reboot worker' }, interrupt: interrupt.signal, emit: () => undefined },
    gates: async () => ({ noteReboot: (...call) => noted.push(call) }),
    host: () => ({ run: () => (answers.shift() ?? afterwards)() }),
    onWait: (reason) => waits.push(reason) && interrupt.abort(new Error('Interrupted.')),
  };
  return { waits, noted, result: runReboot({ timeoutSeconds: 30 }, context) };
}

const ordered = async () => ({ code: 0, stdout: 'Rebooting, because you asked for it.\n' });
const newBoot = async () => ({ code: 0, stdout: 'new 1800000060\n' });
const failing = (kind: string) => () => Promise.reject(new HostError(kind, 'worker', `Fault: ${kind}.`));

test('the gates learn which boot has ended', async () => {
  const { noted, result } = reboot(ordered, newBoot);
  expect([await result, noted]).toEqual(['done', [['worker', { before: 'old', after: 'new' }]]]);
});

test('the wait shows its deadline and the last error', async () => {
  const { waits, result } = reboot(ordered, failing('connect'));
  await expect(result).rejects.toThrow('Interrupted.');
  expect(waits).toEqual([
    expect.stringMatching(/^worker to come back, until [\d:]{8} UTC. Last error: Fault: connect.$/),
  ]);
});

test('a connection that the reboot ends before its answer is no failure', async () => {
  expect(await reboot(failing('dropped'), newBoot).result).toBe('done');
});

test('a host that comes back with another key is not waited for', async () => {
  await expect(reboot(ordered, failing('host-key')).result).rejects.toThrow('Fault: host-key.');
});
