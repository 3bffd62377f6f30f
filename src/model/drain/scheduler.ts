import { isFinished, isProbe, nameOf } from '../cluster.ts';
import { isDefined, unique } from '../collections.ts';
import type { Resources } from '../objects/catalog.ts';
import type { Node } from '../objects/node.ts';
import type { Pod } from '../objects/pod.ts';
import { indexAffinities, isNodeLocal } from './affinity.ts';
import { NodeIndex } from './node-index.ts';
import { brokenRule, indexVolumes, rulesOf, type NodeRules } from './node-rules.ts';
import { berthOf, lackOfRoom, moveIn, priorityOf, type Berth, type Tenant } from './occupancy.ts';
import { hostPortsOf, requestsOf } from './requests.ts';

/** Where the search stands for all pods with the same demands. It keeps a large cluster from being scanned per pod. */
interface Search {
  allowed: Node[];
  cursor: number;
  /** Every node had refused when this many had returned to service, so only later ones can have room. */
  exhaustedAt?: number;
  refusal?: string;
}

const RECENT_NODES = 4;
const NODES_TO_EXPLAIN = 20;

/** Decides whether a pod fits, by the scheduler's hard rules. Where several nodes would do, the real one may differ. */
export class Scheduler {
  readonly tenants: Tenant[] = [];
  private readonly berths: Map<string, Berth>;
  private readonly returned: Berth[] = [];
  private readonly searches = new Map<string, Search>();
  private readonly nodes: Node[];
  private readonly index: NodeIndex;
  private readonly volumesOf: ReturnType<typeof indexVolumes>;
  private lowestPriority = Infinity;

  constructor(resources: Resources) {
    this.nodes = resources.nodes ?? [];
    this.berths = new Map(this.nodes.map((node) => [nameOf(node), berthOf(node)]));
    this.index = new NodeIndex(this.nodes);
    this.volumesOf = indexVolumes(resources.persistentVolumes);
    const affinitiesOf = indexAffinities(resources);
    for (const pod of resources.pods ?? []) {
      if (isProbe(pod)) continue;
      const tenant: Tenant = isFinished(pod)
        ? { pod, requests: {}, hostPorts: [], affinities: { seeks: [], avoids: [], selectedBy: [] } }
        : { pod, requests: requestsOf(pod), hostPorts: hostPortsOf(pod), affinities: affinitiesOf(pod) };
      const berth = this.berth(pod.spec?.nodeName ?? '');
      if (berth) moveIn(tenant, berth);
      this.tenants.push(tenant);
      this.lowestPriority = Math.min(this.lowestPriority, priorityOf(tenant));
    }
  }

  berth(name: string): Berth | undefined {
    return this.berths.get(name);
  }

  uncordon(berth: Berth): void {
    berth.cordoned = false;
    this.returned.push(berth);
  }

  /** One of the pod's volumes can be reached from a single node only. */
  isTiedByVolume(pod: Pod): boolean {
    return this.volumesOf(pod).some((terms) => this.index.meeting(terms).length === 1);
  }

  fitAmong(tenant: Tenant, berths: Berth[]): Berth | undefined {
    const rules = this.rules(tenant);
    return berths.find((berth) => !lackOfRoom(tenant, berth) && !brokenRule(rules, berth.node));
  }

  /** Nodes that were just upgraded come first: they are the emptiest, and a run steers pods to them. */
  fit(tenant: Tenant): Berth | undefined {
    const recent = this.fitAmong(tenant, this.returned.slice(-RECENT_NODES).reverse());
    if (recent) return recent;
    const search = this.searchFor(tenant);
    const mayPreempt = priorityOf(tenant) > this.lowestPriority;
    return this.fitFreely(tenant, search) ?? (mayPreempt ? this.scan(tenant, search, true) : undefined);
  }

  /** What keeps the pod off the other nodes, judged from a sample of them. */
  refusal(tenant: Tenant, from: Berth): string {
    const search = this.searchFor(tenant);
    const others = (nodes: Node[]): Node[] => nodes.slice(0, NODES_TO_EXPLAIN).filter((node) => node !== from.node);
    const reason = (node: Node): string | undefined => {
      const berth = this.berth(nameOf(node));
      return brokenRule(this.rules(tenant), node) ?? (berth && lackOfRoom(tenant, berth));
    };
    search.refusal ??= unique([...others(search.allowed), ...others(this.nodes)].map(reason).filter(isDefined)).join(
      '; ',
    );
    return search.refusal || 'there is no other node';
  }

  private fitFreely(tenant: Tenant, search: Search): Berth | undefined {
    const { exhaustedAt } = search;
    const found =
      exhaustedAt === undefined ? this.scan(tenant, search) : this.fitAmong(tenant, this.returned.slice(exhaustedAt));
    if (!found && isNodeLocal(tenant.affinities)) search.exhaustedAt = this.returned.length;
    return found;
  }

  /** Goes round from where the last search ended, which also spreads the pods. */
  private scan(tenant: Tenant, search: Search, preempting = false): Berth | undefined {
    const { allowed } = search;
    for (let tried = 0; tried < allowed.length; tried++) {
      const node = allowed[search.cursor++ % allowed.length];
      const berth = node && this.berth(nameOf(node));
      if (berth && !berth.cordoned && !lackOfRoom(tenant, berth, preempting)) return berth;
    }
    return undefined;
  }

  private rules({ pod }: Tenant): NodeRules {
    return rulesOf(pod, this.volumesOf(pod));
  }

  private searchFor(tenant: Tenant): Search {
    const rules = this.rules(tenant);
    const terms = Object.values(tenant.affinities).map((list: { id: number }[]) => list.map(({ id }) => id));
    const key = JSON.stringify([rules, tenant.requests, tenant.hostPorts, terms]);
    const search = this.searches.get(key) ?? { allowed: this.index.allowedBy(rules), cursor: 0 };
    this.searches.set(key, search);
    return search;
  }
}
