import { groupBy, isDefined } from '../base/collections.ts';
import { controllerOf, isCordonedByUs, isFinished, keyOf, nameOf } from '../cluster/objects.ts';
import type { Resources } from '../model/objects/catalog.ts';
import type { Pod } from '../model/objects/pod.ts';
import type { Workload } from '../model/objects/workloads.ts';
import { Availability, type ReadyCount } from './availability.ts';
import { BudgetTracker } from './budget-tracker.ts';
import { isHealthy, type Tally } from './budgets.ts';
import { isConsented } from './consent.ts';
import type { NodeForecast, PodFate } from './fate.ts';
import { createFilter, isAwaitedJob, type DrainChoices, type Filtered } from './filters.ts';
import { isMidUpgrade } from './node-rules.ts';
import { afterRelease } from './operators.ts';
import { indexWorkloads, isLive, ownerOf, workloadRef } from './owners.ts';
import { Quotas } from './quotas.ts';
import { Scheduler } from './scheduler.ts';
import { faultOf } from './settling.ts';
import { bind, unbind, type SimulatedNode, type SimulatedPod } from './simulated-node.ts';
import { breaksBudget, isLiftedBySurge, whyNoSurge } from './surge.ts';

export type { NodeForecast, PodFate } from './fate.ts';

/** A pod on a node that is being drained. */
interface Eviction {
  simulated: SimulatedPod;
  from: SimulatedNode;
  fate: PodFate;
  /** The Services whose last ready endpoint it was. */
  emptied?: ReadyCount[];
}

/** A deleted pod's replacement exists already, except in a StatefulSet, which waits for the name to be free. */
function awaitsReplacement(pod: Pod): boolean {
  return isLive(pod) ? controllerOf(pod) !== undefined : !isFinished(pod) && controllerOf(pod)?.kind === 'StatefulSet';
}

const size = ({ simulated }: Eviction): number => simulated.requests.memory ?? 0;

/** A cluster in which drains are simulated. */
export class Simulation {
  private readonly resources: Resources;
  private readonly choices: DrainChoices;
  private readonly scheduler: Scheduler;
  private readonly availability: Availability;
  private readonly tracker: BudgetTracker;
  private readonly quotas: Quotas;
  private readonly filter: (pod: Pod) => Filtered;
  private readonly workloads: Map<string, Workload>;
  private namespaces?: Map<string | undefined, SimulatedPod[]>;
  /** Replacements that wait for a node to return. */
  private pending: SimulatedPod[] = [];
  private extras: SimulatedPod[] = [];
  /** Pods that an operator has let go. It has found them a peer once, which has since taken their role. */
  private readonly released = new Set<Pod>();

  constructor(resources: Resources, choices: DrainChoices) {
    this.resources = resources;
    this.choices = choices;
    this.scheduler = new Scheduler(resources);
    this.availability = new Availability(resources);
    this.tracker = new BudgetTracker(resources, (pod, change) => this.availability.count(pod, change));
    this.quotas = new Quotas(resources);
    this.filter = createFilter(resources.daemonSets);
    this.workloads = indexWorkloads(resources);
  }

  /** Brings back the nodes that a run has out of service, and with them the pods that wait for those nodes. */
  returnOurNodes(): void {
    const hosts = this.hostsNamed((this.resources.nodes ?? []).filter(isMidUpgrade).map(nameOf));
    const ours = hosts.filter(({ node }) => isCordonedByUs(node));
    for (const host of ours) this.scheduler.uncordon(host);
    for (const { pod } of hosts.flatMap(({ pods }) => [...pods])) this.assumeReady(pod);
    for (const simulated of this.unscheduled()) {
      if (this.place(simulated, this.scheduler.fitAmong(simulated, ours))) this.tracker.markReady(simulated.pod);
    }
  }

  /** Assumes that pods with no visible fault, such as those that a drain has just moved, will turn Ready. */
  finishStarting(): void {
    for (const simulated of this.unscheduled()) {
      if (!faultOf(simulated.pod)) this.place(simulated, this.scheduler.fit(simulated));
    }
    for (const { pod, host } of this.scheduler.pods) if (host) this.assumeReady(pod);
  }

  /** Drains the nodes at the same time, then returns them to service. */
  drain(names: readonly string[]): NodeForecast[] {
    const hosts = this.hostsNamed(names);
    const toReturn = hosts.filter((host) => !host.cordoned);
    for (const host of hosts) this.scheduler.cordon(host);

    const evictions = hosts.flatMap((from) => [...from.pods].map((simulated) => this.classify(simulated, from)));
    for (const each of evictions) if (each.fate.awaited) this.remove(each);
    this.evictAll(evictions.filter(({ fate }) => fate.outcome === 'never'));
    for (const { fate } of evictions) if (fate.unconsented.length > 0) fate.outcome = 'never';
    const forecasts = names.map((node) =>
      summarise(
        node,
        evictions.filter(({ from }) => nameOf(from.node) === node),
      ),
    );

    for (const host of toReturn) this.scheduler.uncordon(host);
    this.pending = this.pending.filter((each) => !this.place(each, this.scheduler.fitAmong(each, toReturn)));
    for (const each of evictions) if (each.fate.unschedulable && !each.simulated.host) this.judgeReturn(each);
    for (const extra of this.extras.splice(0)) this.countExtra(extra, undefined);
    return forecasts;
  }

  private classify(simulated: SimulatedPod, from: SimulatedNode): Eviction {
    const { pod } = simulated;
    const { stays, losses } = this.filter(pod);
    if (!stays && isAwaitedJob(pod, this.choices)) {
      return { simulated, from, fate: { pod, outcome: 'waits', awaited: true, losses: [], unconsented: [] } };
    }
    const unconsented = losses.filter((loss) => !isConsented(loss, pod, this.choices));
    return { simulated, from, fate: { pod, outcome: stays ? 'stays' : 'never', losses, unconsented } };
  }

  /** Each round evicts what may go, and then lets the replacements turn Ready. */
  private evictAll(evictions: Eviction[]): void {
    // Unready pods go first, as in the real drain: they may leave only while their budget is still met.
    const readiness = ({ fate }: Eviction): number => Number(this.tracker.isHealthy(fate.pod));
    let left = evictions.toSorted((one, other) => readiness(one) - readiness(other));
    for (let round = 0; left.length > 0; round++) {
      const replacing = new Set<ReadyCount | undefined>();
      const gone = left.filter((each) => this.tryEviction(each, replacing));
      if (gone.length === 0) break;
      for (const { fate } of gone) fate.outcome = round === 0 && !fate.release && !fate.surged ? 'evicted' : 'waits';
      // The largest first, so that small pods do not take the only place where a large one fits.
      for (const each of gone.sort((one, other) => size(other) - size(one))) this.replace(each);
      left = left.filter(({ fate }) => fate.outcome === 'never');
    }
    for (const each of left) {
      const { tallies, declined } = this.afterRelease(each);
      const obstacle = this.tracker.obstacleIn(tallies);
      each.fate.obstacle = declined ? { ...obstacle, declined, culprits: this.unreadyBeside(each.fate.pod) } : obstacle;
    }
  }

  /** `replacing` holds the workloads that have lost a pod in this round, and so keep their last Ready one for now. */
  private tryEviction(eviction: Eviction, replacing: Set<ReadyCount | undefined>): boolean {
    const { fate } = eviction;
    const { pod } = fate;
    const { workload, services } = this.availability.of(pod);
    const healthy = this.tracker.isHealthy(pod);
    const isLast = (): boolean => healthy && workload?.ready === 1;
    if (isLast() && replacing.has(workload)) return false;
    const needsExtra = (): boolean => isLast() || (healthy && isLiftedBySurge(this.tracker.covering(pod)));
    if (this.choices.surge && !fate.surged && needsExtra()) this.surge(eviction, workload?.ready ?? 1);
    if (!this.tracker.mayEvict(pod) && !this.isReleased(eviction)) return false;

    if (isLast()) fate.lastReady = true;
    // An operator that moves a pod itself hands its Services over first.
    if (healthy && fate.release?.operator.release?.when !== 'drained') {
      eviction.emptied = services.filter(({ ready }) => ready === 1);
    }
    if (healthy) replacing.add(workload);
    this.remove(eviction);
    return true;
  }

  private isReleased(eviction: Eviction): boolean {
    const { fate } = eviction;
    const managed = this.tracker.covering(fate.pod).filter(({ operator }) => operator?.release);
    const tally = managed.find(({ atZero }) => atZero) ?? managed[0];
    if (!tally?.operator || !this.tracker.mayEvict(fate.pod, this.afterRelease(eviction).tallies)) return false;
    fate.release = { operator: tally.operator, tally: { ...tally }, holdsNow: tally.atZero };
    this.released.add(fate.pod);
    return true;
  }

  private afterRelease({ simulated, from }: Eviction): { tallies: Tally[]; declined?: string } {
    const { pod } = simulated;
    const hasPeer = (wanted: (other: Pod, isReadyElsewhere: boolean) => boolean): boolean =>
      this.released.has(pod) ||
      this.namespaceOf(pod).some(({ pod: other, host }) => {
        const isReadyElsewhere = host !== undefined && !host.cordoned && this.tracker.isHealthy(other);
        return other !== pod && !isFinished(other) && wanted(other, isReadyElsewhere);
      });
    return afterRelease(this.tracker.covering(pod), { pod, node: from.node, resources: this.resources, hasPeer });
  }

  private surge({ simulated, from, fate }: Eviction, ready: number): void {
    const { pod } = simulated;
    if (whyNoSurge(pod, this.workloadOf(pod), this.scheduler.volumes) || this.quotas.refusal(pod)) return;
    if (breaksBudget(this.tracker.covering(pod), from.node)) return;
    const extra = { ...simulated, host: undefined };
    const host = this.scheduler.fit(extra);
    if (!host) return;
    this.countExtra(extra, host);
    this.extras.push(extra);
    fate.surged = { ready };
  }

  /** An extra pod starts on a node, or is deleted. */
  private countExtra(extra: SimulatedPod, host: SimulatedNode | undefined): void {
    if (host) bind(extra, host);
    else unbind(extra);
    this.quotas.count(extra.pod, host ? 1 : -1);
    this.tracker.countExtra(extra.pod, host ? 1 : -1);
  }

  private remove({ simulated, fate: { pod, awaited } }: Eviction): void {
    this.tracker.markEvicted(pod);
    if (awaited) this.tracker.markNeverReplaced(pod);
    if (!isFinished(pod)) this.quotas.count(pod, -1);
    unbind(simulated);
  }

  private replace({ simulated, from, fate }: Eviction): void {
    const { pod } = simulated;
    if (!awaitsReplacement(pod) || fate.losses.includes('deleted-daemonset'))
      return this.tracker.markNeverReplaced(pod);
    const overQuota = this.quotas.refusal(pod);
    if (overQuota) {
      fate.overQuota = overQuota;
      return this.tracker.markUnschedulable(pod, overQuota);
    }
    this.quotas.count(pod, 1);

    // A template that names its node bypasses the scheduler, and so the cordon.
    const pinned = this.workloadOf(pod)?.spec?.template?.spec?.nodeName ?? fate.release?.operator.staysOnNode;
    const host = pinned ? from : (this.scheduler.fit(simulated) ?? this.scheduler.fitAmong(simulated, [from]));
    if (host && host !== from) fate.movedTo = nameOf(host.node);
    if (this.place(simulated, host)) return;

    fate.unschedulable = this.scheduler.refusal(simulated, from);
    fate.tiedByVolume = this.scheduler.isTiedByVolume(pod);
    this.tracker.markUnschedulable(pod, fate.unschedulable);
    this.pending.push(simulated);
  }

  /** For a replacement that is still Pending when the drained nodes are back. */
  private judgeReturn({ simulated, from, fate }: Eviction): void {
    const reason = this.scheduler.lastingRefusal(simulated, from);
    if (!reason) return;
    fate.neverReturns = { reason, pinned: !this.scheduler.hasOpenNode(simulated) };
    fate.tiedByVolume = false;
  }

  private place(simulated: SimulatedPod, host: SimulatedNode | undefined): boolean {
    if (!host) return false;
    bind(simulated, host);
    this.tracker.markReplaced(simulated.pod);
    return true;
  }

  private assumeReady(pod: Pod): void {
    if (!faultOf(pod) && (isLive(pod) || awaitsReplacement(pod))) this.tracker.markReady(pod);
  }

  private unscheduled(): SimulatedPod[] {
    return this.scheduler.pods.filter(({ pod, host }) => !host && !pod.spec?.nodeName && isLive(pod));
  }

  private namespaceOf({ metadata }: Pod): SimulatedPod[] {
    this.namespaces ??= groupBy(this.scheduler.pods, ({ pod }) => pod.metadata.namespace);
    return this.namespaces.get(metadata.namespace) ?? [];
  }

  /** The other pods of its owner that are not healthy in the cluster as it was read. */
  private unreadyBeside(pod: Pod): Pod[] {
    const others = this.namespaceOf(pod).map((each) => each.pod);
    return others.filter((other) => workloadRef(other) === workloadRef(pod) && !isFinished(other) && !isHealthy(other));
  }

  private hostsNamed(names: readonly string[]): SimulatedNode[] {
    return names.map((name) => this.scheduler.host(name)).filter(isDefined);
  }

  private workloadOf(pod: Pod): Workload | undefined {
    return this.workloads.get(ownerOf(pod)?.ref ?? '');
  }
}

/** To be called while the node is still out of service. */
function summarise(node: string, evictions: Eviction[]): NodeForecast {
  const fates = evictions.map(({ fate }) => fate);
  const leaving = fates.filter(({ outcome, awaited }) => outcome === 'evicted' || (outcome === 'waits' && !awaited));
  const outages = evictions.flatMap(({ fate, emptied = [] }) =>
    emptied.map(({ name, ready }) => ({ service: name, fate, untilNodeIsBack: ready === 0 })),
  );
  return { node, fates, outages, moves: leaving.map(({ pod }) => keyOf(pod)) };
}

/** Several checks and the playbooks ask the same question of one snapshot. */
const answers = new WeakMap<Resources, Map<string, NodeForecast[]>>();

/** Drains the nodes one after another, each returning to service before the next. */
export function forecastDrains(resources: Resources, order: readonly string[], choices: DrainChoices): NodeForecast[] {
  const { deleteEmptyDirData, force, surge, waitForJobsSeconds, ignore, consent } = choices;
  const question = JSON.stringify([order, deleteEmptyDirData, force, surge, waitForJobsSeconds, ignore, consent]);
  const known = answers.get(resources) ?? new Map<string, NodeForecast[]>();
  const answer = known.get(question);
  if (answer) return answer;

  const simulation = new Simulation(resources, choices);
  simulation.returnOurNodes();
  const forecasts = order.flatMap((node) => simulation.drain([node]));
  answers.set(resources, known.set(question, forecasts));
  return forecasts;
}
