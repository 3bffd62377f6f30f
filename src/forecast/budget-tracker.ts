import { isFinished } from '../cluster/objects.ts';
import type { Resources } from '../model/objects/catalog.ts';
import type { Pod } from '../model/objects/pod.ts';
import { evictionVerdict, isAccepted, isHealthy, isTooTight, tallyBudgets, type Tally } from './budgets.ts';
import type { Obstacle } from './fate.ts';

const READY_POD: Pod = {
  metadata: { name: '' },
  status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
};

/** Keeps the budgets' counts while pods leave and come back. A replacement is as healthy as the pod before it. */
export class BudgetTracker {
  private readonly tallies: Map<Pod, Tally[]>;
  private readonly onHealthChange?: (pod: Pod, change: 1 | -1) => void;
  private readonly turnedReady = new Set<Pod>();
  /** Healthy pods that were evicted and are not replaced yet; of those, the ones that wait for room, or never come back. */
  private readonly evicted = new Set<Pod>();
  private readonly unschedulable = new Map<Pod, string>();
  private readonly neverReplaced = new Set<Pod>();
  /** Until the counts change, every pod under a budget meets the same obstacle. */
  private readonly obstacles = new WeakMap<Tally, Obstacle>();

  constructor(resources: Resources, onHealthChange?: (pod: Pod, change: 1 | -1) => void) {
    this.tallies = tallyBudgets(resources);
    this.onHealthChange = onHealthChange;
  }

  covering(pod: Pod): Tally[] {
    return this.tallies.get(pod) ?? [];
  }

  isHealthy(pod: Pod): boolean {
    return (isHealthy(pod) || this.turnedReady.has(pod)) && !this.evicted.has(pod);
  }

  mayEvict(pod: Pod, tallies = this.covering(pod)): boolean {
    return isAccepted(evictionVerdict(this.turnedReady.has(pod) ? READY_POD : pod, tallies));
  }

  /** The deepest reason why these budgets refuse a pod. */
  obstacleIn(tallies: Tally[]): Obstacle {
    const [only] = tallies;
    if (!only || tallies.length > 1) return { cause: 'several-budgets', tallies: tallies.map(copy), culprits: [] };
    const obstacle = this.obstacles.get(only) ?? { tallies: [copy(only)], culprits: [], ...this.diagnose(only) };
    this.obstacles.set(only, obstacle);
    return obstacle;
  }

  markReady(pod: Pod): void {
    if (this.isHealthy(pod)) return;
    this.turnedReady.add(pod);
    this.count(pod, 1);
  }

  markEvicted(pod: Pod): void {
    if (!this.isHealthy(pod)) return;
    this.evicted.add(pod);
    this.count(pod, -1);
  }

  markReplaced(pod: Pod): void {
    this.unschedulable.delete(pod);
    if (this.evicted.delete(pod)) this.count(pod, 1);
  }

  markUnschedulable(pod: Pod, reason: string): void {
    if (this.evicted.has(pod)) this.unschedulable.set(pod, reason);
  }

  markNeverReplaced(pod: Pod): void {
    if (this.evicted.has(pod)) this.neverReplaced.add(pod);
  }

  /** A Ready copy of the pod comes (1) or goes (-1). With no controller, it counts as healthy but not as expected. */
  countExtra(pod: Pod, change: 1 | -1): void {
    for (const tally of this.covering(pod)) tally.fullStrength += change;
    this.count(pod, change);
  }

  private diagnose(tally: Tally): Pick<Obstacle, 'cause'> & Partial<Obstacle> {
    if (tally.failure || tally.expected === 0) return { cause: 'uncountable' };
    if (isTooTight(tally)) return { cause: 'too-tight' };

    const unschedulable = tally.members.filter((pod) => this.unschedulable.has(pod));
    const gone = tally.members.filter((pod) => this.neverReplaced.has(pod));
    const explains = (absent: number): boolean => tally.healthy + absent > tally.desired;
    if (unschedulable[0] && explains(unschedulable.length)) {
      return { cause: 'no-room', culprits: unschedulable, refusal: this.unschedulable.get(unschedulable[0]) };
    }
    if (gone.length > 0 && explains(unschedulable.length + gone.length))
      return { cause: 'not-replaced', culprits: gone };
    return { cause: 'unhealthy', culprits: tally.members.filter((pod) => !isFinished(pod) && !this.isHealthy(pod)) };
  }

  private count(pod: Pod, change: 1 | -1): void {
    for (const tally of this.covering(pod)) {
      // The status may already count a pod that the list, read a moment earlier, shows as unready.
      tally.healthy = Math.min(tally.healthy + change, tally.fullStrength);
      this.obstacles.delete(tally);
    }
    this.onHealthChange?.(pod, change);
  }
}

const copy = (tally: Tally): Tally => ({ ...tally });
