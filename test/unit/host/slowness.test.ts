import { execFileSync } from 'node:child_process';
import { PassThrough } from 'node:stream';
import { afterEach, expect, test, vi } from 'vitest';
import { script } from '../../../src/base/script.ts';
import { rootHost } from '../../../src/host/root-host.ts';
import { limitFor, slownessFrom, withSlowness } from '../../../src/model/slowness.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { oneNode } from './support.ts';

const shells = vi.hoisted(() => ({ open: undefined }));
vi.mock('../../../src/host/sudo.ts', async (original) => {
  const real = await original();
  return { ...real, openRootShell: (...args) => shells.open?.() ?? real.openRootShell(...args) };
});
afterEach(() => {
  shells.open = undefined;
  vi.useRealTimers();
});

test('a real login measures the host, and each script gets the result', async () => {
  const { host } = await oneNode();
  const { stdout } = await host.run('bash -c "echo \\$SLOWNESS"');
  expect([Number.isInteger(host.slowness), stdout]).toEqual([true, `${host.slowness}\n`]);
});

test('time in which the host does other work does not count', () => {
  // The first round of the loop waits for a second, and the others are left out.
  const printed = execFileSync('bash', ['-c', `:() { sleep 1; round=60000; }\n${script('host/speed')}`]);
  expect(String(printed)).toMatch(/^speed 0[.,]\d+\n$/);
});

/** Runs a command that never ends on a host whose login prints `speed`. Returns when it was stopped. */
async function stoppedAfter(speed: string, options: object, printsAt: number[] = []): Promise<number> {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'] });
  let isLogin = true;
  shells.open = async () => {
    const [stdin, stdout, stderr] = [new PassThrough().resume(), new PassThrough(), new PassThrough()];
    const exit = isLogin ? Promise.resolve(0) : new Promise(() => undefined);
    if (isLogin) stdout.end(speed, () => stderr.end());
    else for (const seconds of printsAt) setTimeout(() => stdout.write('.'), seconds * 1000);
    isLogin = false;
    return { stdin, stdout, stderr, exit, close: () => undefined };
  };
  const began = Date.now();
  let stopped;
  rootHost('pi', async () => ({ address: 'pi' }), undefined)
    .run('work', { timeoutSeconds: 60, ...options })
    .catch(({ kind }) => (stopped = kind === 'timeout' ? (Date.now() - began) / 1000 : NaN));
  while (stopped === undefined) {
    await new Promise(setImmediate);
    await vi.advanceTimersByTimeAsync(1000);
  }
  return Math.floor(stopped / 10) * 10;
}

test.each([
  ['a fast node', 'speed 0.050\n', {}, [], 60],
  ['a slow node', 'speed 0.820\n', {}, [], 360],
  ['a slow node that is set to German', 'speed 0,820\n', {}, [], 360],
  ['a login that gives no time', '', {}, [], 60],
  ['a command that prints', 'speed 0.050\n', {}, [50, 100], 160],
  ["the user's own limit", 'speed 0.820\n', { isExact: true }, [50], 60],
])('the time limit, with %s', async (_, speed, options, printsAt, seconds) => {
  expect(await stoppedAfter(speed, options, printsAt)).toBe(seconds);
});

test('slowness begins at four times the time of the lab, and has an end', () => {
  expect([0, 0.19, 0.21, 0.82, 1000, NaN].map(slownessFrom)).toEqual([1, 1, 2, 6, 20, 1]);
});

test('a long limit grows by a minute a step, and a lowered one not at all', () => {
  expect([limitFor(30, 3), limitFor(1200, 3), limitFor(1200)]).toEqual([90, 1320, 1200]);
  const gate = (gateTimeoutSeconds: number) =>
    withSlowness({ ...DEFAULT_SETTINGS, gateTimeoutSeconds }, 3).gateTimeoutSeconds;
  expect([30, 180, 300].map(gate)).toEqual([30, 300, 420]);
});
