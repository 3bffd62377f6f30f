import type { Node } from '../model/objects/node.ts';
import type { Pod } from '../model/objects/pod.ts';
import { brokenAffinity, countPresence, type Affinities } from './affinity.ts';
import { toleratesCordon } from './node-rules.ts';
import { addAmounts, parseAmounts, type Amounts } from './requests.ts';
import { brokenSpread, countSpread, type Spreads } from './spread.ts';
import type { CsiVolume } from './volumes.ts';

/** A pod and its demands. The same object represents its replacement, on another node. */
export interface SimulatedPod {
  pod: Pod;
  requests: Amounts;
  hostPorts: string[];
  affinities: Affinities;
  spreads: Spreads;
  csiVolumes: CsiVolume[];
  host?: SimulatedNode;
}

/** A node and what it holds. */
export interface SimulatedNode {
  node: Node;
  cordoned: boolean;
  /** Undefined where the node does not say what it has, and so is assumed to have enough. */
  allocatable?: Amounts;
  used: Amounts;
  hostPorts: Set<string>;
  /** The most volumes that each CSI driver can attach here. */
  volumeLimits: ReadonlyMap<string, number>;
  pods: Set<SimulatedPod>;
}

export function simulateNode(node: Node, volumeLimits: ReadonlyMap<string, number> = new Map()): SimulatedNode {
  const allocatable = node.status?.allocatable && parseAmounts(node.status.allocatable);
  const cordoned = node.spec?.unschedulable ?? false;
  return { node, cordoned, allocatable, used: {}, hostPorts: new Set(), volumeLimits, pods: new Set() };
}

export function bind(simulated: SimulatedPod, host: SimulatedNode): void {
  simulated.host = host;
  host.pods.add(simulated);
  addAmounts(host.used, simulated.requests);
  for (const port of simulated.hostPorts) host.hostPorts.add(port);
  countPresence(simulated.affinities, host.node, 1);
  countSpread(simulated.spreads, host.node, 1);
}

export function unbind(simulated: SimulatedPod): void {
  const { host } = simulated;
  if (!host) return;
  simulated.host = undefined;
  host.pods.delete(simulated);
  addAmounts(host.used, simulated.requests, -1);
  for (const port of simulated.hostPorts) host.hostPorts.delete(port);
  countPresence(simulated.affinities, host.node, -1);
  countSpread(simulated.spreads, host.node, -1);
}

export const priorityOf = ({ pod }: SimulatedPod): number => pod.spec?.priority ?? 0;

function shortage({ requests }: SimulatedPod, allocatable: Amounts, used: Amounts): string | undefined {
  for (const name in requests) {
    const wanted = requests[name] ?? 0;
    // A hand-written node may leave out the limit on pods; any other resource that it lacks, it has none of.
    const total = allocatable[name] ?? (name === 'pods' ? Infinity : 0);
    if (wanted > 0 && wanted > total - (used[name] ?? 0))
      return name === 'pods' ? 'too many pods' : `too little ${name}`;
  }
  return undefined;
}

function usedByPeers(simulated: SimulatedPod, host: SimulatedNode): Amounts {
  const peers = [...host.pods].filter((other) => priorityOf(other) >= priorityOf(simulated));
  return peers.reduce((total, peer) => addAmounts(total, peer.requests), {});
}

/** Pods that share a volume attach it once, and a pod that brings no new one is never refused. */
function tooManyVolumes({ csiVolumes }: SimulatedPod, host: SimulatedNode): string | undefined {
  for (const { driver } of csiVolumes) {
    const limit = host.volumeLimits.get(driver);
    if (limit === undefined) continue;
    const namesIn = (volumes: CsiVolume[]): string[] =>
      volumes.filter((each) => each.driver === driver).map(({ name }) => name);
    const attached = new Set(namesIn([...host.pods].flatMap((other) => other.csiVolumes)));
    const wanted = new Set([...attached, ...namesIn(csiVolumes)]);
    if (wanted.size > Math.max(limit, attached.size)) return `too many ${driver} volumes`;
  }
  return undefined;
}

/** Why the node cannot take the pod now. With `preempting`, pods of lower priority are removed. */
export function lackOfRoom(simulated: SimulatedPod, host: SimulatedNode, preempting = false): string | undefined {
  if (host.cordoned && !toleratesCordon(simulated.pod)) return 'cordoned';
  const used = preempting ? usedByPeers(simulated, host) : host.used;
  const short = host.allocatable && shortage(simulated, host.allocatable, used);
  if (short) return short;
  const port = simulated.hostPorts.find((each) => host.hostPorts.has(each));
  if (port) return `host port ${port} is taken`;
  return (
    brokenAffinity(simulated.affinities, host.node) ??
    brokenSpread(simulated.spreads, host.node) ??
    tooManyVolumes(simulated, host)
  );
}
