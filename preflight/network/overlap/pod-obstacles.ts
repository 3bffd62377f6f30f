import { groupBy, unique } from '../../../src/base/collections.ts';
import { listOf } from '../../../src/base/words.ts';
import { ignoredBy, ignoreValue } from '../../../src/cluster/ignore.ts';
import { isMirror, isReady, keyOf, nameOf, refOf } from '../../../src/cluster/objects.ts';
import type { Cidr } from '../../../src/cluster/ranges/cidr.ts';
import { livesIn } from '../../../src/cluster/ranges/pool-move.ts';
import { isTooTight, managerOf, tallyBudgets, type Tally } from '../../../src/forecast/budgets.ts';
import { describeLoss, unconsentedLosses } from '../../../src/forecast/consent.ts';
import { forecastDrains } from '../../../src/forecast/forecast.ts';
import { isLive } from '../../../src/forecast/owners.ts';
import { describeRisk, forecastRisks } from '../../../src/forecast/risks.ts';
import type { Pod } from '../../../src/model/objects/pod.ts';
import type { CheckContext } from '../../check.ts';
import { webhookDeadlock } from '../../workloads/webhook-deadlock.ts';

// Why the pods in a pool cannot all be replaced, a sentence each. These would stop a move halfway, or do harm.

const MOST_NAMED = 3;
const named = (pods: Pod[]): string => `Pod ${listOf(pods.map(keyOf), MOST_NAMED)}`;

function lackOfConsent({ snapshot, settings }: CheckContext, pods: Pod[]): string[] {
  const lossesOf = unconsentedLosses(snapshot.resources, settings);
  const losses = pods.flatMap((pod) => lossesOf(pod).map((loss) => ({ pod, loss })));
  return [...groupBy(losses, ({ loss }) => loss)].map(
    ([loss, same]) => `${named(same.map(({ pod }) => pod))} ${describeLoss(loss)}.`,
  );
}

function whyBudgetRefuses(tallies: Tally[]): string | undefined {
  const [tally] = tallies;
  if (!tally) return undefined;
  const names = listOf(tallies.map(({ budget }) => keyOf(budget)));
  if (tallies.length > 1) return `The budgets ${names} cover one pod, which eviction does not support.`;
  // One that is used up by unhealthy pods is not counted: they may be what the overlap has broken.
  if (!tally.failure && tally.expected > 0 && !isTooTight(tally)) return undefined;
  const manager = managerOf(tally);
  const ignore = ignoreValue('pdb-blockers', refOf('PodDisruptionBudget', tally.budget));
  const advice = manager
    ? `If you will have ${manager} move the pod while the fix waits, add --ignore ${ignore}.`
    : `Add a replica, or relax the budget, as \`upgrade fix ${ignore}\` does.`;
  return `The budget ${names} allows no eviction even when its pods are healthy. ${advice}`;
}

function budgetsAtZero({ snapshot, settings }: CheckContext, pods: Pod[]): string[] {
  const tallies = tallyBudgets(snapshot.resources);
  const isIgnored = ({ budget }: Tally): boolean =>
    !!ignoredBy(settings, 'pdb-blockers', [refOf('PodDisruptionBudget', budget)]);
  const covering = pods.filter(isLive).map((pod) => tallies.get(pod) ?? []);
  return unique(covering.filter((each) => !each.some(isIgnored)).flatMap((each) => whyBudgetRefuses(each) ?? []));
}

/** A replacement may start on any node, so what a drain would do to a pod, the move may do too. */
function drainHarms(context: CheckContext, pods: Pod[]): string[] {
  const { snapshot, settings } = context;
  const { resources } = snapshot;
  const [moving, nodes] = [new Set(pods), unique(pods.flatMap(({ spec }) => spec?.nodeName ?? []))];
  const risks = forecastRisks(resources, nodes, settings, Date.parse(snapshot.takenAt)).filter(
    ({ blocks, check, object, fate }) => blocks && moving.has(fate.pod) && !ignoredBy(settings, check, [object]),
  );
  const cordoned = new Set(resources.nodes?.filter(({ spec }) => spec?.unschedulable).map(nameOf));
  const unplaceable = forecastDrains(resources, nodes, settings)
    .flatMap(({ node, fates }) => (cordoned.has(node) ? fates : []))
    .filter(({ pod, unschedulable }) => unschedulable && moving.has(pod) && isReady(pod))
    .map(({ pod }) => pod);
  const asDrains = { ...context, toDrain: nodes, settings: { ...settings, drain: true } };
  const deadlocks = (resources.services && resources.endpointSlices ? webhookDeadlock.run(asDrains) : []).filter(
    ({ severity, objects }) => severity === 'blocker' && !ignoredBy(settings, webhookDeadlock.id, objects),
  );
  return unique([
    ...risks.map((risk) => `As in a drain, ${describeRisk(risk)}; see ${risk.check}.`),
    ...(unplaceable.length > 0
      ? [`${named(unplaceable)} fits only on a node that is cordoned: uncordon that first.`]
      : []),
    ...deadlocks.map(({ message }) => `${message}; see ${webhookDeadlock.id}.`),
  ]);
}

export function podObstacles(context: CheckContext, range: Cidr): string[] {
  const pods = (context.snapshot.resources.pods ?? []).filter((pod) => livesIn(range, pod));
  const mirrors = pods.filter(isMirror);
  return [
    ...(mirrors.length > 0
      ? [`${named(mirrors)} is static, and cannot be evicted: remove its manifest during the move.`]
      : []),
    ...lackOfConsent(context, pods),
    ...budgetsAtZero(context, pods),
    ...drainHarms(context, pods),
  ];
}
