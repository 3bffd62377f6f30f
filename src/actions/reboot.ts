import { UpgradeError } from '../base/errors.ts';
import { script } from '../base/script.ts';
import { duration, listOf } from '../base/words.ts';
import { isReady, nameOf } from '../cluster/objects.ts';
import { runningSince } from '../cluster/pod-state.ts';
import { type Host, HostError } from '../host/host.ts';
import { objectsOnce } from '../kube/objects.ts';
import { waitFor, WaitTimeout } from '../kube/wait.ts';
import type { StepResult } from '../model/stage.ts';
import type { StepContext } from './context.ts';
import { failureOf } from './shell.ts';

/** As maintenance/reboot.sh says it. */
const NOT_NEEDED = 'No reboot is needed.';
/** A booting host refuses logins for a while, and some count each attempt against us. */
const POLL_SECONDS = 5;

interface Boot {
  id: string;
  /** The node's own time, in milliseconds. */
  now: number;
}

async function readBoot(host: Host): Promise<Boot | undefined> {
  const { stdout } = await host.run(script('maintenance/boot'), { timeoutSeconds: 30 });
  const [, id, now] = /^(\S+) (\d+)$/m.exec(stdout) ?? [];
  return id ? { id, now: Number(now) * 1000 } : undefined;
}

async function awaitNewBoot(old: Boot, seconds: number, { host, node, onWait }: StepContext): Promise<void> {
  let last = '';
  async function poll(): Promise<string | undefined> {
    try {
      if (((await readBoot(host(node)))?.id ?? old.id) !== old.id) return undefined;
      last = 'It still answers, and has not gone down.';
      return `${node} to go down`;
    } catch (error) {
      if (!(error instanceof HostError) || error.kind === 'host-key') throw error;
      last = error.message;
      return `${node} to come back`;
    }
  }
  await waitFor(poll, { seconds, onWait, pollSeconds: POLL_SECONDS }).catch((error: unknown) => {
    if (!(error instanceof WaitTimeout)) throw error;
    throw new UpgradeError(`${node} has not come back from its reboot within ${duration(seconds)}. ${last}`);
  });
}

/** Until the kubelet reports again, the API shows the last boot's pods as Ready, and a gate would believe it. */
function awaitFreshPods(old: Boot, { kube, node, settings, onWait }: StepContext): Promise<void> {
  async function poll(): Promise<string | undefined> {
    const pods = await objectsOnce(kube).list('pods', { fieldSelector: `spec.nodeName=${node}` });
    const stale = pods.filter((pod) => isReady(pod) && Date.parse(runningSince(pod) ?? '') <= old.now);
    return stale.length > 0 ? `the kubelet to report on ${listOf(stale.map(nameOf), 2)}` : undefined;
  }
  return waitFor(poll, { seconds: settings.gateTimeoutSeconds, onWait }).catch((error: unknown) => {
    // The node gate comes next, and says why a kubelet is silent.
    if (!(error instanceof WaitTimeout)) throw error;
  });
}

export async function runReboot(
  { timeoutSeconds }: { timeoutSeconds: number },
  context: StepContext,
): Promise<StepResult> {
  const { step, node, onOutput } = context;
  const host = context.host(node);
  const old = await readBoot(host);
  if (!old) throw new UpgradeError(`${node} does not say which boot it is in, so it was not rebooted.`);
  const result = await host.run(step.command, { timeoutSeconds: 120, onOutput }).catch((error: unknown) => {
    if (!(error instanceof HostError && error.kind === 'dropped')) throw error;
  });
  if (result && result.code !== 0) throw new UpgradeError(failureOf(step, node, result));
  if (result?.stdout.includes(NOT_NEEDED)) return 'already-done';
  await awaitNewBoot(old, timeoutSeconds, context);
  await awaitFreshPods(old, context);
  return 'done';
}
