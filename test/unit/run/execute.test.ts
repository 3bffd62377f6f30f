import { describe, expect, test, vi } from 'vitest';
import { execute, type StepRunner } from '../../../src/executor/execute.ts';
import { Stop } from '../../../src/executor/stop.ts';
import type { Stage, Step } from '../../../src/model/stage.ts';

/** Each step is `node/name`, and one named `uncordon` restores service. */
function stage(ids: string[], options: Partial<Stage> = {}): Stage {
  const steps = ids.map((id) => ({ id, node: id.split('/')[0], restoresService: id.endsWith('uncordon') }) as Step);
  return { name: '', title: '', kind: 'kubelets', hop: '1.33.4', pace: 'serial', steps, ...options };
}

const workers = (nodes: string) => [
  stage(
    [...nodes].flatMap((node) => [`${node}/drain`, `${node}/uncordon`]),
    { pace: 'window' },
  ),
];

/** Runs steps that end only when the test says so. */
function begin(stages: Stage[], maxParallel: number, admit: StepRunner['admit'] = async (_, waiting) => waiting[0]) {
  const running = new Map<string, (error?: Error) => void>();
  const stop = new Stop();
  const onLeftOver = vi.fn();
  const run = ({ id }: Step) =>
    new Promise<'done'>((resolve, reject) => running.set(id, (error) => (error ? reject(error) : resolve('done'))));
  const ended = execute(stages, { runner: { run, admit }, stop, maxParallel, onLeftOver, emit: () => undefined }).catch(
    (error) => error,
  );
  const settle = async () => {
    await new Promise(setImmediate);
    return [...running.keys()];
  };
  async function end(id: string, error?: Error) {
    await settle();
    running.get(id)!(error);
    running.delete(id);
    return settle();
  }
  return { end, settle, ended, stop, onLeftOver };
}

test('a run that is followed step by step does one thing at a time, whatever the pace', async () => {
  const stages = [
    stage(['a/1', 'b/1'], { pace: 'together', overlaps: ['kubelets'] }),
    stage(['c/1', 'd/1', 'e/1'], { pace: 'window' }),
  ];
  const seen: string[] = [];
  const run = async ({ id }: Step) => {
    seen.push(id);
    await new Promise(setImmediate);
    seen.push(id);
    return 'done' as const;
  };
  const runner = { run, admit: async (_: unknown, waiting: readonly string[]) => waiting[0] };
  await execute(stages, { runner, stop: new Stop(), maxParallel: 3, stepwise: true, emit: () => undefined });
  expect(seen.join()).toBe('a/1,a/1,b/1,b/1,c/1,c/1,d/1,d/1,e/1,e/1');
});

describe('the window', () => {
  const steps = workers('abcde');

  test('takes the canary alone, then slides', async () => {
    const run = begin(steps, 2);
    expect(await run.end('a/drain')).toEqual(['a/uncordon']);
    expect(await run.end('a/uncordon')).toEqual(['b/drain', 'c/drain']);
    await run.end('c/drain');
    expect(await run.end('c/uncordon')).toEqual(['b/drain', 'd/drain']);
  });

  test('passes over a node that may not join, and takes it later', async () => {
    const run = begin(workers('abcd'), 3, async (_, waiting) => waiting.find((node) => node !== 'c'));
    await run.end('a/drain');
    expect(await run.end('a/uncordon')).toEqual(['b/drain', 'd/drain']);
    for (const id of ['b/drain', 'b/uncordon', 'd/drain']) await run.end(id);
    expect(await run.end('d/uncordon')).toEqual(['c/drain']);
  });

  test('goes one at a time when no forecast can be had', async () => {
    const run = begin(steps, 3, () => Promise.reject(new Error('the API is away')));
    await run.end('a/drain');
    expect(await run.end('a/uncordon')).toEqual(['b/drain']);
  });

  test('after a failure, starts no new node and returns the others to service', async () => {
    const run = begin(steps, 2);
    const failure = new Error('no');
    await run.end('a/drain');
    await run.end('a/uncordon');
    expect(await run.end('b/drain', failure)).toEqual(['c/drain']);
    expect(await run.end('c/drain')).toEqual(['c/uncordon']);
    expect(await run.end('c/uncordon')).toEqual([]);
    expect(await run.ended).toBe(failure);
  });
});

test('a run that has lost its lock does not even finish the node that it is upgrading', async () => {
  const run = begin(workers('a'), 1);
  await run.settle();
  run.stop.demand(new Error('lost'));
  expect(await run.end('a/drain')).toEqual([]);
});

test('background work overlaps kubeadm, and its failure keeps any drain from starting', async () => {
  const run = begin(
    [
      stage(['a/images'], { kind: 'download', overlaps: ['control-plane'] }),
      stage(['cp/kubeadm'], { kind: 'control-plane' }),
      stage(['cp/drain']),
    ],
    1,
  );
  expect((await run.settle()).toSorted()).toEqual(['a/images', 'cp/kubeadm']);
  expect(await run.end('cp/kubeadm')).toEqual(['a/images']);
  expect(await run.end('a/images', new Error('no image'))).toEqual([]);
  expect(await run.ended).toHaveProperty('message', 'no image');
});

test('a barrier parts two stages that are alike in kind and pace', async () => {
  const alike = { kind: 'rollback', pace: 'together' } as const;
  const run = begin([stage(['cp/verify'], alike), stage(['worker/restore'], alike)], 1);
  expect(await run.settle()).toEqual(['cp/verify']);
  expect(await run.end('cp/verify', new Error('damaged'))).toEqual([]);
  expect(await run.ended).toHaveProperty('message', 'damaged');
});

test('a stage that tolerates failure leaves the node over, and the run goes on', async () => {
  const run = begin([stage(['a/1', 'a/2', 'b/1'], { pace: 'together', toleratesFailure: true }), stage(['cp/1'])], 1);
  const failure = new Error('no');
  expect(await run.end('a/1', failure)).toEqual(['b/1']);
  expect(await run.end('b/1')).toEqual(['cp/1']);
  await run.end('cp/1');
  expect(await run.ended).toBeUndefined();
  expect(run.onLeftOver.mock.calls).toEqual([[expect.objectContaining({ id: 'a/1' }), failure]]);
});

test('at most 16 nodes work together', async () => {
  const ids = Array.from({ length: 40 }, (_, index) => `n${index}/download`);
  expect(await begin([stage(ids, { pace: 'together' })], 1).settle()).toHaveLength(16);
});
