import { refOf } from '../../src/cluster/objects.ts';
import { groupBy, unique } from '../../src/base/collections.ts';
import { count } from '../../src/base/words.ts';
import { lines } from '../../src/base/shell.ts';
import { managerOf } from '../../src/forecast/budgets.ts';
import type { Operator } from '../../src/forecast/operators.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import {
  heldByOperator,
  notReplaced,
  severalBudgets,
  tooTight,
  uncountable,
  unhealthy,
  type Wording,
} from './budget-findings.ts';
import { budgetRow, showStatus } from './budget-fix.ts';
import {
  fatesWhere,
  fewRows,
  nodesOf,
  rowsByNode,
  rowsByWorkload,
  stallRisks,
  stuckByBudget,
  workloadsOf,
  type Placed,
  type Stuck,
} from './fates.ts';

function wordingFor(stuck: [Stuck, ...Stuck[]], context: CheckContext): Wording | undefined {
  const { obstacle } = stuck[0];
  const [tally] = obstacle.tallies;
  if (!tally) return undefined;
  const needsChange = ['uncountable', 'too-tight', 'not-replaced'].includes(obstacle.cause);
  if (needsChange && managerOf(tally)) return heldByOperator(tally, obstacle, context);
  switch (obstacle.cause) {
    case 'several-budgets':
      return severalBudgets(obstacle);
    case 'uncountable':
      return uncountable(tally);
    case 'too-tight':
      return tooTight(tally, stuck, context);
    case 'not-replaced':
      return notReplaced(tally);
    case 'unhealthy':
      return unhealthy(tally, stuck, obstacle, context);
    case 'no-room':
      // That is drain-capacity's finding.
      return undefined;
  }
}

function refusals(context: CheckContext): Draft[] {
  return stuckByBudget(context).flatMap((stuck) => {
    const wording = wordingFor(stuck, context);
    if (!wording) return [];
    const { tallies } = stuck[0].obstacle;
    const budgets = tallies.map(({ budget }) => refOf('PodDisruptionBudget', budget));
    return {
      severity: 'blocker',
      ...wording,
      evidence: [...tallies.map(budgetRow), ...(wording.evidence ?? []), ...rowsByNode(stuck)],
      nodes: nodesOf(stuck),
      objects: [...budgets, ...workloadsOf(stuck)],
      subject: budgets[0],
      risks: stallRisks(
        stuck,
        wording.severity === 'warning' ? 'until its pods have started' : 'its budget allows no eviction',
      ),
      onlyStopsNodes: true,
    };
  });
}

function leftToOperator(operator: Operator, fates: Placed[]): Draft {
  const { when, provided } = operator.release ?? {};
  const tallies = fates.flatMap(({ release }) => release?.tally ?? []);
  const budgets = unique(tallies.map(({ budget }) => refOf('PodDisruptionBudget', budget)));
  const status = tallies[0] && showStatus(tallies[0]);
  const safe = when === 'safe';
  return {
    severity: 'warning',
    message: `${count(fates.length, 'pod')} cannot be evicted until ${operator.name} lets go`,
    evidence: [...fewRows(unique(tallies.map(budgetRow))), ...rowsByWorkload(fates)],
    nodes: nodesOf(fates),
    objects: [...budgets, ...workloadsOf(fates)],
    impact: safe
      ? `It holds the budget at zero until ${provided}. The run waits for that before it cordons the node, up to --drain-timeout.`
      : `It lets such pods go ${when === 'finished' ? 'once their work is done' : 'once their node is being drained'}. If it does not, the drain times out.`,
    fix: lines(
      `${safe ? 'Wait, and leave the budget as it is: it guards the data. Check' : 'Check'} that ${provided}${status ? ':' : '.'}`,
      status,
    ),
  };
}

/** A budget that guards data and is open now needs no word: that it closes after each drain is the usual course. */
function leftToOperators(context: CheckContext): Draft[] {
  const fates = fatesWhere(
    context,
    ({ release }) => release && (release.holdsNow || release.operator.release?.when !== 'safe'),
  );
  return [...groupBy(fates, ({ release }) => release?.operator)].flatMap(([operator, own]) =>
    operator ? leftToOperator(operator, own) : [],
  );
}

export const pdbBlockers: Check = {
  id: 'pdb-blockers',
  title: 'Disruption budgets that would stall a drain',
  looksAt:
    'Plays every drain through in order, and decides for each pod as the Eviction API would: budgets that allow nothing, budgets spent on unhealthy pods, budgets that cannot count their pods, and pods under more than one budget.',
  why: 'A drain never bypasses a budget, so one pod that cannot be evicted stops the upgrade halfway. A budget at zero is no fault in itself: it matters only if it holds a pod that has to move. Where an operator moves the pod once its node is cordoned, or holds the budget at zero until its data is safe, or the pods are only just starting, this is a warning.',
  fix: "Mend the unhealthy pods, add a replica or --surge, or run upgrade fix pdb-blockers, which lets each drain relax the budget and put it back. Never change a budget that an operator manages: wait for it, or change the operator's own resource.",
  needs: ['nodes', 'pods', 'budgets'],
  uses: ['deployments', 'statefulSets'],
  run: (context) => [...refusals(context), ...leftToOperators(context)],
};
