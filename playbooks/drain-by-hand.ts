/** What a run does around `kubectl drain`, as commands for the runbook. */
import { unique } from '../src/base/collections.ts';
import { lines, sh } from '../src/base/shell.ts';
import { checkIgnoredBy, ignoredBy } from '../src/cluster/ignore.ts';
import { inChosenOrder } from '../src/cluster/node-versions.ts';
import { forecastDrains } from '../src/forecast/forecast.ts';
import { workloadRef } from '../src/forecast/owners.ts';
import type { Snapshot } from '../src/model/snapshot.ts';
import { commandOf, type Hop, type Task } from './step.ts';

type Call = Pick<Task, 'script' | 'command'>;

/** They are the same for each of thousands of drains. */
const surgeCalls = new WeakMap<Snapshot, Call[]>();

/** The calls that add and remove the extra pods. Pods move between drains, so each looks for all of the Deployments. */
function extraPods({ snapshot, settings, nodeVersions, chosen }: Hop): Call[] {
  if (!settings.surge || settings.drain === false || !snapshot.resources.pods) return [];
  const known = surgeCalls.get(snapshot);
  if (known) return known;
  const order = inChosenOrder(nodeVersions, chosen).flatMap(({ name }) => (chosen.has(name) ? name : []));
  const fates = forecastDrains(snapshot.resources, order, settings).flatMap((each) => each.fates);
  const DEPLOYMENTS = unique(
    fates.flatMap(({ pod, surged }) => (surged ? workloadRef(pod).slice('Deployment/'.length) : [])),
  );
  const values = { DEPLOYMENTS, TIMEOUT: settings.drainTimeoutSeconds };
  const calls = (DEPLOYMENTS.length > 0 ? ['add', 'remove'] : []).map((verb) => {
    const script = { name: `by-hand/${verb}-extra-pods`, values };
    return { script, command: commandOf(script) };
  });
  surgeCalls.set(snapshot, calls);
  return calls;
}

function waitForJobs({ settings }: Hop, node: string): string | undefined {
  const { waitForJobsSeconds: seconds, ignore } = settings;
  if (seconds === undefined || ignoredBy(settings, 'interrupted-jobs')) return undefined;
  const ignored = Object.keys(ignore).filter((value) => checkIgnoredBy(value) === 'interrupted-jobs');
  const labels = ['job-name', ...ignored.map((value) => `job-name!=${value.split(/[:/]/).at(-1)}`)].join();
  const fields = `spec.nodeName=${node},status.phase!=Succeeded,status.phase!=Failed`;
  return lines(
    `deadline=$((SECONDS + ${seconds}))`,
    sh`while kubectl get pods -A -l ${labels} --field-selector ${fields} -o name | grep .; do`,
    '  [ $SECONDS -lt $deadline ]',
    '  sleep 10',
    'done',
  );
}

export function drainByHand(hop: Hop, node: string, drain: Task): Task {
  const [[add], jobs] = [extraPods(hop), waitForJobs(hop, node)];
  if (!add && !jobs) return drain;
  // Concatenation lets thousands of drains share one copy of the script.
  const command = `${lines(sh`kubectl cordon ${node}`, jobs)}\n${add ? `${add.command}\n` : ''}${drain.command}`;
  return { ...drain, script: add?.script, command };
}

export function uncordonByHand(hop: Hop, uncordon: Task): Task {
  const [, remove] = extraPods(hop);
  return remove ? { ...uncordon, script: remove.script, command: `${uncordon.command}\n${remove.command}` } : uncordon;
}
