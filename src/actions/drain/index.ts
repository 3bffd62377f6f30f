import { unique } from '../../base/collections.ts';
import { messageOf, UpgradeError } from '../../base/errors.ts';
import { duration, listOf } from '../../base/words.ts';
import { ignoreValue } from '../../cluster/ignore.ts';
import { isAwaitedJob } from '../../forecast/filters.ts';
import { toleratesCordon } from '../../forecast/node-rules.ts';
import { workloadRef } from '../../forecast/owners.ts';
import type { Kube } from '../../kube/kube.ts';
import { waitFor, WaitTimeout } from '../../kube/wait.ts';
import type { Pod } from '../../model/objects/pod.ts';
import type { Settings } from '../../settings/index.ts';
import { awaitDrainable } from './blockers.ts';
import { abandonCordon, cordon } from './cordon.ts';
import type { EvictionOptions } from './evict.ts';
import { emptyNode } from './empty-node.ts';
import { podsOn } from './fresh.ts';
import { identity } from './last-ready.ts';
import { addExtraPods, removeExtraPods } from './surge.ts';

interface DrainOptions extends EvictionOptions {
  /** The version that the node is on its way to. */
  version: string;
}

/** Someone who has pressed Ctrl-C is waiting, and the next run undoes what this one could not. */
const UNDO_SECONDS = 20;

/** Lets the Jobs on a node finish, or those of them that are `leaving`. Returns whether there were any. */
export async function awaitJobs(
  kube: Kube,
  node: string,
  { settings, signal, onWait }: EvictionOptions,
  leaving: (pod: Pod) => boolean = () => true,
): Promise<boolean> {
  const seconds = settings.waitForJobsSeconds;
  if (seconds === undefined) return false;
  let first: Set<string> | undefined;
  let jobs: string[] = [];

  async function poll(): Promise<string | undefined> {
    const running = (await podsOn(kube, node, signal)).filter((pod) => isAwaitedJob(pod, settings) && leaving(pod));
    first ??= new Set(running.map(identity));
    // Pods that tolerate the cordon could keep coming.
    jobs = unique(running.filter((pod) => first?.has(identity(pod)) || !toleratesCordon(pod)).map(workloadRef));
    return jobs.length > 0 ? `${listOf(jobs, 3)} still running` : undefined;
  }

  await waitFor(poll, { seconds, signal, onWait, pollSeconds: 2 }).catch((error: unknown) => {
    if (!(error instanceof WaitTimeout && jobs[0])) throw error;
    const advice = `Give --wait-for-jobs longer, or let it be evicted with --ignore ${ignoreValue('interrupted-jobs', jobs[0])}`;
    throw new WaitTimeout(`${error.reason}, so nothing was evicted. ${advice}`, seconds);
  });
  return Boolean(first?.size);
}

/** Returns a sentence on how the node was left. */
async function returnToService(kube: Kube, node: string, { surge }: Settings): Promise<string> {
  try {
    await abandonCordon(kube, node, { retrySeconds: UNDO_SECONDS });
  } catch (error) {
    return `The node could not be uncordoned (${messageOf(error)}); the next run will try again.`;
  }
  const extras = surge && (await removeExtraPods(kube, { node, seconds: UNDO_SECONDS }).catch(messageOf));
  return `The node has no cordon of ours.${extras ? ` ${extras}` : ''}`;
}

function explain(error: unknown, node: string, nodeState: string): UpgradeError {
  const exitCode = error instanceof UpgradeError ? error.exitCode : undefined;
  const what =
    error instanceof WaitTimeout
      ? `timed out after ${duration(error.seconds)}: ${error.reason}`
      : `failed: ${messageOf(error)}`;
  return new UpgradeError(`The drain of ${node} ${what.replace(/\.$/, '')}. ${nodeState}`, exitCode, { cause: error });
}

/**
 * Forecasts, cordons and evicts. It ends with the node empty and cordoned, or else without our cordon. The extra
 * pods of `--surge` stay until the next drain or the end of the run calls `removeExtraPods`.
 */
export async function drainNode(kube: Kube, node: string, options: DrainOptions): Promise<void> {
  const { version, settings, signal, onWait } = options;
  const wait = { seconds: settings.drainTimeoutSeconds, signal, onWait };
  let begun = false;
  try {
    if (settings.surge) await removeExtraPods(kube, { ...wait, node, seconds: wait.seconds / 2 });
    let forecast = await awaitDrainable(kube, node, options);
    begun = true;
    await cordon(kube, node, version, { signal });
    // After what may be hours, the forecast is out of date.
    if (await awaitJobs(kube, node, options)) forecast = await awaitDrainable(kube, node, options);
    await addExtraPods(kube, node, forecast.fates, wait);
    await emptyNode(kube, node, forecast, options);
  } catch (error) {
    // Even a drain that was never begun may have found the cordon of an earlier run.
    const nodeState = await returnToService(kube, node, settings);
    signal?.throwIfAborted();
    throw begun ? explain(error, node, nodeState) : error;
  }
}
