import { isReady, keyOf, nameOf, zoneOf } from '../cluster/objects.ts';
import type { Resources } from '../model/objects/catalog.ts';
import type { Node } from '../model/objects/node.ts';
import { isHealthy } from './budgets.ts';
import { describeFate } from './fate.ts';
import type { DrainChoices } from './filters.ts';
import { Simulation } from './forecast.ts';
import { isExtraPod, isLive } from './owners.ts';

export type Admission = { ok: true } | { ok: false; reason: string };

/** Calico's own annotation, or the label that its guide has BGPPeers select. */
function isRouteReflector({ metadata }: Node): boolean {
  return (
    Boolean(metadata.annotations?.['projectcalico.org/RouteReflectorClusterID']) ||
    metadata.labels?.['route-reflector'] === 'true'
  );
}

function crossesZones({ nodes = [] }: Resources, window: string[]): string | undefined {
  const zones = new Set(nodes.filter((node) => window.includes(nameOf(node))).map(zoneOf));
  return zones.size > 1 ? 'it is in another zone than the nodes being upgraded' : undefined;
}

function takesAllDns({ pods = [] }: Resources, window: string[], candidate: string): string | undefined {
  const dns = pods.filter((pod) => pod.metadata.labels?.['k8s-app'] === 'kube-dns' && isLive(pod));
  const oneIsLeft = dns.some((pod) => isHealthy(pod) && !window.includes(pod.spec?.nodeName ?? ''));
  return !oneIsLeft && dns.some((pod) => pod.spec?.nodeName === candidate)
    ? 'no Ready CoreDNS pod would be left'
    : undefined;
}

function takesAllReflectors({ nodes = [] }: Resources, window: string[], candidate: string): string | undefined {
  const reflectors = nodes.filter(isRouteReflector);
  const oneIsLeft = reflectors.some((node) => isReady(node) && !window.includes(nameOf(node)));
  return !oneIsLeft && reflectors.some((node) => nameOf(node) === candidate)
    ? 'no route reflector would be left'
    : undefined;
}

function stallsTogether(resources: Resources, window: string[], choices: DrainChoices): string | undefined {
  const simulation = new Simulation(resources, choices);
  simulation.finishStarting();
  const fates = simulation.drain(window).flatMap((forecast) => forecast.fates);
  const stuck = fates.find(({ outcome }) => outcome === 'never');
  if (stuck) return describeFate(stuck);
  const guarded = fates.find(({ release }) => release?.operator.oneNodeAtATime)?.release;
  if (guarded) return `${guarded.operator.name} lets one node go at a time`;
  if (fates.some(({ pod }) => isExtraPod(pod))) return 'it runs an extra pod that another drain depends on';
  const unschedulable = fates.find((fate) => fate.unschedulable);
  return unschedulable && `pod ${keyOf(unschedulable.pod)} would fit on no other node (${unschedulable.unschedulable})`;
}

/** Whether a worker may be taken out of service while others still are. */
export function mayJoin(
  resources: Resources,
  inFlight: readonly string[],
  candidate: string,
  choices: DrainChoices,
): Admission {
  if (inFlight.length === 0) return { ok: true };
  const window = [...inFlight, candidate];
  const reason =
    crossesZones(resources, window) ??
    takesAllDns(resources, window, candidate) ??
    takesAllReflectors(resources, window, candidate) ??
    stallsTogether(resources, window, choices);
  return reason ? { ok: false, reason } : { ok: true };
}
