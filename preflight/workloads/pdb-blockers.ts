import { groupBy, unique } from '../../src/base/collections.ts';
import { lines, sh } from '../../src/base/shell.ts';
import { count, listOf } from '../../src/base/words.ts';
import { keyOf, refOf } from '../../src/cluster/objects.ts';
import { atLeast } from '../../src/cluster/versions.ts';
import { managerOf, type Tally } from '../../src/forecast/budgets.ts';
import { type Obstacle, whyUncountable } from '../../src/forecast/fate.ts';
import type { Operator } from '../../src/forecast/operators.ts';
import { isSettling, stateOf } from '../../src/forecast/settling.ts';
import { isLiftedBySurge } from '../../src/forecast/surge.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { fewRows, nodesOf } from '../hosts/support.ts';
import {
  operatorAdvice,
  budgetRow,
  leaveAlone,
  patchBudget,
  relax,
  removeAndRestore,
  showStatus,
} from './budget-fix.ts';
import {
  fatesWhere,
  type Placed,
  rowsByNode,
  rowsByWorkload,
  stallRisks,
  type Stuck,
  stuckByBudget,
  workloadsOf,
} from './fates.ts';

/** What a finding says of one cause. */
type Wording = Pick<Draft, 'message' | 'impact' | 'fix' | 'remedy'> & Partial<Pick<Draft, 'severity' | 'evidence'>>;

const NEVER_FINISHES = 'The drain would never finish, and waiting will not help.';

function severalBudgets({ tallies }: Obstacle): Wording {
  // An operator's budget is the one to keep.
  const removable = tallies.some(managerOf) ? tallies.filter((tally) => !managerOf(tally)) : tallies.slice(1);
  return {
    message: `Budgets ${listOf(tallies.map(({ budget }) => keyOf(budget)))} cover the same pods`,
    impact: 'The Eviction API refuses a pod that is under more than one budget, however generous they are.',
    fix:
      removable.length === 0
        ? 'Operators manage them all, so change their resources until each pod has one budget.'
        : lines(
            'Narrow their selectors until each pod has one budget, or remove all but one during the upgrade, for example:',
            removeAndRestore(removable.map(({ budget }) => budget)),
          ),
  };
}

function uncountable(tally: Tally): Wording {
  return {
    message: `Budget ${keyOf(tally.budget)} cannot count its pods, so it allows no eviction`,
    evidence: [`cause\t${whyUncountable(tally)}`],
    impact: NEVER_FINISHES,
    fix: 'For a lasting fix, give it a whole number in minAvailable, which works for pods of any owner.',
    remedy: relax(tally, tally.fullStrength - 1),
  };
}

/** A budget that allows no eviction now, and that only its operator may change. */
function heldByOperator(tally: Tally, { declined, culprits }: Obstacle, { snapshot }: CheckContext): Wording {
  const starting = culprits.length > 0 && culprits.every((pod) => isSettling(pod, Date.parse(snapshot.takenAt)));
  const advice = tally.operator?.advice?.['too-tight']?.(tally);
  const budget = `Budget ${keyOf(tally.budget)} allows no eviction`;
  if (declined && starting) {
    return {
      severity: 'warning',
      message: `${budget} until a replica has started`,
      impact: 'The run waits for it before it cordons the node.',
      fix: leaveAlone(tally),
    };
  }
  return {
    message: declined
      ? `${budget}, and ${managerOf(tally)} will not change that: ${declined}`
      : `${budget}, and is managed by ${managerOf(tally)}`,
    impact: advice ? 'The drain would time out.' : 'Unless the operator relaxes it, the drain times out.',
    fix: advice ?? operatorAdvice(tally),
  };
}

const heldDespiteSurge = new WeakMap<CheckContext, Set<Stuck['pod']>>();

/** Only the forecast can tell whether there is room for the extra pod. */
function surgeIsEnough(tally: Tally, stuck: Stuck[], context: CheckContext): boolean {
  if (context.settings.surge || !isLiftedBySurge([tally])) return false;
  const surging = { ...context, settings: { ...context.settings, surge: true } };
  const held =
    heldDespiteSurge.get(context) ?? new Set(fatesWhere(surging, ({ obstacle }) => obstacle).map(({ pod }) => pod));
  heldDespiteSurge.set(context, held);
  return !stuck.some(({ pod }) => held.has(pod));
}

function tooTight(tally: Tally, stuck: Stuck[], context: CheckContext): Wording {
  const surge = surgeIsEnough(tally, stuck, context);
  const [workload, ...others] = workloadsOf(stuck);
  const [kind = '', namespace = '', name = ''] = workload?.split('/') ?? [];
  const canScale = kind === 'Deployment' && others.length === 0 && typeof tally.budget.spec?.minAvailable === 'number';
  return {
    message: `Budget ${keyOf(tally.budget)} allows no eviction, even with every pod healthy`,
    impact: NEVER_FINISHES,
    fix: lines(
      surge && 'Add --surge: an extra pod then starts on another node first, and the budget stays as it is.',
      canScale && `${surge ? 'Or run' : 'Run'} more replicas, if the application allows it:`,
      canScale && sh`  kubectl -n ${namespace} scale deployment ${name} --replicas ${tally.desired + 1}`,
    ),
    remedy: relax(tally, tally.fullStrength - 1),
  };
}

function notReplaced(tally: Tally): Wording {
  return {
    message: `Budget ${keyOf(tally.budget)} would be used up by pods that nothing recreates`,
    impact: NEVER_FINISHES,
    fix: 'Put the pods under a controller.',
    remedy: relax(tally, 0),
  };
}

function unhealthy(tally: Tally, stuck: Stuck[], { culprits }: Obstacle, { snapshot, from }: CheckContext): Wording {
  const { namespace = 'default' } = tally.budget.metadata;
  const starting = culprits.length > 0 && culprits.every((pod) => isSettling(pod, Date.parse(snapshot.takenAt)));
  const mayChange = !starting && !managerOf(tally);
  // Before 1.27 the API server drops the field.
  const policyHelps = atLeast(from, '1.27') && !managerOf(tally) && stuck.every(({ pod }) => culprits.includes(pod));
  const rows = culprits.map((pod) => `pod ${pod.metadata.name}\t${stateOf(pod)}`);
  const [first] = culprits;
  return {
    severity: starting ? 'warning' : 'blocker',
    message: `Budget ${keyOf(tally.budget)} is used up by pods that are ${starting ? 'still starting or stopping' : 'not healthy'}`,
    evidence: first ? fewRows(rows) : [`pods\t${tally.members.length} exist, of ${tally.fullStrength} wanted`],
    impact: starting
      ? 'Waiting should help: the run waits for them before it cordons the node.'
      : 'The drain cannot finish until they recover.',
    fix: lines(
      'See why they are not healthy:',
      first
        ? sh`  kubectl -n ${namespace} describe pod ${first.metadata.name}`
        : sh`  kubectl -n ${namespace} get events`,
      policyHelps && 'Or let unready pods be evicted, which affects no healthy pod:',
      policyHelps && patchBudget(tally.budget, { unhealthyPodEvictionPolicy: 'AlwaysAllow' }),
      managerOf(tally) && leaveAlone(tally),
      // A budget with no healthy pod allows nothing whatever its limit, even a minAvailable of 0.
      mayChange &&
        tally.healthy === 0 &&
        `Or remove the budget during the upgrade:\n${removeAndRestore([tally.budget])}`,
    ),
    remedy: mayChange && tally.healthy > 0 ? relax(tally, tally.healthy - 1) : undefined,
  };
}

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
    message: `${count(fates.length, 'pod')} cannot be evicted until ${operator.name} allows it`,
    evidence: [...fewRows(unique(tallies.map(budgetRow))), ...rowsByWorkload(fates)],
    nodes: nodesOf(fates),
    objects: [...budgets, ...workloadsOf(fates)],
    impact: safe
      ? `It holds the budget at zero until ${provided}. The run waits for that before it cordons the node, up to --drain-timeout.`
      : `It allows their eviction ${when === 'finished' ? 'once their work is done' : 'once their node is being drained'}. If it does not, the drain times out.`,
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
    'Simulates every drain in order, and decides for each pod as the Eviction API would: budgets that allow nothing, budgets used up by unhealthy pods, budgets that cannot count their pods, and pods under more than one budget.',
  why: 'A drain never bypasses a budget, so one pod that cannot be evicted stops the upgrade halfway. A budget at zero is not a fault by itself: it matters only if it holds a pod that has to move. Where an operator moves the pod once its node is cordoned, or holds the budget at zero until its data is safe, or the pods are only just starting, this is a warning.',
  fix: "Fix the unhealthy pods, add a replica or --surge, or run upgrade fix pdb-blockers, which lets each drain relax the budget and put it back. Never change a budget that an operator manages: wait for it, or change the operator's own resource.",
  needs: ['nodes', 'pods', 'budgets'],
  uses: ['deployments', 'statefulSets'],
  run: (context) => [...refusals(context), ...leftToOperators(context)],
};
