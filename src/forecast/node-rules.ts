import { conditionOf, isCordonedByUs, isWindows, nameOf } from '../cluster/objects.ts';
import { isDefined, unique } from '../base/collections.ts';
import { UPGRADING_MARK } from '../model/marks.ts';
import type { NodeSelectorTerm } from '../model/objects/meta.ts';
import type { Node, Taint } from '../model/objects/node.ts';
import type { Pod, Toleration } from '../model/objects/pod.ts';
import { matchesSelector, meetsRequirement } from '../cluster/selectors.ts';

/** The demands of a pod that a node meets or not, whatever else runs there. */
export interface NodeRules {
  tolerations: Toleration[];
  nodeSelector?: Record<string, string>;
  affinity?: NodeSelectorTerm[];
  volumes: NodeSelectorTerm[][];
}

const CORDON_TAINT: Taint = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };
const DOWN_TAINTS = ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'];

/** A run has taken the node out of service, and will bring it back. */
export function isMidUpgrade(node: Node): boolean {
  return isCordonedByUs(node) || node.metadata.annotations?.[UPGRADING_MARK] !== undefined;
}

function tolerates(tolerations: Toleration[], taint: Taint): boolean {
  return tolerations.some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
}

export const toleratesCordon = (pod: Pod): boolean => tolerates(pod.spec?.tolerations ?? [], CORDON_TAINT);

/** Terms are alternatives, and an empty one matches nothing. */
function meetsTerms(terms: NodeSelectorTerm[], node: Node): boolean {
  return terms.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      matchExpressions.every((each) => meetsRequirement(each, node.metadata.labels)) &&
      matchFields.every((each) => meetsRequirement(each, { 'metadata.name': nameOf(node) })),
  );
}

export function rulesOf({ spec = {} }: Pod, volumes: NodeSelectorTerm[][]): NodeRules {
  const affinity = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return { tolerations: spec.tolerations ?? [], nodeSelector: spec.nodeSelector, affinity, volumes };
}

export function unmetSelector({ nodeSelector, affinity }: NodeRules, node: Node): string | undefined {
  if (!matchesSelector({ matchLabels: nodeSelector }, node.metadata.labels)) return 'its nodeSelector';
  return affinity && !meetsTerms(affinity, node) ? 'its node affinity' : undefined;
}

/** Leaves out the taints that end with a cordon, or with the node's own upgrade. */
export function untoleratedTaint({ tolerations }: NodeRules, node: Node): Taint | undefined {
  const passes = (key: string): boolean =>
    key === CORDON_TAINT.key || (DOWN_TAINTS.includes(key) && isMidUpgrade(node));
  return node.spec?.taints?.find(
    (each) => each.effect !== 'PreferNoSchedule' && !passes(each.key) && !tolerates(tolerations, each),
  );
}

/** Why the node cannot take such a pod. Cordons come and go, and are the scheduler's to judge. */
export function brokenRule(rules: NodeRules, node: Node): string | undefined {
  if (isWindows(node)) return 'Windows';
  if (!rules.volumes.every((terms) => meetsTerms(terms, node))) return 'its volume cannot be used there';
  const unmet = unmetSelector(rules, node);
  if (unmet) return unmet;
  if (!isMidUpgrade(node) && (conditionOf(node, 'Ready')?.status ?? 'True') !== 'True') return 'not Ready';
  const taint = untoleratedTaint(rules, node);
  return taint && `the taint ${taint.key}`;
}

/** As `brokenRule`, without the taints that Kubernetes sets and removes by a node's conditions. */
export function lastingRule(rules: NodeRules, node: Node): string | undefined {
  const taints = node.spec?.taints?.filter(({ key }) => !key.startsWith('node.kubernetes.io/'));
  return brokenRule(rules, { ...node, spec: { ...node.spec, taints }, status: { ...node.status, conditions: [] } });
}

/** Finds nodes by label, so that a pod tied to one node of thousands costs one look-up. */
export class NodeIndex {
  private readonly byLabel = new Map<string, Node[]>();
  private readonly byRules = new Map<string, Node[]>();
  private readonly nodes: Node[];

  constructor(nodes: Node[]) {
    this.nodes = nodes;
    for (const node of nodes) {
      for (const [key, value] of Object.entries(node.metadata.labels ?? {})) {
        const labelled = this.byLabel.get(`${key}=${value}`) ?? [];
        labelled.push(node);
        this.byLabel.set(`${key}=${value}`, labelled);
      }
    }
  }

  meeting(terms: NodeSelectorTerm[]): Node[] {
    return this.shortlist(terms).filter((node) => meetsTerms(terms, node));
  }

  /** The nodes that break none of the rules. Pods of one template share the answer. */
  allowedBy(rules: NodeRules): Node[] {
    const key = JSON.stringify(rules);
    const allowed = this.byRules.get(key) ?? this.shortestList(rules).filter((node) => !brokenRule(rules, node));
    this.byRules.set(key, allowed);
    return allowed;
  }

  private shortestList({ nodeSelector = {}, affinity, volumes }: NodeRules): Node[] {
    const lists = [
      ...Object.entries(nodeSelector).map(([key, value]) => this.labelled(key, [value])),
      ...[affinity, ...volumes].filter(isDefined).map((terms) => this.shortlist(terms)),
    ];
    return lists.reduce((shortest, list) => (list.length < shortest.length ? list : shortest), this.nodes);
  }

  private shortlist(terms: NodeSelectorTerm[]): Node[] {
    const anchors = terms.map((term) => term.matchExpressions?.find(({ operator }) => operator === 'In'));
    if (!anchors.every(isDefined)) return this.nodes;
    return unique(anchors.flatMap(({ key, values = [] }) => this.labelled(key, values)));
  }

  private labelled(key: string, values: string[]): Node[] {
    const lists = values.map((value) => this.byLabel.get(`${key}=${value}`) ?? []);
    return lists.length === 1 ? (lists[0] ?? []) : lists.flat();
  }
}
