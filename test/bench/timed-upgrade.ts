import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { builtCli } from '../cluster/support/cli-build.ts';
import { observeApi, observeService, total } from '../cluster/support/observe.ts';
import { start } from '../cluster/support/process.ts';
import { KUBECONFIG, kubectl, SSH_CONFIG } from '../lab/access.ts';
import { down } from '../lab/down.ts';
import { REPOSITORY, running } from '../lab/layout.ts';
import { runbook } from '../lab/runbook.ts';
import { up } from '../lab/up.ts';
import { workload } from '../lab/workload.ts';
import type { Measurement } from './measurement.ts';

const REPLICAS = 12;
const LEAST_READY = 9;
/** The runbook can end before the outage that its kubelet restart causes, so watching goes on a little longer. */
const AFTERMATH_MS = 5000;

async function cli(...args: string[]): Promise<string> {
  const env = { KUBECONFIG, XDG_STATE_HOME: running('state') };
  const command = [
    join(REPOSITORY, builtCli()),
    ...args,
    '--max-parallel',
    '3',
    '-o',
    'json',
    '--ssh-config',
    SSH_CONFIG,
  ];
  const { code, stdout, output } = await start(process.execPath, command, { env }).ended;
  assert.equal(code, 0, output.slice(-4000));
  return stdout;
}

async function timed(work: () => Promise<unknown>) {
  await kubectl(['rollout', 'status', 'deployment/web', '--timeout=3m']);
  const [stopTiming, stopObserving, began] = [await observeApi(), await observeService(), performance.now()];
  await work();
  const seconds = (performance.now() - began) / 1000;
  await sleep(AFTERMATH_MS);
  const outages = await stopTiming();
  const result = { seconds, downtime: total(outages), ...(await stopObserving()) };
  console.error(JSON.stringify({ ...result, outages }));
  return result;
}
type Timing = Awaited<ReturnType<typeof timed>>;

export const byRunbook = (version: string): Promise<Timing> =>
  timed(() => runbook(version, ({ node, step, seconds }) => console.error(node, step, seconds.toFixed(1))));

export const byUpgrade = (...flags: string[]): Promise<Timing> =>
  timed(async () => {
    const events = (await cli('apply', '--yes', ...flags))
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    for (const { time, type, step, seconds } of events)
      if (type === 'step-finished') console.error(time, step, seconds.toFixed(1));
  });

export async function afterStage(...flags: string[]): Promise<Timing> {
  await cli('stage', ...flags);
  return byUpgrade(...flags);
}

export async function onNewCluster<Value>(version: string, work: () => Promise<Value>): Promise<Value> {
  builtCli();
  await up({ planes: 1, workers: 6, version });
  try {
    const items = workload({ replicas: REPLICAS, budget: '25%' });
    await kubectl(['apply', '--filename=-'], { input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });
    return await work();
  } finally {
    await down();
  }
}

export function ratio(work: string, ours: number, theirs: number, goal: number, unit = ' s'): Measurement {
  const measured = `${(ours / theirs).toFixed(2)}× (${ours.toFixed(0)}${unit} against ${theirs.toFixed(0)}${unit})`;
  return { work, measured, goal: `at most ${goal}×`, met: ours / theirs <= goal };
}

export function fewestReady(...timings: Timing[]): Measurement {
  const leastReady = Math.min(...timings.map((each) => each.leastReady));
  return {
    work: 'Fewest Ready replicas',
    measured: `${leastReady} of ${REPLICAS}`,
    goal: `at least ${LEAST_READY}`,
    met: leastReady >= LEAST_READY,
  };
}
