import { groupBy, unique } from '../../src/base/collections.ts';
import { lines, sh } from '../../src/base/shell.ts';
import { count } from '../../src/base/words.ts';
import { keyOf, refOf } from '../../src/cluster/objects.ts';
import { isHealthy, managerOf, type Tally } from '../../src/forecast/budgets.ts';
import { workloadRef } from '../../src/forecast/owners.ts';
import { autoscalerOf } from '../../src/forecast/risks.ts';
import type { Pod } from '../../src/model/objects/pod.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { nodesByName, nodesOf } from '../hosts/support.ts';
import { budgetRow, leaveAlone, relax } from './budget-fix.ts';
import {
  aboutRisks,
  fatesWhere,
  ignoreFlag,
  objectsOf,
  risksOf,
  rowsByNode,
  rowsByWorkload,
  stallRisks,
  type Stuck,
  stuckByBudget,
  workloadsOf,
} from './fates.ts';

/** How far the budget has to give: the healthy pods that remain once the worst of the nodes is empty. */
function fewestHealthy(stuck: Stuck[]): number {
  const byNode = [...groupBy(stuck, ({ node }) => node).values()];
  return Math.min(...byNode.map((held) => (held[0]?.obstacle.tallies[0]?.healthy ?? 0) - held.length));
}

function stallFix(tally: Tally, stuck: [Stuck, ...Stuck[]], overQuota: boolean): Pick<Draft, 'fix' | 'remedy'> {
  const advice = tally.operator?.advice?.['no-room']?.(tally);
  if (advice) return { fix: advice };
  const room = overQuota ? 'Raise or meet the quota' : 'Make room on another node';
  const spread =
    !overQuota &&
    stuck[0].obstacle.culprits[0]?.spec?.topologySpreadConstraints?.some((each) => each.nodeTaintsPolicy !== 'Honor') &&
    "A cordoned node's zone or host still counts in a topology spread, unless the constraint has nodeTaintsPolicy: Honor.";
  if (managerOf(tally))
    return { fix: lines(spread, `${room}, or spread the pods over more nodes. ${leaveAlone(tally)}`) };
  return { fix: lines(spread, `${room}.`), remedy: relax(tally, fewestHealthy(stuck)) };
}

function stall(stuck: [Stuck, ...Stuck[]], anyAutoscaler: string | undefined, refusedByQuota: Set<Pod>): Draft[] {
  const { tallies, refusal, culprits } = stuck[0].obstacle;
  const [tally] = tallies;
  if (!tally) return [];
  const budget = refOf('PodDisruptionBudget', tally.budget);
  const overQuota = culprits.slice(0, 1).some((pod) => refusedByQuota.has(pod));
  const autoscaler = overQuota ? undefined : anyAutoscaler;
  return [
    {
      severity: autoscaler ? 'warning' : 'blocker',
      message: `Budget ${keyOf(tally.budget)} would wait for pods that ${overQuota ? 'cannot be created' : 'fit on no other node'}`,
      evidence: [budgetRow(tally), `${overQuota ? 'cause' : 'other nodes'}\t${refusal}`, ...rowsByNode(stuck)],
      nodes: nodesOf(stuck),
      objects: [budget, ...workloadsOf(stuck)],
      subject: budget,
      risks: stallRisks(stuck, overQuota ? 'its quota refuses a replacement' : 'its replacement fits on no other node'),
      onlyStopsNodes: true,
      impact: autoscaler
        ? `The drain times out unless ${autoscaler} adds a node.`
        : 'The first evicted pods are not replaced, so the budget never allows the other evictions.',
      ...stallFix(tally, stuck, overQuota),
    },
  ];
}

function leftPending(context: CheckContext, stalled: Set<string>): Draft[] {
  const fates = fatesWhere(
    context,
    (fate) => fate.unschedulable && !fate.tiedByVolume && !fate.neverReturns && isHealthy(fate.pod),
  ).filter(({ pod }) => !stalled.has(workloadRef(pod)));
  if (fates.length === 0) return [];
  return [
    {
      severity: 'warning',
      message: `${count(fates.length, 'pod')} would have nowhere to run during a drain`,
      evidence: rowsByWorkload(fates, (fate) => fate.unschedulable),
      nodes: nodesOf(fates),
      objects: workloadsOf(fates),
      impact: 'The upgrade can go ahead, but they stay Pending until their node is back.',
      fix: 'Nothing, if they may be down for some minutes; with one worker this is normal. Otherwise make room on another node.',
    },
  ];
}

function neverReplaced(context: CheckContext, stalled: Set<string>): Draft[] {
  const risks = risksOf(context, 'not-replaced').filter(({ object, fate }) => fate.overQuota && !stalled.has(object));
  return aboutRisks(context, risks, (group) => ({
    message: `A quota would refuse the replacements of ${count(objectsOf(group).length, 'workload')}`,
    impact: 'The evicted pods do not come back, even once their node does.',
    fix: lines(
      'Raise the quota, or give the pods what it asks for:',
      sh`  kubectl -n ${group[0].fate.pod.metadata.namespace ?? 'default'} describe resourcequota`,
    ),
  }));
}

function neverReturning(context: CheckContext): Draft[] {
  const risks = risksOf(context, 'not-replaced').filter(({ fate }) => fate.neverReturns);
  const nodes = nodesByName(context);
  const isCordoned = (name: string): boolean => nodes.get(name)?.spec?.unschedulable === true;
  return aboutRisks(context, risks, (group) => {
    const cordoned = unique(group.filter(({ node }) => isCordoned(node)).map(({ node }) => node));
    return {
      message: `The evicted pods of ${count(objectsOf(group).length, 'workload')} would have no node to return to`,
      impact: 'They stay Pending after the upgrade. A cordon, taint or label that you set is kept.',
      fix: lines(
        cordoned.length > 0 && sh`If the cordon is no longer needed:\n  kubectl uncordon ${cordoned}`,
        'Give the pods a node that they fit, or upgrade only the other nodes with --node.',
        group[0].blocks && `If they may stay down, add ${ignoreFlag(group)}.`,
      ),
    };
  });
}

export const drainCapacity: Check = {
  id: 'drain-capacity',
  title: 'Evicted pods that fit nowhere else',
  looksAt:
    "Whether each evicted pod's replacement fits on another node: requests and overhead, taints, node selectors, required node and pod affinity, topology spread, host ports, and the reach and number of its volumes. Also whether its quota admits it.",
  why: 'A replacement that fits nowhere stays Pending until its node is back, which is a warning. It blocks only where a disruption budget waits for that replacement before it allows the next eviction, because the drain would then never end, or where the pod never comes back: a quota refuses it, or its only node stays cordoned or no longer fits it.',
  fix: 'Add a node, free one up or uncordon it, or relax the budget for the upgrade. The finding gives the commands.',
  needs: ['nodes', 'pods'],
  uses: ['budgets', 'persistentVolumes'],
  run(context) {
    // Not in `uses`, or every snapshot of an earlier release would count as incomplete.
    for (const { input, reason } of context.snapshot.gaps)
      if (input === 'resourceQuotas' || input === 'csiNodes') context.missing(reason);
    const autoscaler = autoscalerOf(context.snapshot.resources);
    const stalls = stuckByBudget(context).filter(([first]) => first.obstacle.cause === 'no-room');
    const refusedByQuota = new Set(fatesWhere(context, ({ overQuota }) => overQuota).map(({ pod }) => pod));
    const stalled = new Set(workloadsOf(stalls.flat()));
    return [
      ...stalls.flatMap((stuck) => stall(stuck, autoscaler, refusedByQuota)),
      ...neverReplaced(context, stalled),
      ...neverReturning(context),
      ...leftPending(context, stalled),
    ];
  },
};
