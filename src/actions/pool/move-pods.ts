import { EXIT, UpgradeError } from '../../base/errors.ts';
import { agentPods, findCni } from '../../cluster/cni/agent.ts';
import { isReady, keyOf } from '../../cluster/objects.ts';
import { livesIn, rangeOf, tunnelsIn } from '../../cluster/ranges/pool-move.ts';
import { listResource } from '../../collect/resources.ts';
import { describeLoss, unconsentedLosses } from '../../forecast/consent.ts';
import { isLive, workloadRef } from '../../forecast/owners.ts';
import type { Kube } from '../../kube/kube.ts';
import { objects, objectsOnce } from '../../kube/objects.ts';
import { waitFor, WaitTimeout } from '../../kube/wait.ts';
import type { Pod } from '../../model/objects/pod.ts';
import type { StepResult } from '../../model/stage.ts';
import type { StepContext } from '../context.ts';
import { evictPods } from '../drain/empty-node.ts';
import { podsOn, readDrainInputs } from '../drain/fresh.ts';
import { awaitJobs } from '../drain/index.ts';

const TUNNEL_GRACE_SECONDS = 10;

const deletePod = (kube: Kube, { metadata: { namespace, name, uid } }: Pod): Promise<void> =>
  objects({ kube }).delete({ resource: 'pods', namespace, name }, { uid });

/** Deletes them, since a budget whose own pod is not Ready may never allow an eviction. No Ready pod is touched. */
export async function replaceUnready(
  { from, workloads }: { from: string; workloads: string[] },
  { kube, signal, emit, step }: StepContext,
): Promise<StepResult> {
  const range = rangeOf(from);
  const unready = (await listResource(kube, 'pods', { signal })).filter(
    (pod) => workloads.includes(workloadRef(pod)) && livesIn(range, pod) && isLive(pod) && !isReady(pod),
  );
  for (const pod of unready) {
    await deletePod(kube, pod);
    emit({ type: 'evicted', step: step.id, pod: keyOf(pod) });
  }
  return unready.length > 0 ? 'done' : 'already-done';
}

/** calico-node leaves a closed pool by itself. One that is too old for that, or missed the change, does so at its start. */
export async function moveTunnel(
  { from }: { from: string },
  { kube, node, settings, signal, onWait }: StepContext,
): Promise<StepResult> {
  async function poll(): Promise<string | undefined> {
    const live = await objectsOnce(kube, signal).get({ resource: 'nodes', name: node });
    return live && tunnelsIn(rangeOf(from), live).length > 0
      ? `the tunnel address of ${node} is still in ${from}`
      : undefined;
  }

  try {
    await waitFor(poll, { seconds: TUNNEL_GRACE_SECONDS, signal, onWait });
    return 'already-done';
  } catch (error) {
    if (!(error instanceof WaitTimeout)) throw error;
  }
  const cni = findCni(await listResource(kube, 'daemonSets', { signal }));
  for (const agent of cni ? agentPods(cni, await podsOn(kube, node, signal)) : []) await deletePod(kube, agent);
  await waitFor(poll, { seconds: settings.gateTimeoutSeconds, signal, onWait });
  return 'done';
}

/** Evicts a node's pods that have old addresses. A replacement gets a new one wherever it starts, so nothing is cordoned. */
export async function movePods({ from }: { from: string }, context: StepContext): Promise<StepResult> {
  const { kube, node, step, settings, signal, emit, onWait } = context;
  const range = rangeOf(from);
  const isOld = (pod: Pod): boolean => livesIn(range, pod);
  const expected = (await podsOn(kube, node, signal)).filter(isOld);
  if (expected.length === 0) return 'already-done';

  const onEvicted = (pod: string): void => emit({ type: 'evicted', step: step.id, pod });
  const options = { settings, signal, onWait, onEvicted };
  await awaitJobs(kube, node, options, isOld);
  const known = await readDrainInputs(kube, signal);
  const lossesOf = unconsentedLosses(known, settings);

  function targetsAmong(pods: Pod[]): Pod[] {
    const targets = pods.filter(isOld);
    for (const pod of targets) {
      const [loss] = lossesOf(pod);
      if (loss) throw new UpgradeError(`Pod ${keyOf(pod)} ${describeLoss(loss, settings)}.`, EXIT.blocked);
    }
    return targets;
  }

  await evictPods(kube, node, { known, expected, targetsAmong }, options).catch((error: unknown) => {
    if (!(error instanceof WaitTimeout)) throw error;
    throw new UpgradeError(`Not all pods on ${node} have moved. ${error.message}.`, undefined, { cause: error });
  });
  return 'done';
}
