import type { Node } from '../objects/node.ts';
import type { Pod } from '../objects/pod.ts';
import { brokenAffinity, countPresence, type Affinities } from './affinity.ts';
import { toleratesCordon } from './node-rules.ts';
import { addAmounts, parseAmounts, type Amounts } from './requests.ts';

/** A pod as the forecast moves it about. Its replacement is the same Tenant on another Berth. */
export interface Tenant {
  pod: Pod;
  requests: Amounts;
  hostPorts: string[];
  affinities: Affinities;
  berth?: Berth;
}

/** A node and what it holds. */
export interface Berth {
  node: Node;
  cordoned: boolean;
  /** Undefined where the node does not say what it has, and so is taken to have enough. */
  allocatable?: Amounts;
  used: Amounts;
  hostPorts: Set<string>;
  tenants: Set<Tenant>;
}

export function berthOf(node: Node): Berth {
  const allocatable = node.status?.allocatable && parseAmounts(node.status.allocatable);
  const cordoned = node.spec?.unschedulable ?? false;
  return { node, cordoned, allocatable, used: {}, hostPorts: new Set(), tenants: new Set() };
}

export function moveIn(tenant: Tenant, berth: Berth): void {
  tenant.berth = berth;
  berth.tenants.add(tenant);
  addAmounts(berth.used, tenant.requests);
  for (const port of tenant.hostPorts) berth.hostPorts.add(port);
  countPresence(tenant.affinities, berth.node, 1);
}

export function moveOut(tenant: Tenant): void {
  const { berth } = tenant;
  if (!berth) return;
  tenant.berth = undefined;
  berth.tenants.delete(tenant);
  addAmounts(berth.used, tenant.requests, -1);
  for (const port of tenant.hostPorts) berth.hostPorts.delete(port);
  countPresence(tenant.affinities, berth.node, -1);
}

export const priorityOf = ({ pod }: Tenant): number => pod.spec?.priority ?? 0;

function shortage({ requests }: Tenant, allocatable: Amounts, used: Amounts): string | undefined {
  for (const name in requests) {
    const wanted = requests[name] ?? 0;
    // A hand-written node may leave out the limit on pods; any other resource that it lacks, it has none of.
    const total = allocatable[name] ?? (name === 'pods' ? Infinity : 0);
    if (wanted > 0 && wanted > total - (used[name] ?? 0))
      return name === 'pods' ? 'too many pods' : `too little ${name}`;
  }
  return undefined;
}

function usedByPeers(tenant: Tenant, berth: Berth): Amounts {
  const peers = [...berth.tenants].filter((other) => priorityOf(other) >= priorityOf(tenant));
  return peers.reduce((total, peer) => addAmounts(total, peer.requests), {});
}

/** Why the node cannot take the pod as things stand. With `preempting`, pods of lower priority make way. */
export function lackOfRoom(tenant: Tenant, berth: Berth, preempting = false): string | undefined {
  if (berth.cordoned && !toleratesCordon(tenant.pod)) return 'cordoned';
  const used = preempting ? usedByPeers(tenant, berth) : berth.used;
  const short = berth.allocatable && shortage(tenant, berth.allocatable, used);
  if (short) return short;
  const port = tenant.hostPorts.find((each) => berth.hostPorts.has(each));
  return port ? `host port ${port} is taken` : brokenAffinity(tenant.affinities, berth.node);
}
