import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { createProgress, type ProgressOptions } from '../../../src/report/progress/index.ts';
import { at, gate, recorder, stoppedRun } from './samples.ts';

const started = (id: string, seconds = 0) =>
  at(seconds, { type: 'step-started', step: id, node: id, title: 'Download' });
const finished = (id: string, result: 'done' | 'already-done' | 'failed' = 'done') =>
  at(9, { type: 'step-finished', step: id, result, seconds: 9 });
const waiting = (seconds: number, reason: string) => at(seconds, { type: 'step-waiting', step: 'a', reason });

function watch(mode: ProgressOptions['mode'], { explain = false } = {}) {
  const output = recorder(mode === 'live' ? { isTTY: true, columns: 60, rows: 24 } : {});
  return { ...output, ...createProgress({ mode, explain, stream: output.stream }) };
}

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'setTimeout', 'Date'] });
  vi.stubEnv('FORCE_COLOR', '0');
});
afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

describe.each(['lines', 'live'] as const)('%s progress', (mode) => {
  it('keeps timings, warnings, failed gates and errors, and leaves the outcome to its caller', async () => {
    const progress = watch(mode);
    stoppedRun().forEach(progress.onEvent);
    progress.close();
    expect(progress.text()).toMatch(
      /✔ Upgrade the control plane on cp \(1m15s\)[^]*▲ Your copy[^]*i\/o timeout[^]*dns failed/,
    );
    expect(progress.text()).not.toContain('A gate stopped the run');
  });

  it('follows a step that is in no plan, fails and starts again', async () => {
    const progress = watch(mode);
    [started('a'), finished('a', 'failed'), started('a'), finished('a', 'already-done')].forEach(progress.onEvent);
    progress.close();
    expect(progress.text()).toMatch(/✖ a: Download \(failed after 9s\)[^]*✔ a: Download \(already done\)/);
  });

  it('says why only when asked', async () => {
    for (const explain of [true, false]) {
      const progress = watch(mode, { explain });
      stoppedRun().forEach(progress.onEvent);
      progress.close();
      expect(progress.text().includes('Why: The API server must')).toBe(explain);
    }
  });

  it('reports a skipped gate, or a warning, once', async () => {
    const progress = watch(mode);
    const round = at(0, {
      type: 'gates',
      step: 'a',
      results: [gate({ status: 'skipped', summary: 'As asked.' }), gate({ warning: 'web is unwell.' })],
    });
    [round, round].forEach(progress.onEvent);
    progress.close();
    expect(progress.text()).toBe('○ The cni gate is skipped. As asked.\n▲ web is unwell.\n');
  });

  it('writes nothing during a prompt, even one that fails, and catches up after it', async () => {
    const progress = watch(mode);
    [started('a'), started('b')].forEach(progress.onEvent);
    await vi.advanceTimersByTimeAsync(200);
    const prompt = progress.pause(async () => {
      progress.writes.length = 0;
      progress.onEvent(finished('a'));
      await vi.advanceTimersByTimeAsync(500);
      throw new Error(`${progress.writes.length} writes`);
    });
    await expect(prompt).rejects.toThrow(/^0 writes/);
    expect(progress.text()).toContain('✔ a: Download');
    progress.close();
  });
});

it.each(['lines', 'live', 'json'] as const)('keeps secrets out of %s progress', async (mode) => {
  const progress = watch(mode);
  progress.onEvent(started('a'));
  for (const text of ['password', '=hunter2\n']) progress.onEvent(at(0, { type: 'step-output', step: 'a', text }));
  await vi.advanceTimersByTimeAsync(200);
  progress.onEvent(
    at(1, { type: 'step-finished', step: 'a', result: 'failed', seconds: 1, error: 'password=hunter2' }),
  );
  progress.onEvent(at(2, { type: 'finished', outcome: 'interrupted', message: 'Stopped.' }));
  progress.close();
  expect(progress.text()).toContain('password=REDACTED');
  expect(progress.text()).not.toContain('hunter2');
});

it('tells a pipe what a step waits for, without repeating itself', () => {
  const progress = watch('lines');
  [
    started('a'),
    waiting(0, 'one'),
    waiting(1, 'two'),
    waiting(10, 'one'),
    waiting(11, 'three'),
    waiting(30, 'three'),
    waiting(80, 'three'),
  ].forEach(progress.onEvent);
  expect(progress.text().match(/(?<=Download: )\w+/g)).toEqual(['one', 'three', 'three']);
  expect(progress.text()).not.toContain('\u001b');
});

it('streams one versioned event a line as JSON, with the public form of the plan', () => {
  const progress = watch('json');
  stoppedRun().forEach(progress.onEvent);
  const [first, ...rest] = progress
    .text()
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(first.plan.steps[0]).toHaveProperty('kind', 'shell');
  expect(first.plan.steps[0]).not.toHaveProperty('action');
  expect(rest).toEqual(
    stoppedRun()
      .slice(1)
      .map((event) => ({ formatVersion: 1, ...event })),
  );
});

it("leaves an error to the run's last message if that holds it, and prints the others", () => {
  const progress = watch('lines');
  for (const step of ['a', 'b'])
    progress.onEvent(at(1, { type: 'step-finished', step, result: 'failed', seconds: 1, error: `${step} broke` }));
  progress.onEvent(at(2, { type: 'finished', outcome: 'failed', message: 'a broke\nRun it again.' }));
  expect(progress.text().match(/\w broke/g)).toEqual(['b broke']);
});
