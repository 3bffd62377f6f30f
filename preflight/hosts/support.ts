import { byName, componentVersion, isControlPlane, KUBE_COMPONENTS, nameOf } from '../../src/cluster/objects.ts';
import { groupBy, unique } from '../../src/base/collections.ts';
import type { HostFacts } from '../../src/model/host-facts.ts';
import { isBareMinor, upgradesAddon } from '../../src/cluster/kubeadm/images.ts';
import { howTurnedOff } from '../../src/cluster/kubeadm/addons.ts';
import type { Addon } from '../../src/cluster/kubeadm/config.ts';
import type { Node } from '../../src/model/objects/node.ts';
import { atLeast, minorOf } from '../../src/cluster/versions.ts';
import { count, listOf } from '../../src/base/words.ts';
import type { CheckContext, Draft } from '../check.ts';

export const EDIT_KUBEADM_CONFIG = '  kubectl -n kube-system edit configmap kubeadm-config';

/** A blocker that stops only the nodes where it was seen. */
export const STOPS = { severity: 'blocker', onlyStopsNodes: true } as const;

export type FactsWith<Key extends keyof HostFacts> = HostFacts & Required<Pick<HostFacts, Key>>;

/** The facts of those `nodes` that have `key`. A chosen node without it makes the check partial. */
export function hostsWith<Key extends keyof HostFacts>(
  { snapshot, chosen, missing }: CheckContext,
  nodes: Iterable<string>,
  key: Key,
  what: string,
): [string, FactsWith<Key>][] {
  const read: [string, FactsWith<Key>][] = [];
  const unread: string[] = [];
  for (const node of nodes) {
    const host = snapshot.hosts?.[node];
    if (host?.[key] !== undefined) read.push([node, host as FactsWith<Key>]);
    else if (chosen.has(node)) unread.push(node);
  }
  if (unread.length > 0) {
    const gap = snapshot.gaps.find(({ node, reason }) => node === unread[0] && reason.includes(what));
    missing(`nothing is known of ${what} on ${listOf(unread)}${gap ? ` (${gap.reason})` : ''}`);
  }
  return read;
}

/** The same for a check that has nothing else to judge. With no such host it is skipped, and has not passed. */
export function requireHosts<Key extends keyof HostFacts>(
  context: CheckContext,
  nodes: readonly string[],
  key: Key,
  what: string,
): [string, FactsWith<Key>][] {
  const hosts = hostsWith(context, nodes, key, what);
  if (nodes.length > 0 && hosts.length === 0) context.skip(`nothing is known of ${what} on any host`);
  return hosts;
}

/** Every node that was chosen or read. With the API down, only the hosts say which nodes there are. */
export const knownNodes = ({ snapshot, chosen }: CheckContext): string[] =>
  unique([...chosen, ...Object.keys(snapshot.hosts ?? {})]);

export function nodesByName({ snapshot }: CheckContext): Map<string, Node> {
  return byName(snapshot.resources.nodes);
}

export function controlPlanes({ snapshot }: CheckContext): string[] {
  const labelled = (snapshot.resources.nodes ?? []).filter(isControlPlane).map(nameOf);
  const hosts = Object.entries(snapshot.hosts ?? {}).filter(([, host]) => host.staticPodImages?.['kube-apiserver']);
  return unique([...labelled, ...hosts.map(([name]) => name)]);
}

/** The control planes whose manifests kubeadm has yet to write for this hop. */
export function planesToMove(context: CheckContext): string[] {
  const { to } = context;
  // One pass over the pods, of which there may be 150,000.
  const pods = context.snapshot.resources.pods?.filter(({ metadata }) => metadata.labels?.component !== undefined);
  const snapshot = { ...context.snapshot, resources: { pods } };
  const hasArrived = (version: string | undefined): boolean =>
    version !== undefined && (isBareMinor(to) ? minorOf(version) : version) === to;
  return controlPlanes(context).filter((node) =>
    KUBE_COMPONENTS.some((component) => !hasArrived(componentVersion(snapshot, node, component))),
  );
}

/** The nodes that this hop still has work on. */
export const nodesToMove = (context: CheckContext): string[] => unique([...planesToMove(context), ...context.toDrain]);

/** Whether the user told kubeadm to continue despite one of its own checks. */
export function kubeadmIgnores({ settings }: CheckContext, name: string): boolean {
  return (
    settings.kubeadm.ignorePreflightErrors?.some((each) => ['all', name.toLowerCase()].includes(each.toLowerCase())) ??
    false
  );
}

/** Whether kubeadm will write an add-on in this hop. From 1.32 the run skips one that the user has turned off or removed. */
export function replacesAddon({ snapshot, settings, to }: CheckContext, addon: Addon): boolean {
  return upgradesAddon(snapshot, addon, settings) && !(atLeast(to, '1.32') && howTurnedOff(snapshot, addon));
}

/** One thing seen on one node. */
export interface Sighting {
  node: string;
  text: string;
}

export const nodesOf = (sightings: readonly { node: string }[]): string[] => unique(sightings.map(({ node }) => node));

/** `worker`, or `40 nodes`. */
export const where = (nodes: readonly string[]): string =>
  nodes.length > 2 ? count(nodes.length, 'node') : listOf(nodes);

/** Keeps a list readable on a large cluster. */
export function fewRows(rows: string[], most = 8): string[] {
  return rows.length > most ? [...rows.slice(0, most - 1), `and ${rows.length - most + 1} more`] : rows;
}

/** The parts of a finding that say where it was seen. Nodes that show the same thing share a line of evidence. */
export function seenOn(sightings: readonly Sighting[]): Required<Pick<Draft, 'nodes' | 'objects' | 'evidence'>> {
  const nodes = nodesOf(sightings);
  const all = [...groupBy(sightings, ({ text }) => text)].map(
    ([text, alike]) => `${listOf(nodesOf(alike), 3)}\t${text}`,
  );
  return { nodes, objects: nodes.map((node) => `Node/${node}`), evidence: fewRows(all, 13) };
}

/** One finding for all the sightings of a cause, or none without any. `describe` gets the nodes, in words. */
export function finding(
  sightings: readonly Sighting[],
  describe: (on: string) => Omit<Draft, 'evidence' | 'nodes'>,
): Draft[] {
  if (sightings.length === 0) return [];
  const seen = seenOn(sightings);
  const draft = describe(where(seen.nodes));
  return [{ ...draft, ...seen, objects: [...(draft.objects ?? []), ...seen.objects] }];
}

/** Says so when the target is newer than a table. */
export function beyondTable({ to }: CheckContext, newest: string, what: string, fix: string): Draft[] {
  if (atLeast(newest, minorOf(to))) return [];
  const message = `Our table of ${what} ends at ${newest}`;
  return [{ severity: 'warning', message, evidence: [`target\t${to}`], fix }];
}

export function size(bytes: number): string {
  return bytes >= 1024 ** 3 ? `${(bytes / 1024 ** 3).toFixed(1)} GiB` : `${Math.round(bytes / 1024 ** 2)} MiB`;
}
