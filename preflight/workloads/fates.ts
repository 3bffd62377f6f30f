import { groupBy, unique } from '../../src/base/collections.ts';
import { count, listOf } from '../../src/base/words.ts';
import { ignoredBy, ignoreValue } from '../../src/cluster/ignore.ts';
import { keyOf } from '../../src/cluster/objects.ts';
import type { Obstacle } from '../../src/forecast/fate.ts';
import { forecastDrains, type PodFate } from '../../src/forecast/forecast.ts';
import { workloadRef } from '../../src/forecast/owners.ts';
import { forecastRisks, type PodRisk } from '../../src/forecast/risks.ts';
import type { Risk } from '../../src/model/finding.ts';
import { type CheckContext, type Draft, drainsOf } from '../check.ts';
import { fewRows, nodesOf } from '../hosts/support.ts';

export interface Placed extends PodFate {
  node: string;
}

export interface Stuck extends Placed {
  obstacle: Obstacle;
}

/**
 * The forecast's fates that `wanted` picks, each pod once: on the first chosen node where it is picked, or else on the
 * first of any.
 */
export function fatesWhere(context: CheckContext, wanted: (fate: PodFate) => unknown): Placed[] {
  const { snapshot, settings, chosen } = context;
  const found = new Map<PodFate['pod'], Placed>();
  for (const { node, fates } of forecastDrains(snapshot.resources, drainsOf(context), settings)) {
    for (const fate of fates.filter(wanted)) {
      const earlier = found.get(fate.pod);
      if (!earlier || (!chosen.has(earlier.node) && chosen.has(node))) found.set(fate.pod, { ...fate, node });
    }
  }
  return [...found.values()];
}

/** The pods that budgets would never allow to be evicted, in one group for each budget, or set of overlapping budgets. */
export function stuckByBudget(context: CheckContext): [Stuck, ...Stuck[]][] {
  const stuck = fatesWhere(context, (fate) => fate.obstacle) as Stuck[];
  const groups = groupBy(stuck, ({ obstacle }) => obstacle.tallies.map(({ budget }) => keyOf(budget)).join());
  return [...groups.values()] as [Stuck, ...Stuck[]][];
}

export const workloadsOf = (fates: Placed[]): string[] => unique(fates.map(({ pod }) => workloadRef(pod)));

export function stallRisks(stuck: Stuck[], why: string): Draft['risks'] {
  return [...groupBy(stuck, ({ pod }) => workloadRef(pod))].map(([object, pods]) => {
    return { object, risk: 'stalls-drain', nodes: nodesOf(pods), summary: `stalls the drain: ${why}` };
  });
}

export function rowsByNode(fates: Placed[]): string[] {
  const rows = [...groupBy(fates, ({ node }) => node)].map(([node, here]) => {
    const pods = here.map(({ pod }) => pod.metadata.name);
    return `node ${node}\t${listOf(pods, 3)}`;
  });
  return fewRows(rows);
}

export function rowsByWorkload(fates: Placed[], remark?: (fate: Placed) => string | undefined): string[] {
  const rows = [...groupBy(fates, ({ pod }) => workloadRef(pod))].map(([ref, pods]) => {
    const where = `${pods.length > 1 ? `${count(pods.length, 'pod')} ` : ''}on ${listOf(nodesOf(pods), 3)}`;
    return [ref, where, pods[0] && remark?.(pods[0])].filter(Boolean).join('\t');
  });
  return fewRows(rows);
}

export type Risks = [PodRisk, ...PodRisk[]];

export function risksOf(context: CheckContext, ...kinds: Risk[]): PodRisk[] {
  const { snapshot, settings } = context;
  const risks = forecastRisks(snapshot.resources, drainsOf(context), settings, Date.parse(snapshot.takenAt));
  return risks.filter(({ risk }) => kinds.includes(risk));
}

export const objectsOf = (risks: PodRisk[]): string[] => unique(risks.map(({ object }) => object));

/** The flag that accepts the first of the risks, for advice. */
export const ignoreFlag = ([{ check, object }]: Risks): string => `--ignore ${ignoreValue(check, object)}`;

/** One row for each object and risk, the longest first. A Job that fails is not also said to start again. */
function tabulate(risks: PodRisk[]): NonNullable<Draft['risks']> {
  const failing = new Set(objectsOf(risks.filter(({ risk }) => risk === 'job-fails')));
  const shown = risks
    .filter(({ risk, object }) => risk !== 'job-restarts' || !failing.has(object))
    .sort((one, other) => (other.seconds ?? 0) - (one.seconds ?? 0));
  return [...groupBy(shown, ({ risk, object }) => `${risk} ${object}`).values()].map((same) => {
    const { object, risk, summary, seconds } = same[0] as PodRisk;
    return { object, risk, nodes: nodesOf(same), summary, seconds };
  });
}

/**
 * One finding for the risks that block, and one for the others. Objects that the user ignores get a finding apart, so
 * that lowering it leaves the rest as they are.
 */
export function aboutRisks(
  { settings }: CheckContext,
  risks: PodRisk[],
  wording: (risks: Risks) => Pick<Draft, 'message' | 'impact' | 'fix'>,
): Draft[] {
  const groups = groupBy(risks, ({ blocks, check, object }) =>
    blocks ? Boolean(ignoredBy(settings, check, [object])) : undefined,
  );
  return [...groups].map(([ignored, group]) => ({
    severity: ignored === undefined ? 'warning' : 'blocker',
    ...wording(group as Risks),
    evidence: fewRows(
      tabulate(group).map(({ object, nodes, summary }) => `${object}\ton ${listOf(nodes, 3)}\t${summary}`),
    ),
    nodes: nodesOf(group),
    objects: objectsOf(group),
    risks: tabulate(group),
    onlyStopsNodes: true,
  }));
}
