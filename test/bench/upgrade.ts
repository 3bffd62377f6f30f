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

const TARGET = '1.33.4';
const REPLICAS = 12;
const LEAST_READY = 9;

/** Each contender upgrades the cluster, and returns the seconds that it spent in `kubeadm upgrade apply`. */
async function byRunbook(): Promise<number> {
  const timings = await runbook(TARGET, ({ node, step, seconds }) => console.error(node, step, seconds.toFixed(1)));
  return total(timings.filter(({ step }) => step === 'kubeadm upgrade apply').map(({ seconds }) => seconds));
}

async function byUpgrade(): Promise<number> {
  const args = ['apply', '--to', TARGET, '--yes', '--max-parallel', '3', '-o', 'json', '--ssh-config', SSH_CONFIG];
  const env = { KUBECONFIG, XDG_STATE_HOME: running('state') };
  const { code, stdout, output } = await start(process.execPath, [join(REPOSITORY, builtCli()), ...args], { env })
    .ended;
  assert.equal(code, 0, output.slice(-4000));
  const steps = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .filter(({ type }) => type === 'step-finished');
  for (const { time, step, seconds } of steps) console.error(time, step, seconds.toFixed(1));
  return steps.find(({ step }) => step.endsWith('/cp/kubeadm')).seconds;
}

/** The runbook can end before the outage that its kubelet restart causes, so watching goes on a little longer. */
const AFTERMATH_MS = 5000;

async function measure(contender: () => Promise<number>) {
  await up({ planes: 1, workers: 6 });
  try {
    const items = workload({ replicas: REPLICAS, budget: '25%' });
    await kubectl(['apply', '--filename=-'], { input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });
    await kubectl(['rollout', 'status', 'deployment/web', '--timeout=3m']);
    const [stopTiming, stopObserving, began] = [await observeApi(), await observeService(), performance.now()];
    const inKubeadm = await contender();
    const seconds = (performance.now() - began) / 1000;
    await sleep(AFTERMATH_MS);
    const outages = await stopTiming();
    console.error('API outages:', outages);
    return { seconds, outside: seconds - inKubeadm, downtime: total(outages), ...(await stopObserving()) };
  } finally {
    await down();
  }
}

function ratio(work: string, ours: number, theirs: number, goal: number): Measurement {
  const measured = `${(ours / theirs).toFixed(2)}× (${ours.toFixed(0)} s against ${theirs.toFixed(0)} s)`;
  return { work, measured, goal: `at most ${goal}×`, met: ours / theirs <= goal };
}

export async function run(): Promise<Measurement[]> {
  builtCli();
  const ours = await measure(byUpgrade);
  const theirs = await measure(byRunbook);
  return [
    ratio('Upgrade of 1 control plane and 6 workers, against the runbook', ours.seconds, theirs.seconds, 0.85),
    ratio("The same, outside kubeadm's control-plane step", ours.outside, theirs.outside, 0.7),
    ratio('API downtime', ours.downtime, theirs.downtime, 0.8),
    {
      work: 'Fewest Ready replicas',
      measured: `${ours.leastReady} of ${REPLICAS}`,
      goal: `at least ${LEAST_READY}`,
      met: ours.leastReady >= LEAST_READY,
    },
    {
      work: 'Evictions',
      measured: `${ours.evictions} against ${theirs.evictions}`,
      goal: 'fewer',
      met: ours.evictions < theirs.evictions,
    },
  ];
}
