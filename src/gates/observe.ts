import { componentPods, isControlPlane, keyOf, nameOf } from '../cluster/objects.ts';
import { findCni } from '../cluster/cni/agent.ts';
import type { Objects } from '../kube/objects.ts';
import type { GateId } from '../model/gate.ts';
import { hasExternalEtcd } from '../cluster/kubeadm/etcd.ts';
import { clusterConfiguration } from '../cluster/kubeadm/config.ts';
import type { Node } from '../model/objects/node.ts';
import { type GateContext, createReader } from './context.ts';
import { judgeCustomGates } from './custom.ts';
import { judgeCni } from './judge/cni.ts';
import { judgeControlPlane } from './judge/control-plane.ts';
import { judgeDnsRollouts, whyNoDns, withoutOutOfService } from './judge/dns.ts';
import type { Moment } from './judge/history.ts';
import { describeSilent, judgeTraffic, type Traffic } from './judge/traffic.ts';
import type { ClusterState } from './state.ts';
import { nodeOf } from '../cluster/pod-state.ts';
import type { ProbeStatus } from './probes/pods.ts';
import { sendTraffic } from './probes/send.ts';
import { isTrafficGate, type TrafficGate } from './probes/targets.ts';
import { judgeAlerts, judgeQueries } from './prometheus.ts';
import { readNetwork, readPlane } from './read.ts';
import { scopeOf, type Scope, assertStillThere } from './scope.ts';
import { combine, verdict, type Verdict } from './verdict.ts';
import { judgeWorkloads } from './workloads/judge.ts';

export type ClusterGateId = Exclude<GateId, 'node' | 'longhorn' | 'kured'>;

interface ClusterQuestion {
  gates: readonly ClusterGateId[];
  focus: readonly string[];
  outOfService: readonly string[];
  signal?: AbortSignal;
  /** Nothing that was read before this time counts. */
  askedAt: number;
}

export interface ClusterObservation {
  verdicts: Map<GateId, Verdict>;
  state: ClusterState;
  scope: Scope;
  probes: ProbeStatus;
  /** Why no traffic could be sent from some nodes. */
  silences: string[];
}

/** What the gates of one observation share. */
interface Facts extends ClusterQuestion {
  context: GateContext;
  reader: Objects;
  state: ClusterState;
  scope: Scope;
  moment: Moment;
  probes: ProbeStatus;
  last: boolean;
  /** Sent once, for all the gates that ask. */
  traffic?: Promise<Traffic>;
}

interface Gate {
  /** From what has been read already. */
  judge?(facts: Facts): Verdict;
  /** Costs requests or traffic, so it waits until all before it has passed, or time is up. */
  prove?(facts: Facts): Promise<Verdict>;
}

/** A member whose pod has gone is still expected, so the nodes come from the start of the run as well. */
function etcdNodes({ snapshot }: GateContext, { nodes, plane }: ClusterState): Set<string> {
  const seen = componentPods([...(snapshot.resources.pods ?? []), ...plane.pods], 'etcd').map(nodeOf);
  const stacked =
    clusterConfiguration(snapshot) && !hasExternalEtcd(snapshot) ? nodes.filter(isControlPlane).map(nameOf) : [];
  return new Set([...seen, ...stacked]);
}

async function send({ context, gates, state, scope, probes, last, signal }: Facts): Promise<Traffic> {
  const dnsDomain = clusterConfiguration(context.snapshot)?.networking?.dnsDomain ?? 'cluster.local';
  // Until time is up, the Service may yet drop a dead node's pods. Only then are they asked, to explain what it loses.
  const downNodes = last ? [] : scope.outOfService.map(nameOf);
  const dns = { ...state.dns, pods: state.dns.pods.filter((pod) => !downNodes.includes(nodeOf(pod))) };
  const traffic = await sendTraffic(context, probes, { gates, state: { ...state, dns }, dnsDomain, signal });
  return withoutOutOfService(traffic, scope);
}

function byTraffic(gate: TrafficGate): Gate['prove'] {
  return async (facts) => judgeTraffic(gate, await (facts.traffic ??= send(facts)), facts.scope);
}

/** In the order in which they are proved: traffic costs the most. */
const GATE_TABLE: Record<ClusterGateId, Gate> = {
  'control-plane': {
    judge: ({ context, state, moment }) =>
      judgeControlPlane({
        ...{ plane: state.plane, etcdNodes: etcdNodes(context, state), history: context.history, moment },
        nodes: state.nodes.filter((node) => !context.absentPlanes?.includes(nameOf(node))),
        slowness: context.settings.slowness,
      }),
  },
  cni: {
    judge({ context, state, scope }) {
      const agent = findCni(context.snapshot.resources.daemonSets ?? [])?.agent;
      return judgeCni(state.cni, scope, agent && keyOf(agent));
    },
  },
  workloads: {
    prove: async ({ context, reader, state, scope }) =>
      judgeWorkloads(reader, await context.baseline.read(reader), state.nodes, scope),
  },
  custom: {
    prove: ({ context, state, probes, last, signal }) =>
      judgeCustomGates(context, { nodes: state.nodes, probes, last, signal }),
  },
  alerts: { prove: ({ context, scope, signal }) => judgeAlerts(context, scope.outOfService, signal) },
  queries: { prove: ({ context, signal }) => judgeQueries(context, signal) },
  dns: { judge: ({ state, scope }) => judgeDnsRollouts(state, scope), prove: byTraffic('dns') },
  'api-service': { prove: byTraffic('api-service') },
  'pod-network': { prove: byTraffic('pod-network') },
};

export function requireClusterGate(gate: string): ClusterGateId {
  if (Object.hasOwn(GATE_TABLE, gate)) return gate as ClusterGateId;
  throw new Error(`There is no cluster gate ${JSON.stringify(gate)}.`);
}

/** When any of this changes, a kept probe no longer shows that the node can start a new pod. */
function stampOf(node: Node, { plane, cni }: Omit<ClusterState, 'nodes'>, { restarts }: GateContext): string {
  const { kubeletVersion, bootID } = node.status?.nodeInfo ?? {};
  const apiServers = componentPods(plane.pods, 'kube-apiserver').map((pod) => pod.spec?.containers?.[0]?.image);
  const agents = cni?.agents.daemonSet.metadata.generation;
  return JSON.stringify([kubeletVersion, bootID, restarts.get(nameOf(node)), apiServers, agents]);
}

/**
 * Starts the probe that the next gate will want on a node that has restarted. If this fails, that gate starts it. So it
 * does where a hook may still change the node, since the probe shows that a pod can start there.
 */
export async function renewProbe(context: GateContext, node: Node): Promise<void> {
  if (!context.probes.has(nameOf(node)) || context.settings.hooks.afterNode?.length) return;
  const reader = createReader(context.kube);
  await Promise.all([readPlane(reader), readNetwork(reader)])
    .then(([plane, network]) => ({ node, stamp: stampOf(node, { plane, ...network }, context) }))
    .then((wanted) => context.probes.ensure(new Map([[nameOf(node), wanted]])))
    .catch(() => undefined);
}

async function gather(context: GateContext, question: ClusterQuestion, last: boolean): Promise<Facts> {
  const { kube, chosen, snapshot, settings, unproven } = context;
  const { gates, signal } = question;
  const outOfService = [...question.outOfService, ...(context.absentPlanes ?? [])];
  const reader = createReader(kube, signal, question.askedAt);
  const atStart = snapshot.resources.nodes ?? [];

  const asked = performance.now();
  const timedPlane = readPlane(reader).then((plane) => ({ plane, moment: { asked, answered: performance.now() } }));
  const [nodes, { plane, moment }, network] = await Promise.all([
    reader.list('nodes'),
    timedPlane,
    readNetwork(reader),
  ]);
  // A node in the middle of its upgrade is looked for by its own gate.
  assertStillThere(
    [...chosen].filter((node) => !outOfService.includes(node)),
    nodes,
    atStart,
  );

  const state = { nodes, plane, ...network };
  const scope = scopeOf(nodes, { chosen, outOfService, atStart, focus: [...unproven, ...question.focus] });
  const customSends = gates.includes('custom') && settings.gates?.some(({ kind }) => kind !== 'run');
  const wanted = scope.probed.map((node) => [nameOf(node), { node, stamp: stampOf(node, state, context) }] as const);
  const probes: ProbeStatus =
    customSends || gates.some(isTrafficGate)
      ? await context.probes.ensure(new Map(wanted))
      : { running: [], silent: new Map(), stuck: [], notes: [] };
  return { ...question, context, reader, state, scope, moment, probes, last };
}

/** Judges every gate once. An observation that leaves a proof out always has a problem, so it is never a pass. */
export async function observeCluster(
  context: GateContext,
  question: ClusterQuestion,
  last: boolean,
): Promise<ClusterObservation> {
  const facts = await gather(context, question, last);
  const { gates, focus, state, scope, probes } = facts;
  const unsent = verdict({ problems: last ? [] : describeSilent(probes.silent) });
  const judged = (gate: ClusterGateId): Verdict =>
    combine(GATE_TABLE[gate].judge?.(facts) ?? verdict(), isTrafficGate(gate) ? unsent : verdict());
  const verdicts = new Map<GateId, Verdict>(gates.map((gate) => [gate, judged(gate)]));
  const allPass = (): boolean => [...verdicts.values()].every(({ problems }) => problems.length === 0);

  for (const [gate, { prove }] of Object.entries(GATE_TABLE) as [ClusterGateId, Gate][]) {
    const before = verdicts.get(gate);
    if (!before || !prove || !(last || allPass())) continue;
    const proof = await prove(facts);
    // Nothing is ever drained while DNS is down, whatever the reason.
    const mayBeLost = gate === 'dns' && focus.length === 0 && before.problems.length === 0 && proof.problems.length > 0;
    const unjudged = mayBeLost && whyNoDns(state, scope, last);
    verdicts.set(gate, unjudged ? verdict({ unjudged, notes: scope.notes }) : { ...proof, ...combine(before, proof) });
  }
  const silent = (await facts.traffic)?.silent ?? probes.silent;
  return { verdicts, state, scope, probes, silences: [...new Set(silent.values())] };
}
