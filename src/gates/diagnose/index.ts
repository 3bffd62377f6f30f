import { conditionOf, isControlPlane, isMirror, nameOf } from '../../cluster/objects.ts';
import { unique } from '../../base/collections.ts';
import type { Objects } from '../../kube/objects.ts';
import { podsOf } from '../../kube/rollout.ts';
import type { Diagnosis, GateResult } from '../../model/gate.ts';
import type { LivePod, LiveWorkload } from '../../model/objects/live.ts';
import type { Node } from '../../model/objects/node.ts';
import { addressRanges } from '../../cluster/ranges/index.ts';
import type { ClusterObservation } from '../observe.ts';
import { type GateContext, createReader } from '../context.ts';
import { nodeTrouble } from '../judge/cni.ts';
import { isAgentPod, type NodeState } from '../judge/node.ts';
import { isServing, nodeOf } from '../../cluster/pod-state.ts';
import { isTrafficGate } from '../probes/targets.ts';
import { type Cause, diagnose, type Evidence, nodeFault, type Part } from './causes.ts';
import { readPolicies, quoteOf, quotesOf, warnings } from './evidence.ts';

/** Pods of one kind mostly fail alike, so two of them are enough. */
const MOST_QUOTED = 2;

const unready = (pods: LivePod[]): LivePod[] => pods.filter((pod) => !isServing(pod));

async function quotePods(reader: Objects, part: Part, pods: LivePod[]): Promise<Evidence['quotes']> {
  const quotePod = async (pod: LivePod): Promise<Evidence['quotes']> =>
    (await quotesOf(reader, pod)).map((quote) => ({
      ...quote,
      part: part === 'cni' && isServing(pod) ? 'ready-cni' : part,
    }));
  return (await Promise.all(pods.slice(0, MOST_QUOTED).map(quotePod))).flat();
}

function quoteNodes(nodes: Node[]): Evidence['quotes'] {
  const troubled = nodes.filter(nodeTrouble).slice(0, MOST_QUOTED);
  return troubled.map((node) => ({ ...quoteOf(`Node ${nameOf(node)}`, nodeTrouble(node) ?? ''), part: 'node' }));
}

const nodeEvidence = ({ history }: GateContext, nodes: Node[]): Pick<Evidence, 'rebooted' | 'down'> => ({
  rebooted: history.rebooted(nodes),
  down: nodes.filter((node) => conditionOf(node, 'Ready')?.status === 'Unknown').map(nameOf),
});

async function networkEvidence(
  context: GateContext,
  reader: Objects,
  observation: ClusterObservation,
): Promise<Evidence> {
  const { state, scope, verdicts, silences } = observation;
  const stuckProbes = observation.probes.stuck;
  const paths = [...verdicts.values()].flatMap((each) => each.paths);
  const failing = new Set([...paths.filter(({ ok }) => !ok).map(({ from }) => from), ...stuckProbes.map(nodeOf)]);
  const counted = (pods: LivePod[]): LivePod[] => pods.filter((pod) => !scope.leftOut.has(nodeOf(pod)));
  // A Ready pod is quoted too where traffic fails: it may be logging why.
  const suspects = (pods: LivePod[]): LivePod[] =>
    counted(unique([...unready(pods), ...pods.filter((pod) => failing.has(nodeOf(pod)))]));
  const quoteWorkload = async (part: Part, workload: LiveWorkload | undefined): Promise<Evidence['quotes']> =>
    workload ? quotePods(reader, part, suspects(await podsOf(reader, workload).catch(() => []))) : [];

  const quoted = await Promise.all([
    quoteWorkload('cni', state.cni?.agents.daemonSet),
    ...(state.cni?.controllers ?? []).map(({ deployment }) => quoteWorkload('cni', deployment)),
    quoteWorkload('kube-proxy', state.kubeProxy?.daemonSet),
    quoteWorkload('dns', state.dnsCache),
    quotePods(reader, 'dns', suspects(state.dns.pods)),
    quotePods(reader, 'probe', stuckProbes),
  ]);
  const alive = new Set(scope.judged.filter((node) => !nodeTrouble(node)).map(nameOf));
  return {
    quotes: [...quoteNodes(scope.judged), ...quoted.flat()],
    ...nodeEvidence(context, scope.judged),
    paths,
    silences,
    policies: await readPolicies(reader, state),
    ranges: addressRanges(context.snapshot),
    usesKubeProxy: state.kubeProxy !== undefined,
    proxyDown: unique(unready(state.kubeProxy?.pods ?? []).map(nodeOf)).filter((node) => alive.has(node)),
  };
}

async function diagnosePlane(reader: Objects, pods: LivePod[]): Promise<Diagnosis> {
  const quotes = await Promise.all(unready(pods).map((pod) => quotesOf(reader, pod)));
  return {
    summary: 'The control plane is not stable.',
    quotes: quotes.flat(),
    advice: 'On that node, read journalctl -u kubelet, and the logs of its static pods in /var/log/pods.',
  };
}

/** Only events are quoted: an application's log may hold anything. */
async function diagnoseWorkloads(reader: Objects, pods: LivePod[]): Promise<Diagnosis> {
  const quotes = await Promise.all(pods.slice(0, MOST_QUOTED).map((pod) => warnings(reader, pod).catch(() => [])));
  return {
    summary: 'Pods that were Ready before the run have not come back.',
    quotes: quotes.flat(),
    advice:
      'Fix them, and run the same command again. If they only start slowly, raise --gate-timeout. ' +
      'To continue without them, add --skip-gate workloads.',
  };
}

/** The network gates fail together for one reason, so its diagnosis is given once, with the first of them. */
export async function diagnoseCluster(
  context: GateContext,
  observation: ClusterObservation,
  results: GateResult[],
  signal?: AbortSignal,
): Promise<GateResult[]> {
  const reader = createReader(context.kube, signal);
  const failed = results.filter(({ status }) => status === 'failed');
  const firstOfNetwork = failed.find(({ gate }) => gate === 'cni' || isTrafficGate(gate));
  const { state, scope, verdicts } = observation;
  const faultOf = (nodes: Node[]): Cause | undefined => nodeFault(nodeEvidence(context, nodes));

  async function diagnosisOf(result: GateResult): Promise<Diagnosis | undefined> {
    if (result === firstOfNetwork) return diagnose(await networkEvidence(context, reader, observation));
    if (result.gate === 'control-plane')
      return { ...(await diagnosePlane(reader, state.plane.pods)), ...faultOf(state.nodes.filter(isControlPlane)) };
    if (result.gate === 'workloads')
      return {
        ...(await diagnoseWorkloads(reader, verdicts.get('workloads')?.unready ?? [])),
        ...faultOf(scope.judged),
      };
    const fault = result.gate === 'custom' ? faultOf(scope.judged) : undefined;
    return fault && { ...fault, quotes: [] };
  }

  async function explain(result: GateResult): Promise<GateResult> {
    const diagnosis = failed.includes(result) && (await diagnosisOf(result));
    return diagnosis ? { ...result, diagnosis } : result;
  }
  return Promise.all(results.map(explain));
}

export async function diagnoseNode(context: GateContext, state: NodeState, signal?: AbortSignal): Promise<Diagnosis> {
  const reader = createReader(context.kube, signal);
  const { node, pods, agent } = state;
  const quoted = await Promise.all([
    quotePods(reader, 'cni', unready(pods.filter((pod) => agent && isAgentPod(pod, agent)))),
    quotePods(reader, 'control-plane', unready(pods.filter(isMirror))),
  ]);
  const quotes = [...quoteNodes([node]), ...quoted.flat()];
  const ranges = addressRanges(context.snapshot);
  const diagnosis = diagnose({
    ...nodeEvidence(context, [node]),
    quotes,
    paths: [],
    ranges,
    usesKubeProxy: false,
    proxyDown: [],
  });
  return { advice: `On ${nameOf(node)}, read journalctl -u kubelet.`, ...diagnosis };
}
