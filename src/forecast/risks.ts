import { groupBy, unique } from '../base/collections.ts';
import { duration, listOf } from '../base/words.ts';
import { conditionOf, keyOf, nameOf, refOf } from '../cluster/objects.ts';
import type { Resources } from '../model/objects/catalog.ts';
import type { Pod } from '../model/objects/pod.ts';
import type { Job } from '../model/objects/workloads.ts';
import type { Risk, WorkloadRisk } from '../model/finding.ts';
import type { Settings } from '../settings/index.ts';
import { isHealthy } from './budgets.ts';
import type { NodeForecast, Outage, PodFate } from './fate.ts';
import { isRunningJob } from './filters.ts';
import { forecastDrains } from './forecast.ts';
import { isLive, ownerOf, workloadRef } from './owners.ts';
import { isStuckTerminating } from './settling.ts';
import { Volumes, type LocalData } from './volumes.ts';

/** One risk to one pod, in one drain. */
export interface PodRisk extends Omit<WorkloadRisk, 'nodes' | 'severity'> {
  risk: Exclude<Risk, 'stalls-drain'>;
  node: string;
  fate: PodFate;
  /** The evidence shows that it would happen, and that it is reason to stop. */
  blocks?: boolean;
  data?: LocalData;
  outage?: Outage;
}

type Found = Pick<PodRisk, 'risk' | 'summary'> & Partial<PodRisk>;

/** The check that reports each. Stalls are judged by budget, not by pod. */
const CHECKS: Record<PodRisk['risk'], string> = {
  'data-left-behind': 'node-local-data',
  'not-replaced': 'drain-capacity',
  'stuck-terminating': 'slow-termination',
  'job-fails': 'interrupted-jobs',
  outage: 'service-outage',
  'job-restarts': 'interrupted-jobs',
  finalizer: 'slow-termination',
  'long-grace-period': 'slow-termination',
};

/** The control plane removes these by itself. */
const BUILT_IN_FINALIZERS = ['batch.kubernetes.io/job-tracking', 'foregroundDeletion', 'orphan'];
const DEFAULT_BACKOFF_LIMIT = 6;
/** Rough seconds: a start that the pod's history does not show, the longest shutdown, and a node's time out of service. */
const ROUGHLY = { start: 30, stop: 30, node: 60, step: 5 };
const LONGEST_START_SECONDS = 600;

/** How long the pod itself took to turn Ready, unless it has been unready since. */
function startSeconds(pod: Pod): number {
  const began = conditionOf(pod, 'PodScheduled')?.lastTransitionTime ?? pod.metadata.creationTimestamp;
  const took = (Date.parse(conditionOf(pod, 'Ready')?.lastTransitionTime ?? '') - Date.parse(began ?? '')) / 1000;
  return took >= 0 && took <= LONGEST_START_SECONDS ? took : ROUGHLY.start;
}

function outageRisk(outage: Outage): Found {
  const { service, fate, untilNodeIsBack } = outage;
  const { pod } = fate;
  const found = { risk: 'outage', object: `Service/${service}`, outage } as const;
  if (untilNodeIsBack && (!fate.unschedulable || fate.neverReturns))
    return { ...found, summary: 'no ready endpoint, and none comes back' };
  // A replacement that needs the old pod's name, volume or node starts only once that has stopped.
  const startsAfter =
    untilNodeIsBack ||
    ownerOf(pod)?.kind === 'StatefulSet' ||
    pod.spec?.volumes?.some((each) => each.persistentVolumeClaim);
  const stop = startsAfter ? Math.min(pod.spec?.terminationGracePeriodSeconds ?? ROUGHLY.stop, ROUGHLY.stop) : 0;
  const total = stop + (untilNodeIsBack ? ROUGHLY.node : 0) + startSeconds(pod);
  const seconds = Math.max(1, Math.ceil(total / ROUGHLY.step)) * ROUGHLY.step;
  const until = untilNodeIsBack ? ', until its node is back' : '';
  return { ...found, seconds, summary: `no ready endpoint for about ${duration(seconds)}${until}` };
}

/** Why this eviction, the Job's `nth`, would fail it. The first rule of its failure policy that matches decides. */
function whyJobFails({ spec = {}, status }: Job, nth: number): string | undefined {
  const rule = spec.podFailurePolicy?.rules?.find(({ onPodConditions = [] }) =>
    onPodConditions.some((each) => each.type === 'DisruptionTarget' && (each.status ?? 'True') === 'True'),
  );
  if (rule?.action === 'Ignore') return undefined;
  if (rule?.action.startsWith('Fail')) return `its podFailurePolicy says ${rule.action}`;
  if (spec.backoffLimitPerIndex === 0) return 'backoffLimitPerIndex is 0';
  const limit = spec.backoffLimit ?? (spec.backoffLimitPerIndex === undefined ? DEFAULT_BACKOFF_LIMIT : Infinity);
  return (status?.failed ?? 0) + nth > limit ? `backoffLimit is ${limit}` : undefined;
}

function terminationRisks(pod: Pod, now: number, drainTimeoutSeconds: number): Found[] {
  const { finalizers = [], deletionTimestamp } = pod.metadata;
  if (isStuckTerminating(pod, now)) {
    const held = finalizers.length > 0 ? `on the finalizer ${listOf(finalizers)}` : 'past its grace period';
    return [{ risk: 'stuck-terminating', blocks: true, summary: `stuck Terminating ${held}` }];
  }
  const found: Found[] = [];
  const foreign = finalizers.filter((each) => !BUILT_IN_FINALIZERS.includes(each));
  if (foreign.length > 0)
    found.push({ risk: 'finalizer', summary: `is deleted only after ${listOf(foreign)} is removed` });
  const stated = isLive(pod) ? (pod.spec?.terminationGracePeriodSeconds ?? 0) : 0;
  const seconds = deletionTimestamp ? Math.ceil((Date.parse(deletionTimestamp) - now) / 1000) : stated;
  if (seconds > drainTimeoutSeconds) {
    const summary = `may take ${duration(seconds)} to stop, and a drain gets ${duration(drainTimeoutSeconds)}`;
    found.push({ risk: 'long-grace-period', seconds, summary });
  }
  return found;
}

const quotaRisks = ({ overQuota, lastReady }: PodFate): Found[] =>
  overQuota ? [{ risk: 'not-replaced', blocks: lastReady, summary: `not replaced: ${overQuota}` }] : [];

/** A cluster autoscaler that runs, as `namespace/name`. */
export function autoscalerOf({ deployments }: Resources): string | undefined {
  const found = deployments?.find(
    ({ metadata, status }) => /cluster-autoscaler|karpenter/.test(metadata.name) && status?.availableReplicas,
  );
  return found && keyOf(found);
}

/** Where only room is missing, another pod may leave or a node may be added, so that blocks only for the last pod. */
function pendingRisks({ pod, neverReturns, lastReady }: PodFate, resources: Resources): Found[] {
  if (!neverReturns) return [];
  const blocks = neverReturns.pinned ? isHealthy(pod) : lastReady && !autoscalerOf(resources);
  return [
    { risk: 'not-replaced', blocks, summary: `stays Pending: ${neverReturns.reason}, and no other node takes it` },
  ];
}

function createJudge(resources: Resources, now: number, settings: Settings): (fate: PodFate) => Found[] {
  const volumes = new Volumes(resources);
  const jobs = new Map(resources.jobs?.map((job) => [refOf('Job', job), job]));
  const evictions = new Map<string, number>();
  let byWorkload: Map<string, Pod[]> | undefined;

  /** Replicas of one Deployment that run on several nodes already do not depend on one node's folder. */
  function runsOnSeveralNodes(pod: Pod): boolean {
    if (ownerOf(pod)?.kind !== 'Deployment') return false;
    byWorkload ??= groupBy((resources.pods ?? []).filter(isLive), workloadRef);
    return unique(byWorkload.get(workloadRef(pod))?.flatMap(({ spec }) => spec?.nodeName ?? []) ?? []).length > 1;
  }

  function dataRisks({ pod, movedTo }: PodFate): Found[] {
    return (movedTo ? volumes.localDataOf(pod) : []).map((data) => ({
      risk: 'data-left-behind',
      data,
      blocks: data.certain && !runsOnSeveralNodes(pod),
      summary: `moves without its data in ${data.path}${data.volume ? ` (volume ${nameOf(data.volume)})` : ''}`,
    }));
  }

  function jobRisks({ pod, outcome }: PodFate): Found[] {
    if (outcome === 'never' || !isRunningJob(pod)) return [];
    const ref = workloadRef(pod);
    const nth = (evictions.get(ref) ?? 0) + 1;
    evictions.set(ref, nth);
    const job = jobs.get(ref);
    const why = job && whyJobFails(job, nth);
    if (why) return [{ risk: 'job-fails', summary: `fails if it is still running: ${why}` }];
    if (pod.status?.phase === 'Pending') return [];
    return [{ risk: 'job-restarts', summary: job ? 'starts its work again' : 'starts its work again, or fails' }];
  }

  return (fate) =>
    fate.outcome === 'stays' || fate.awaited
      ? []
      : [
          ...dataRisks(fate),
          ...quotaRisks(fate),
          ...pendingRisks(fate, resources),
          ...jobRisks(fate),
          ...terminationRisks(fate.pod, now, settings.drainTimeoutSeconds),
        ];
}

const latest = new WeakMap<NodeForecast[], { question: string; risks: PodRisk[] }>();

/** What the drains would do to applications, in the order of the drains. */
export function forecastRisks(
  resources: Resources,
  order: readonly string[],
  settings: Settings,
  now: number,
): PodRisk[] {
  const forecasts = forecastDrains(resources, order, settings);
  const question = `${now} ${settings.drainTimeoutSeconds}`;
  const known = latest.get(forecasts);
  if (known?.question === question) return known.risks;

  const judge = createJudge(resources, now, settings);
  const risks = forecasts.flatMap(({ node, fates, outages }) => {
    const complete = (found: Found, fate: PodFate): PodRisk => {
      return { object: workloadRef(fate.pod), check: CHECKS[found.risk], node, fate, ...found };
    };
    return [
      ...fates.flatMap((fate) => judge(fate).map((found) => complete(found, fate))),
      ...outages.map((outage) => complete(outageRisk(outage), outage.fate)),
    ];
  });
  latest.set(forecasts, { question, risks });
  return risks;
}

/** As a clause: `pod shop/db-0: moves without its data in /data`. */
export const describeRisk = ({ fate, summary }: PodRisk): string => `pod ${keyOf(fate.pod)}: ${summary}`;
