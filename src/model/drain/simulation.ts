import { controllerOf, isCordonedByUs, isFinished, keyOf, nameOf } from '../cluster.ts';
import { groupBy, isDefined } from '../collections.ts';
import type { Resources } from '../objects/catalog.ts';
import type { Pod } from '../objects/pod.ts';
import type { Workload } from '../objects/workloads.ts';
import { isAccepted } from './eviction.ts';
import type { NodeForecast, PodFate } from './fate.ts';
import { createFilter, isConsented, type Consent, type Filtered } from './filters.ts';
import { Ledger } from './ledger.ts';
import { isMidUpgrade } from './node-rules.ts';
import { moveIn, moveOut, type Berth, type Tenant } from './occupancy.ts';
import { operatorMoving } from './operators.ts';
import { indexWorkloads, isLive, ownerOf } from './owners.ts';
import { Scheduler } from './scheduler.ts';
import { faultOf } from './settling.ts';

interface Departure {
  tenant: Tenant;
  from: Berth;
  fate: PodFate;
}

/** A deleted pod's replacement exists already, except in a StatefulSet, which waits for the name to be free. */
function awaitsReplacement(pod: Pod): boolean {
  return isLive(pod) ? controllerOf(pod) !== undefined : !isFinished(pod) && controllerOf(pod)?.kind === 'StatefulSet';
}

const size = ({ tenant }: Departure): number => tenant.requests.memory ?? 0;

/** A cluster in which drains are played through. */
export class Simulation {
  private readonly scheduler: Scheduler;
  private readonly ledger: Ledger;
  private readonly filter: (pod: Pod) => Filtered;
  private readonly workloads: Map<string, Workload>;
  private readonly resources: Resources;
  private readonly consent: Consent;
  private namespaces?: Map<string | undefined, Pod[]>;
  /** Replacements that wait for a node to return. */
  private pending: Tenant[] = [];

  constructor(resources: Resources, consent: Consent) {
    this.resources = resources;
    this.consent = consent;
    this.scheduler = new Scheduler(resources);
    this.ledger = new Ledger(resources);
    this.filter = createFilter(resources.daemonSets);
    this.workloads = indexWorkloads(resources);
  }

  /** Brings back the nodes that a run has out of service, and with them the pods that wait for those nodes. */
  returnOurNodes(): void {
    const berths = this.berthsOf((this.resources.nodes ?? []).filter(isMidUpgrade).map(nameOf));
    const ours = berths.filter(({ node }) => isCordonedByUs(node));
    for (const berth of ours) this.scheduler.uncordon(berth);
    for (const { pod } of berths.flatMap(({ tenants }) => [...tenants])) {
      if (!faultOf(pod) && (isLive(pod) || awaitsReplacement(pod))) this.ledger.heal(pod);
    }
    for (const tenant of this.unscheduled()) {
      if (this.land(tenant, this.scheduler.fitAmong(tenant, ours))) this.ledger.heal(tenant.pod);
    }
  }

  /** Takes it that pods with no visible fault, such as those that a drain has just moved, will turn Ready. */
  finishStarting(): void {
    for (const tenant of this.unscheduled()) {
      if (!faultOf(tenant.pod)) this.land(tenant, this.scheduler.fit(tenant));
    }
    for (const { pod, berth } of this.scheduler.tenants) {
      if (berth && !faultOf(pod) && (isLive(pod) || awaitsReplacement(pod))) this.ledger.heal(pod);
    }
  }

  /** Drains the nodes at the same time, then returns them to service. */
  drain(names: readonly string[]): NodeForecast[] {
    const berths = this.berthsOf(names);
    const toReturn = berths.filter((berth) => !berth.cordoned);
    for (const berth of berths) berth.cordoned = true;

    const departures = berths.flatMap((from) => [...from.tenants].map((tenant) => this.classify(tenant, from)));
    this.evictAll(departures.filter(({ fate }) => fate.outcome !== 'stays'));
    for (const { fate } of departures) if (fate.unconsented.length > 0) fate.outcome = 'never';

    for (const berth of toReturn) this.scheduler.uncordon(berth);
    this.pending = this.pending.filter((tenant) => !this.land(tenant, this.scheduler.fitAmong(tenant, toReturn)));
    return names.map((node) => {
      const fates = departures.filter(({ from }) => nameOf(from.node) === node).map(({ fate }) => fate);
      const leaving = fates.filter(({ outcome }) => outcome === 'evicted' || outcome === 'waits');
      return { node, fates, moves: leaving.map(({ pod }) => keyOf(pod)) };
    });
  }

  private classify(tenant: Tenant, from: Berth): Departure {
    const { pod } = tenant;
    const { stays, losses } = this.filter(pod);
    const unconsented = losses.filter((loss) => !isConsented(loss, this.consent));
    return { tenant, from, fate: { pod, outcome: stays ? 'stays' : 'never', losses, unconsented } };
  }

  /** Each round evicts what the budgets allow, and then lets the replacements turn Ready. */
  private evictAll(departures: Departure[]): void {
    // Unready pods go first, as in the real drain: they may leave only while their budget is still met.
    const readiness = ({ fate }: Departure): number => Number(this.ledger.isHealthy(fate.pod));
    let left = departures.toSorted((one, other) => readiness(one) - readiness(other));
    for (let round = 0; left.length > 0; round++) {
      const gone = left.filter((each) => this.tryEviction(each, round === 0 ? 'evicted' : 'waits'));
      if (gone.length === 0) break;
      // The largest first, so that small pods do not take the only place where a large one fits.
      for (const each of gone.sort((one, other) => size(other) - size(one))) this.replace(each);
      left = left.filter(({ fate }) => fate.outcome === 'never');
    }
    for (const { fate } of left) fate.obstacle = this.ledger.obstacleFor(fate.pod);
  }

  private tryEviction({ tenant, fate }: Departure, outcome: 'evicted' | 'waits'): boolean {
    const { pod } = tenant;
    if (!isAccepted(this.ledger.verdict(pod))) {
      fate.operator = this.ledger.isHeldFast(pod) ? operatorMoving(pod, () => this.neighbours(pod)) : undefined;
      if (!fate.operator) return false;
    }
    fate.outcome = fate.operator ? 'waits' : outcome;
    this.ledger.evict(pod);
    moveOut(tenant);
    return true;
  }

  private replace({ tenant, from, fate }: Departure): void {
    const { pod } = tenant;
    if (!awaitsReplacement(pod) || fate.losses.includes('deleted-daemonset')) return this.ledger.lose(pod);
    // A template that names its node bypasses the scheduler, and so the cordon.
    const pinned = this.workloads.get(ownerOf(pod)?.ref ?? '')?.spec?.template?.spec?.nodeName;
    const berth = pinned ? from : (this.scheduler.fit(tenant) ?? this.scheduler.fitAmong(tenant, [from]));
    if (this.land(tenant, berth)) return;

    fate.homeless = this.scheduler.refusal(tenant, from);
    fate.tiedByVolume = this.scheduler.isTiedByVolume(pod);
    this.ledger.strand(pod, fate.homeless);
    this.pending.push(tenant);
  }

  private land(tenant: Tenant, berth: Berth | undefined): boolean {
    if (!berth) return false;
    moveIn(tenant, berth);
    this.ledger.restore(tenant.pod);
    return true;
  }

  private unscheduled(): Tenant[] {
    return this.scheduler.tenants.filter(({ pod, berth }) => !berth && !pod.spec?.nodeName && isLive(pod));
  }

  private berthsOf(names: readonly string[]): Berth[] {
    return names.map((name) => this.scheduler.berth(name)).filter(isDefined);
  }

  private neighbours({ metadata }: Pod): Pod[] {
    this.namespaces ??= groupBy(this.resources.pods ?? [], (pod) => pod.metadata.namespace);
    return this.namespaces.get(metadata.namespace) ?? [];
  }
}
