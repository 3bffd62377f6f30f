import { isFinished } from '../cluster/objects.ts';
import { matchesSelector } from '../cluster/selectors.ts';
import type { Resources } from '../model/objects/catalog.ts';
import type { LabelSelector } from '../model/objects/meta.ts';
import type { Node } from '../model/objects/node.ts';
import type { Pod, SpreadConstraint } from '../model/objects/pod.ts';
import { rulesOf, toleratesCordon, unmetSelector, untoleratedTaint } from './node-rules.ts';
import { SelectorIndex } from './selector-index.ts';

/** The nodes that a constraint spreads over. */
interface Eligible {
  nodes: Set<Node>;
  /** How many of them each domain has. */
  domains: Map<string, number>;
}

/** One DoNotSchedule constraint, shared by all pods that state it. */
interface Spread extends Pick<SpreadConstraint, 'topologyKey' | 'maxSkew' | 'minDomains'> {
  id: number;
  namespace?: string;
  selectsItself: boolean;
  eligible: Eligible;
  /** Nodes that drop out for as long as they are cordoned. Empty unless the constraint honours taints. */
  cordoned: ReadonlySet<Node>;
  /** The selected pods. */
  byDomain: Map<string, number>;
  byNode: Map<Node, number>;
}

export interface Spreads {
  obeys: Spread[];
  countedBy: Spread[];
}

export const NO_SPREADS: Spreads = { obeys: [], countedBy: [] };
const NO_NODES: ReadonlySet<Node> = new Set();

const isHard = ({ whenUnsatisfiable }: SpreadConstraint): boolean => whenUnsatisfiable !== 'ScheduleAnyway';

function adjust<Key>(counts: Map<Key, number>, key: Key, change: number): void {
  const total = (counts.get(key) ?? 0) + change;
  if (total > 0) counts.set(key, total);
  else counts.delete(key);
}

function selectorOf({ labelSelector, matchLabelKeys = [] }: SpreadConstraint, pod: Pod): LabelSelector | undefined {
  const own = Object.entries(pod.metadata.labels ?? {}).filter(([key]) => matchLabelKeys.includes(key));
  const matchLabels = { ...labelSelector?.matchLabels, ...Object.fromEntries(own) };
  // To this plugin, an empty selector counts no pod.
  const isEmpty = Object.keys(matchLabels).length === 0 && !labelSelector?.matchExpressions?.length;
  return !labelSelector || isEmpty ? undefined : { ...labelSelector, matchLabels };
}

/** The scheduler's PodTopologySpread filter, over every constraint that some pod states. */
export class SpreadIndex {
  private readonly nodes: Node[];
  private readonly cordoned: Set<Node>;
  private readonly spreads = new Map<string, Spread>();
  private readonly eligible = new Map<string, Eligible>();
  private readonly selectors = new SelectorIndex<Spread>();
  private readonly obeyed = new Map<Pod, Spread[]>();

  constructor({ nodes = [], pods = [] }: Resources) {
    this.nodes = nodes;
    this.cordoned = new Set(nodes.filter((node) => node.spec?.unschedulable));
    for (const pod of pods) {
      const hard = pod.spec?.topologySpreadConstraints?.filter(isHard);
      if (!hard?.length || isFinished(pod)) continue;
      const keys = hard.map(({ topologyKey }) => topologyKey);
      const spreads = hard.map((each) => this.spreadFor(each, keys, pod));
      this.obeyed.set(pod, spreads);
    }
  }

  of(pod: Pod): Spreads {
    if (this.spreads.size === 0) return NO_SPREADS;
    const { labels, namespace, deletionTimestamp } = pod.metadata;
    const selecting = deletionTimestamp ? [] : this.selectors.matching(labels);
    return { obeys: this.obeyed.get(pod) ?? [], countedBy: selecting.filter((each) => each.namespace === namespace) };
  }

  setCordoned(node: Node, cordoned: boolean): void {
    if (cordoned) this.cordoned.add(node);
    else this.cordoned.delete(node);
  }

  /** A node is eligible only with the `keys` of all of the pod's constraints. */
  private spreadFor(constraint: SpreadConstraint, keys: string[], pod: Pod): Spread {
    const { topologyKey, maxSkew, minDomains } = constraint;
    const { namespace, labels } = pod.metadata;
    const rules = rulesOf(pod, []);
    const bySelector = constraint.nodeAffinityPolicy !== 'Ignore';
    const byTaints = constraint.nodeTaintsPolicy === 'Honor';
    const selector = selectorOf(constraint, pod);
    const selectsItself = matchesSelector(selector, labels);
    const nodesKey = JSON.stringify([
      topologyKey,
      keys,
      bySelector && [rules.nodeSelector, rules.affinity],
      byTaints && rules.tolerations,
    ]);
    const key = nodesKey + JSON.stringify([namespace, selector, selectsItself, maxSkew, minDomains]);
    const known = this.spreads.get(key);
    if (known) return known;

    const isEligible = (node: Node): boolean =>
      keys.every((each) => node.metadata.labels?.[each] !== undefined) &&
      !(bySelector && unmetSelector(rules, node)) &&
      !(byTaints && untoleratedTaint(rules, node));
    const eligible = this.eligible.get(nodesKey) ?? eligibleAmong(this.nodes.filter(isEligible), topologyKey);
    this.eligible.set(nodesKey, eligible);

    const cordoned = byTaints && !toleratesCordon(pod) ? this.cordoned : NO_NODES;
    const stated = { id: this.spreads.size, namespace, topologyKey, maxSkew, minDomains, selectsItself };
    const spread = { ...stated, eligible, cordoned, byDomain: new Map(), byNode: new Map() };
    this.spreads.set(key, spread);
    this.selectors.add(selector, spread);
    return spread;
  }
}

const domainOf = (node: Node, topologyKey: string): string => node.metadata.labels?.[topologyKey] ?? '';

function eligibleAmong(nodes: Node[], topologyKey: string): Eligible {
  const domains = new Map<string, number>();
  for (const node of nodes) adjust(domains, domainOf(node, topologyKey), 1);
  return { nodes: new Set(nodes), domains };
}

/** Records that a pod has come to a node (1) or left it (-1). */
export function countSpread({ countedBy }: Spreads, node: Node, change: 1 | -1): void {
  for (const spread of countedBy) {
    if (!spread.eligible.nodes.has(node)) continue;
    adjust(spread.byDomain, domainOf(node, spread.topologyKey), change);
    adjust(spread.byNode, node, change);
  }
}

/** The selected pods by domain, and how many domains there are, without the nodes that a cordon takes out. */
function countsOf({ eligible, cordoned, byDomain, byNode, topologyKey }: Spread): [Map<string, number>, number] {
  if (cordoned.size === 0) return [byDomain, eligible.domains.size];
  const pods = new Map(byDomain);
  const out = new Map<string, number>();
  for (const node of cordoned) {
    if (!eligible.nodes.has(node)) continue;
    adjust(pods, domainOf(node, topologyKey), -(byNode.get(node) ?? 0));
    adjust(out, domainOf(node, topologyKey), 1);
  }
  const emptied = [...out].filter(([domain, nodes]) => nodes === eligible.domains.get(domain));
  return [pods, eligible.domains.size - emptied.length];
}

function allows(spread: Spread, node: Node): boolean {
  const domain = node.metadata.labels?.[spread.topologyKey];
  if (domain === undefined) return false;
  const [pods, domains] = countsOf(spread);
  const fewest = domains < (spread.minDomains ?? 1) || pods.size < domains ? 0 : Math.min(...pods.values());
  return (pods.get(domain) ?? 0) + Number(spread.selectsItself) - fewest <= spread.maxSkew;
}

export function brokenSpread({ obeys }: Spreads, node: Node): string | undefined {
  const broken = obeys.find((spread) => !allows(spread, node));
  return broken && `its topology spread over ${broken.topologyKey}`;
}
