import type { Resources } from '../model/objects/catalog.ts';
import type { Node } from '../model/objects/node.ts';
import type { Pod, PodAffinityTerm } from '../model/objects/pod.ts';
import { matchesSelector, type Labels } from '../cluster/selectors.ts';
import { SelectorIndex } from './selector-index.ts';

/** One required (anti-)affinity term, shared by all pods that state it. Counts are by topology domain. */
interface Term {
  id: number;
  topologyKey: string;
  covers(namespace: string): boolean;
  /** The pods that the term selects. */
  selected: Map<string, number>;
  /** The pods that the selected ones must avoid. */
  repelling: Map<string, number>;
}

export interface Affinities {
  seeks: Term[];
  avoids: Term[];
  selectedBy: Term[];
}

function statedBy(pod: Pod, kind: 'podAffinity' | 'podAntiAffinity'): PodAffinityTerm[] {
  return pod.spec?.affinity?.[kind]?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
}

/** Reads every pod's terms, and returns how each pod relates to them. */
export function indexAffinities({ pods = [], namespaces = [] }: Resources): (pod: Pod) => Affinities {
  const namespaceLabels = new Map(namespaces.map(({ metadata }) => [metadata.name, metadata.labels]));
  const labelsOf = (name: string): Labels => ({ 'kubernetes.io/metadata.name': name, ...namespaceLabels.get(name) });
  const terms = new Map<string, Term>();
  const index = new SelectorIndex<Term>();

  function termFor(stated: PodAffinityTerm, { metadata }: Pod): Term {
    const { topologyKey, labelSelector, namespaceSelector } = stated;
    const named = stated.namespaces?.length || namespaceSelector ? stated.namespaces : [metadata.namespace];
    const key = JSON.stringify([topologyKey, labelSelector, named, namespaceSelector]);
    const known = terms.get(key);
    if (known) return known;

    const covers = (name: string): boolean =>
      named?.includes(name) || (namespaceSelector !== undefined && matchesSelector(namespaceSelector, labelsOf(name)));
    const term = { id: terms.size, topologyKey, covers, selected: new Map(), repelling: new Map() };
    terms.set(key, term);
    index.add(labelSelector, term);
    return term;
  }

  const ownTerms = (pod: Pod): Omit<Affinities, 'selectedBy'> => ({
    seeks: statedBy(pod, 'podAffinity').map((each) => termFor(each, pod)),
    avoids: statedBy(pod, 'podAntiAffinity').map((each) => termFor(each, pod)),
  });
  const stated = new Map(pods.filter((pod) => pod.spec?.affinity).map((pod) => [pod, ownTerms(pod)]));
  return (pod) => {
    const { labels, namespace = '' } = pod.metadata;
    const selectedBy = terms.size ? index.matching(labels).filter((term) => term.covers(namespace)) : [];
    return { seeks: [], avoids: [], ...stated.get(pod), selectedBy };
  };
}

const domainOf = (term: Term, node: Node): string | undefined => node.metadata.labels?.[term.topologyKey];

function adjust(counts: Map<string, number>, domain: string | undefined, change: number): void {
  if (domain === undefined) return;
  const total = (counts.get(domain) ?? 0) + change;
  if (total > 0) counts.set(domain, total);
  else counts.delete(domain);
}

/** Records that a pod has come to a node (1) or left it (-1). */
export function countPresence({ avoids, selectedBy }: Affinities, node: Node, change: 1 | -1): void {
  for (const term of selectedBy) adjust(term.selected, domainOf(term, node), change);
  for (const term of avoids) adjust(term.repelling, domainOf(term, node), change);
}

export function brokenAffinity({ seeks, avoids, selectedBy }: Affinities, node: Node): string | undefined {
  const present = (term: Term, counts: Map<string, number>): boolean => {
    const domain = domainOf(term, node);
    return domain !== undefined && counts.has(domain);
  };
  if (avoids.some((term) => present(term, term.selected))) return 'its pod anti-affinity';
  if (selectedBy.some((term) => present(term, term.repelling))) return "another pod's anti-affinity";
  // The first of a group with affinity to its own labels may start in any domain.
  const isFirst = seeks.every((term) => term.selected.size === 0 && selectedBy.includes(term));
  const isMet = (term: Term): boolean => (isFirst ? domainOf(term, node) !== undefined : present(term, term.selected));
  return seeks.every(isMet) ? undefined : 'its pod affinity';
}

/** A node that refuses such a pod goes on refusing it until pods leave that same node. */
export function isNodeLocal({ seeks, avoids, selectedBy }: Affinities): boolean {
  return (
    seeks.length === 0 && [...avoids, ...selectedBy].every((term) => term.topologyKey === 'kubernetes.io/hostname')
  );
}
