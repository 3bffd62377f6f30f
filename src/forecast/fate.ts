import { count, listOf } from '../base/words.ts';
import { keyOf } from '../cluster/objects.ts';
import type { Pod } from '../model/objects/pod.ts';
import type { Tally } from './budgets.ts';
import { type ConsentSettings, describeLoss } from './consent.ts';
import type { Loss } from './filters.ts';
import type { Operator } from './operators.ts';
import { stateOf } from './settling.ts';

/** Why the Eviction API would go on refusing a pod. */
export type Cause =
  | 'several-budgets'
  /** The controller cannot count the budget's pods, or expects none. */
  | 'uncountable'
  /** The budget allows nothing even with every pod healthy. */
  | 'too-tight'
  /** Pods that were already unhealthy have used it up. */
  | 'unhealthy'
  /** Pods that a drain evicts use it up, and nothing recreates them. */
  | 'not-replaced'
  /** Pods that a drain evicts use it up, and their replacements fit nowhere. */
  | 'no-room';

export interface Obstacle {
  cause: Cause;
  /** The budgets that cover the pod, as they would be by then. */
  tallies: Tally[];
  /** The pods whose absence uses up the budget. */
  culprits: Pod[];
  /** For `no-room`: what keeps the replacements off the other nodes. */
  refusal?: string;
  /** Why the budget's operator, which would otherwise let the pod go, will not. */
  declined?: string;
}

/** The check that reports an obstacle. */
export const checkFor = ({ cause }: Obstacle): string => (cause === 'no-room' ? 'drain-capacity' : 'pdb-blockers');

export interface PodFate {
  /** A pod that an earlier drain moved here has the name of the pod that it replaces. */
  pod: Pod;
  /** `evicted` goes at once; `waits` goes once a replacement is Ready, its operator has acted or its Job has ended. */
  outcome: 'stays' | 'evicted' | 'waits' | 'never';
  /** What evicting it destroys, and the part of that to which the user has not agreed. */
  losses: Loss[];
  unconsented: Loss[];
  obstacle?: Obstacle;
  /** It goes only because this operator lets it. `holdsNow`: the budget is at zero before any drain has begun. */
  release?: { operator: Operator; tally: Tally; holdsNow: boolean };
  /** It runs to its end before the drain goes on. */
  awaited?: boolean;
  /** Its workload has no other Ready pod when it goes. */
  lastReady?: boolean;
  /** An extra pod takes its place, and this many of its workload's own are Ready by then. */
  surged?: { ready: number };
  /** The other node that takes its replacement. */
  movedTo?: string;
  /** Its replacement is never created, for this reason. */
  overQuota?: string;
  /** Its replacement is Pending until the node returns, for this reason. */
  unschedulable?: string;
  tiedByVolume?: boolean;
  /** Its own node does not take the replacement after its upgrade either. `pinned`: no other node ever could. */
  neverReturns?: { reason: string; pinned: boolean };
}

/** A Service left with no ready endpoint. */
export interface Outage {
  /** `namespace/name`. */
  service: string;
  /** Its last endpoint. */
  fate: PodFate;
  /** No endpoint returns while the node is out of service. */
  untilNodeIsBack: boolean;
}

export interface NodeForecast {
  node: string;
  /** The pods that leave the node, as `namespace/name`. */
  moves: string[];
  fates: PodFate[];
  outages: Outage[];
}

export function whyUncountable({ budget, failure }: Tally): string {
  if (failure) return failure;
  const isSet = (budget.spec?.minAvailable ?? budget.spec?.maxUnavailable) !== undefined;
  return isSet ? 'no controller wants any of its pods' : 'it sets neither minAvailable nor maxUnavailable';
}

function describeObstacle({ cause, tallies, culprits, refusal, declined }: Obstacle): string {
  const names = listOf(tallies.map(({ budget }) => keyOf(budget)));
  const [tally] = tallies;
  if (!tally || cause === 'several-budgets')
    return `is under several budgets (${names}), which eviction does not support`;
  const blocked = `is blocked by budget ${names}`;
  if (declined) return `${blocked}, which ${tally.operator?.name} will not lift: ${declined}`;
  const needs = `${blocked}, which needs ${count(tally.desired, 'healthy pod')}`;
  switch (cause) {
    case 'uncountable':
      return `${blocked}, which cannot count its pods (${whyUncountable(tally)})`;
    case 'too-tight':
      return `${needs} out of ${tally.fullStrength}`;
    case 'no-room':
      return `${needs}, while replacements fit on no other node (${refusal})`;
    case 'not-replaced':
      return `${needs}, while nothing recreates those that are evicted first`;
    case 'unhealthy': {
      const states = listOf(
        culprits.map((pod) => `${pod.metadata.name} is ${stateOf(pod)}`),
        3,
      );
      return `${needs} and has ${tally.healthy}${states && ` (${states})`}`;
    }
  }
}

/** Why a pod would never go, as a clause: `pod shop/db-0 is blocked by …`. */
export function describeFate({ pod, unconsented, obstacle }: PodFate, settings?: ConsentSettings): string {
  const reasons = [
    ...unconsented.map((loss) => describeLoss(loss, settings)),
    ...(obstacle ? [describeObstacle(obstacle)] : []),
  ];
  return `pod ${keyOf(pod)} ${reasons.join(', and ')}`;
}
