import { z } from 'zod';
import { messageOf, UpgradeError } from '../../base/errors.ts';
import { parseRecord } from '../../base/format.ts';
import { listOf } from '../../base/words.ts';
import { controllerOf, isFinished, keyOf, nameOf } from '../../cluster/objects.ts';
import { listResource } from '../../collect/resources.ts';
import { isHealthy } from '../../forecast/budgets.ts';
import type { PodFate } from '../../forecast/fate.ts';
import { isMidUpgrade } from '../../forecast/node-rules.ts';
import { isExtraPod, workloadRef } from '../../forecast/owners.ts';
import { hasStatus, type Kube } from '../../kube/kube.ts';
import { objectsOnce } from '../../kube/objects.ts';
import { waitFor, WaitTimeout, type WaitOptions } from '../../kube/wait.ts';
import { SURGE_MARK } from '../../model/marks.ts';
import type { LiveObject } from '../../model/objects/live.ts';
import type { NodeSelectorTerm } from '../../model/objects/meta.ts';
import type { Pod, PodSpec } from '../../model/objects/pod.ts';
import { whyUnready } from './holdups.ts';

// An extra pod is a copy of the Deployment's template that no controller manages. The Deployment is never changed, so
// no GitOps controller has anything to set back, and a budget counts one more healthy pod without
// expecting one more. The pod carries its own record, so it cannot exist unrecorded.

const record = z.object({
  formatVersion: z.literal(1),
  /** The node whose drain it covers. */
  node: z.string(),
  /** It may go once its Deployment has this many Ready pods of its own again. */
  ready: z.number(),
});
type SurgeRecord = z.infer<typeof record>;

/** Should no run ever come back for it, the kubelet stops it this long after the drain's time is up. */
const EXPIRY_SECONDS = 24 * 3600;

/** The same for each attempt, so that a lost reply cannot make two. */
const extraNameFor = (pod: Pod): string =>
  `${nameOf(pod)
    .slice(0, 40)
    .replace(/[.-]+$/, '')}-surge-${pod.metadata.uid?.slice(-8)}`;

/** A cordon alone does not keep off a pod that tolerates everything. */
function keptOff(node: string, { affinity }: PodSpec = {}): PodSpec['affinity'] {
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [{}];
  const nodeSelectorTerms = terms.map((term: NodeSelectorTerm): NodeSelectorTerm => ({
    ...term,
    matchFields: [...(term.matchFields ?? []), { key: 'metadata.name', operator: 'NotIn', values: [node] }],
  }));
  const nodeAffinity = {
    ...affinity?.nodeAffinity,
    requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms },
  };
  return { ...affinity, nodeAffinity };
}

/** From the ReplicaSet's template and not from the pod, into which admission has already injected its sidecars. */
function extraPod(name: string, replicaSet: LiveObject<'replicaSets'>, surge: SurgeRecord, seconds: number): object {
  const { metadata = {}, spec } = replicaSet.spec?.template ?? {};
  // With the template's hash the ReplicaSet would adopt it, and delete a pod.
  const labels = Object.entries(metadata.labels ?? {}).filter(([key]) => key !== 'pod-template-hash');
  const { apiVersion, kind, name: deployment, uid } = controllerOf(replicaSet) ?? {};
  return {
    metadata: {
      name,
      labels: { ...Object.fromEntries(labels), [SURGE_MARK]: 'true' },
      annotations: { ...metadata.annotations, [SURGE_MARK]: JSON.stringify(surge) },
      // An owner that is no controller: it goes with its Deployment, and is no stray object to a GitOps controller.
      ownerReferences: [{ apiVersion, kind, name: deployment, uid }],
    },
    spec: { ...spec, affinity: keptOff(surge.node, spec), activeDeadlineSeconds: seconds + EXPIRY_SECONDS },
  };
}

/** Starts an extra pod on another node for each pod that the forecast gives one, and waits until they are Ready. */
export async function addExtraPods(kube: Kube, node: string, fates: PodFate[], options: WaitOptions): Promise<void> {
  const { signal, seconds } = options;
  const api = objectsOnce(kube, signal);

  async function pollExtraPod({ pod, surged }: PodFate): Promise<string[]> {
    if (!surged) return [];
    const name = extraNameFor(pod);
    const subject = `the extra pod for ${workloadRef(pod)}`;
    const { namespace } = pod.metadata;
    const extra = await api.get({ resource: 'pods', namespace, name });
    if (extra) return isHealthy(extra) ? [] : [`${subject}: ${whyUnready(extra)}`];

    const replicaSet = await api.get({ resource: 'replicaSets', namespace, name: String(controllerOf(pod)?.name) });
    if (!replicaSet) return [];
    const body = extraPod(name, replicaSet, { formatVersion: 1, node, ready: surged.ready }, seconds);
    await api.create({ resource: 'pods', namespace }, body).catch((error: unknown) => {
      throw hasStatus(error, 400, 403, 422) ? new UpgradeError(`${subject} was refused: ${messageOf(error)}`) : error;
    });
    return [`${subject}: ${name} is Pending`];
  }

  await waitFor(async () => {
    // In turn, so that no request is still under way when a failure has the extra pods removed.
    const waiting: string[] = [];
    for (const fate of fates) waiting.push(...(await pollExtraPod(fate)));
    return listOf(waiting, 3) || undefined;
  }, options);
}

function recordOf(extra: Pod): SurgeRecord {
  const format = { version: 1, schema: record, ifDamaged: 'delete the pod' };
  return parseRecord(format, extra.metadata.annotations?.[SURGE_MARK], `The record on pod ${keyOf(extra)}`);
}

/** Its Deployment still has fewer Ready pods than before, unless it has been scaled down since. */
async function isNeeded(kube: Kube, extra: Pod, ready: number, signal?: AbortSignal): Promise<boolean> {
  if (!isHealthy(extra)) return false;
  const filter = { namespace: extra.metadata.namespace, signal };
  const [pods, deployments] = await Promise.all([
    listResource(kube, 'pods', filter),
    listResource(kube, 'deployments', filter),
  ]);
  const ref = workloadRef(extra);
  const wanted = deployments.find((each) => `Deployment/${keyOf(each)}` === ref)?.spec?.replicas ?? 0;
  const own = pods.filter((pod) => workloadRef(pod) === ref && !isExtraPod(pod) && isHealthy(pod));
  return own.length < Math.min(ready, wanted);
}

interface RemovalOptions extends WaitOptions {
  /** The node of the drain that asks. Extra pods for other nodes that are out of service are then left to their drains. */
  node?: string;
}

/**
 * Deletes the extra pods of this run or any earlier one, each once its Deployment has all its replicas again. Returns a sentence on
 * those that are still needed when the time is up, which it leaves running.
 */
export async function removeExtraPods(kube: Kube, { node, ...options }: RemovalOptions): Promise<string | undefined> {
  const { signal } = options;
  const api = objectsOnce(kube, signal);
  let needed: Pod[] | undefined;

  async function isOtherDrains(surge: SurgeRecord): Promise<boolean> {
    if (node === undefined || surge.node === node) return false;
    const other = await api.get({ resource: 'nodes', name: surge.node });
    return other !== undefined && isMidUpgrade(other);
  }

  async function poll(): Promise<string | undefined> {
    const [kept, stopping]: [Pod[], Pod[]] = [[], []];
    for (const extra of (await listResource(kube, 'pods', { labelSelector: SURGE_MARK, signal })).filter(isExtraPod)) {
      const surge = recordOf(extra);
      if (await isOtherDrains(surge)) continue;
      const keep = await isNeeded(kube, extra, surge.ready, signal);
      (keep ? kept : stopping).push(extra);
      if (keep || (extra.metadata.deletionTimestamp && !isFinished(extra))) continue;
      const { namespace, name, uid } = extra.metadata;
      await api.delete({ resource: 'pods', namespace, name }, { uid });
    }
    needed = kept;
    if (kept.length > 0) return `${listOf(kept.map(workloadRef), 3)} still needs its extra pod`;
    return stopping.length > 0 ? `the extra pod ${listOf(stopping.map(keyOf), 3)} is stopping` : undefined;
  }

  await waitFor(poll, options).catch((error: unknown) => {
    if (!(error instanceof WaitTimeout && needed)) throw error;
  });
  if (!needed?.length) return undefined;
  return `The extra pod ${listOf(needed.map(keyOf))} is still needed for a replica that is not Ready; the next \`upgrade apply\` removes it once that is.`;
}
