import type { Hop } from '../../playbooks/hop.ts';
import { nameOf } from '../model/cluster.ts';
import { isDefined } from '../model/collections.ts';
import { forecastDrains } from '../model/drain/forecast.ts';
import { projectSnapshot } from '../model/project.ts';
import type { Settings } from '../model/settings.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { apiVersions, isBehind, kubeletsToMove, type Standing, standingsOf } from '../model/standing.ts';
import { oldest } from '../model/versions.ts';
import type { Route } from './target.ts';

/** The cluster after a hop, in which the nodes that were not chosen are as they were. */
function afterHop(before: Snapshot, chosen: ReadonlySet<string>, version: string): Snapshot {
  const after = projectSnapshot(before, version);
  const isChosen = (node: string | undefined): boolean => node === undefined || chosen.has(node);
  const merge = <Item>(
    now: Item[] | undefined,
    was: Item[] | undefined,
    nodeOf: (item: Item) => string | undefined,
  ): Item[] | undefined =>
    now && was && [...now.filter((item) => isChosen(nodeOf(item))), ...was.filter((item) => !isChosen(nodeOf(item)))];
  const hosts = merge(
    after.hosts && Object.entries(after.hosts),
    before.hosts && Object.entries(before.hosts),
    ([node]) => node,
  );
  return {
    ...after,
    hosts: hosts && Object.fromEntries(hosts),
    resources: {
      ...after.resources,
      nodes: merge(after.resources.nodes, before.resources.nodes, nameOf),
      pods: merge(after.resources.pods, before.resources.pods, (pod) => pod.spec?.nodeName),
    },
  };
}

/** The oldest version that any node still runs. */
export function oldestVersion(standings: readonly Standing[]): string | undefined {
  return oldest(standings.flatMap((each) => [each.kubelet, each.components]).filter(isDefined));
}

export interface PlannedHop extends Hop {
  /** The oldest API server's version. */
  api: string;
  /** Every node that is still to be drained for this version, chosen or not. */
  toDrain: string[];
}

/** Each hop, on the cluster as it will be by then. `first` is how the nodes stand when the first one begins. */
export function planHops(start: Snapshot, route: Route, first: readonly Standing[], settings: Settings): PlannedHop[] {
  const { chosen } = route;
  let snapshot = start;
  return route.hops.map((to, index) => {
    const previous = route.hops[index - 1];
    if (previous) snapshot = afterHop(snapshot, chosen, previous);
    const standings = previous ? standingsOf(snapshot) : first;
    const api = apiVersions(snapshot, standings)?.oldest ?? route.api.oldest;
    const toDrain = standings.filter((each) => isBehind(each.kubelet, to)).map(({ name }) => name);
    const drained = kubeletsToMove(standings, chosen, to).map(({ name }) => name);
    const forecasts = snapshot.resources.pods ? forecastDrains(snapshot.resources, drained, settings) : [];
    const moves = new Map(forecasts.map((forecast) => [forecast.node, forecast.moves]));
    const from = previous ?? oldestVersion(standings) ?? api;
    return { snapshot, standings, chosen, from, to, settings, moves, api, toDrain };
  });
}
