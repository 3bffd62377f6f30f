import { isFinished, isProbe, isWindows, nameOf } from '../cluster/objects.ts';
import { isDefined, unique } from '../base/collections.ts';
import type { Resources } from '../model/objects/catalog.ts';
import type { Node } from '../model/objects/node.ts';
import type { Pod } from '../model/objects/pod.ts';
import { indexAffinities, isNodeLocal } from './affinity.ts';
import { brokenRule, lastingRule, NodeIndex, rulesOf, toleratesCordon, type NodeRules } from './node-rules.ts';
import { hostPortsOf, requestsOf } from './requests.ts';
import { bind, lackOfRoom, priorityOf, simulateNode, type SimulatedNode, type SimulatedPod } from './simulated-node.ts';
import { NO_SPREADS, SpreadIndex } from './spread.ts';
import { volumeLimitsOf, Volumes } from './volumes.ts';

/** The state of the search for all pods with the same demands. It keeps a large cluster from being scanned per pod. */
interface Search {
  allowed: Node[];
  cursor: number;
  /** Every node had refused when this many had returned to service, so only later ones can have room. */
  exhaustedAt?: number;
  refusal?: string;
}

const RECENT_NODES = 4;
const NODES_TO_EXPLAIN = 20;
const NO_DEMANDS = {
  requests: {},
  hostPorts: [],
  affinities: { seeks: [], avoids: [], selectedBy: [] },
  spreads: NO_SPREADS,
  csiVolumes: [],
};

/** Decides whether a pod fits, by the scheduler's hard rules. Where several nodes would do, the real one may differ. */
export class Scheduler {
  readonly pods: SimulatedPod[] = [];
  readonly volumes: Volumes;
  private readonly hosts: Map<string, SimulatedNode>;
  private readonly returned: SimulatedNode[] = [];
  private readonly searches = new Map<string, Search>();
  private readonly nodes: Node[];
  private readonly index: NodeIndex;
  private readonly spreads: SpreadIndex;
  private lowestPriority = Infinity;

  constructor(resources: Resources) {
    const limits = volumeLimitsOf(resources);
    this.nodes = resources.nodes ?? [];
    this.hosts = new Map(this.nodes.map((node) => [nameOf(node), simulateNode(node, limits.get(nameOf(node)))]));
    this.index = new NodeIndex(this.nodes);
    this.volumes = new Volumes(resources);
    this.spreads = new SpreadIndex(resources);
    const affinitiesOf = indexAffinities(resources);
    for (const pod of resources.pods ?? []) {
      if (isProbe(pod)) continue;
      const simulated: SimulatedPod = isFinished(pod)
        ? { pod, ...NO_DEMANDS }
        : {
            pod,
            requests: requestsOf(pod),
            hostPorts: hostPortsOf(pod),
            affinities: affinitiesOf(pod),
            spreads: this.spreads.of(pod),
            csiVolumes: this.volumes.csiVolumesOf(pod),
          };
      const host = this.host(pod.spec?.nodeName ?? '');
      if (host) bind(simulated, host);
      this.pods.push(simulated);
      this.lowestPriority = Math.min(this.lowestPriority, priorityOf(simulated));
    }
  }

  host(name: string): SimulatedNode | undefined {
    return this.hosts.get(name);
  }

  cordon(host: SimulatedNode): void {
    host.cordoned = true;
    this.spreads.setCordoned(host.node, true);
  }

  uncordon(host: SimulatedNode): void {
    host.cordoned = false;
    this.spreads.setCordoned(host.node, false);
    this.returned.push(host);
  }

  /** One of the pod's volumes can be reached from a single node only. */
  isTiedByVolume(pod: Pod): boolean {
    return this.volumes.affinitiesOf(pod).some((terms) => this.index.meeting(terms).length === 1);
  }

  fitAmong(simulated: SimulatedPod, hosts: SimulatedNode[]): SimulatedNode | undefined {
    const rules = this.rules(simulated);
    return hosts.find((host) => !lackOfRoom(simulated, host) && !brokenRule(rules, host.node));
  }

  /** Nodes that were just upgraded come first: they are the emptiest, and a run steers pods to them. */
  fit(simulated: SimulatedPod): SimulatedNode | undefined {
    const recent = this.fitAmong(simulated, this.returned.slice(-RECENT_NODES).reverse());
    if (recent) return recent;
    const search = this.searchFor(simulated);
    const mayPreempt = priorityOf(simulated) > this.lowestPriority;
    return this.fitFreely(simulated, search) ?? (mayPreempt ? this.scan(simulated, search, true) : undefined);
  }

  /** What keeps the pod off the other nodes, judged from a sample of them. */
  refusal(simulated: SimulatedPod, from: SimulatedNode): string {
    const search = this.searchFor(simulated);
    const others = (nodes: Node[]): Node[] => nodes.slice(0, NODES_TO_EXPLAIN).filter((node) => node !== from.node);
    const reason = (node: Node): string | undefined => {
      const host = this.host(nameOf(node));
      return brokenRule(this.rules(simulated), node) ?? (host && lackOfRoom(simulated, host));
    };
    search.refusal ??= unique([...others(search.allowed), ...others(this.nodes)].map(reason).filter(isDefined)).join(
      '; ',
    );
    return search.refusal || 'there is no other node';
  }

  /** Why a node will refuse the pod until a person changes something. Room and conditions change by themselves. */
  lastingRefusal(simulated: SimulatedPod, { node, cordoned }: SimulatedNode): string | undefined {
    if (cordoned && !toleratesCordon(simulated.pod)) return `${nameOf(node)} stays cordoned`;
    const rule = lastingRule(this.rules(simulated), node);
    return rule && `${nameOf(node)} no longer fits it (${rule})`;
  }

  /** Whether any node could take the pod, if it had the room. */
  hasOpenNode(simulated: SimulatedPod): boolean {
    return [...this.hosts.values()].some((host) => !isWindows(host.node) && !this.lastingRefusal(simulated, host));
  }

  private fitFreely(simulated: SimulatedPod, search: Search): SimulatedNode | undefined {
    const { exhaustedAt } = search;
    const found =
      exhaustedAt === undefined
        ? this.scan(simulated, search)
        : this.fitAmong(simulated, this.returned.slice(exhaustedAt));
    const staysRefused = isNodeLocal(simulated.affinities) && simulated.spreads.obeys.length === 0;
    if (!found && staysRefused) search.exhaustedAt = this.returned.length;
    return found;
  }

  /** Continues from where the last search ended, which also spreads the pods. */
  private scan(simulated: SimulatedPod, search: Search, preempting = false): SimulatedNode | undefined {
    const { allowed } = search;
    for (let tried = 0; tried < allowed.length; tried++) {
      const node = allowed[search.cursor++ % allowed.length];
      const host = node && this.host(nameOf(node));
      if (host && !host.cordoned && !lackOfRoom(simulated, host, preempting)) return host;
    }
    return undefined;
  }

  private rules({ pod }: SimulatedPod): NodeRules {
    return rulesOf(pod, this.volumes.affinitiesOf(pod));
  }

  private searchFor(simulated: SimulatedPod): Search {
    const rules = this.rules(simulated);
    const { requests, hostPorts, affinities, spreads, csiVolumes } = simulated;
    const terms = [affinities.seeks, affinities.avoids, affinities.selectedBy, spreads.obeys];
    const key = JSON.stringify([rules, requests, hostPorts, terms.map((list) => list.map(({ id }) => id)), csiVolumes]);
    const search = this.searches.get(key) ?? { allowed: this.index.allowedBy(rules), cursor: 0 };
    this.searches.set(key, search);
    return search;
  }
}
