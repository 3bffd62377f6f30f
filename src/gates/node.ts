import { componentPods, isControlPlane, isMirror, nameOf, STATIC_PODS } from '../cluster/objects.ts';
import { pathOf } from '../kube/objects.ts';
import type { GateResult } from '../model/gate.ts';
import { type GateContext, type WaitOptions, createReader } from './context.ts';
import { diagnoseNode } from './diagnose/index.ts';
import { instanceOf, memberName, MEMBERS } from './judge/control-plane.ts';
import { isAgentPod, judgeNode, type KubeletView, type NodeState, staticPodProblem } from './judge/node.ts';
import { nodeOf } from '../cluster/pod-state.ts';
import { renewProbe } from './observe.ts';
import { readNode } from './read.ts';
import { settle, type Watched } from './settle.ts';
import { stillThere } from './scope.ts';
import { resultOf, skippedResult, verdict, type Verdict } from './verdict.ts';

export interface NodeOptions extends WaitOptions {
  version: string;
}

interface NodeObservation {
  state: NodeState;
  verdict: Verdict;
}

function watchNode(context: GateContext, name: string, { version, signal }: NodeOptions): Watched<NodeObservation> {
  const { kube, snapshot, history } = context;
  const reader = createReader(kube, signal);
  const podsAtStart = (snapshot.resources.pods ?? []).filter((pod) => nodeOf(pod) === name);
  const nodeAtStart = snapshot.resources.nodes?.find((node) => nameOf(node) === name);
  const member = `system pods on ${name}`;
  let first: NodeState | undefined;
  let firstProbes: KubeletView['passedProbes'];
  // Whatever the pods' own times say, only what is seen from here on counts.
  for (const each of [member, memberName('kube-apiserver', name)]) history.noteFault(each, performance.now());

  const observe = async (): Promise<NodeObservation> => {
    const node = stillThere(name, await reader.get({ resource: 'nodes', name }), nodeAtStart);
    const isPlane = isControlPlane(node);
    const state = await readNode(reader, node, isPlane);
    first ??= state;
    firstProbes ??= state.kubelet?.passedProbes;

    // A pod that the restart has removed for the moment is still expected.
    const known = [...podsAtStart, ...first.pods, ...state.pods];
    const hasEtcd = componentPods(known, 'etcd').length > 0;
    const { agent } = state;
    const now = performance.now();
    const watched = state.pods.filter((pod) => isMirror(pod) || (agent && isAgentPod(pod, agent)));
    const instances = JSON.stringify(watched.map(instanceOf));
    const expected = {
      version,
      components: isPlane ? STATIC_PODS.filter((component) => component !== 'etcd' || hasEtcd) : [],
      hasAgent: agent !== undefined && known.some((pod) => isAgentPod(pod, agent)),
      firstHeartbeat: first.heartbeat?.spec?.renewTime,
      firstProbes,
      endedBoot: history.endedBootOf(name),
      quietSeconds: Math.min(
        history.secondsSeenHealthy(member, instances, now),
        history.secondsSinceFault(member, now),
      ),
    };
    // The next control-plane gate asks for some seconds of health, and those that this gate has seen count.
    for (const component of MEMBERS) {
      const [pod] = componentPods(state.pods.filter(isMirror), component);
      const isHealthy = pod && !staticPodProblem(component, state, expected);
      if (isHealthy) history.secondsSeenHealthy(memberName(component, name), instanceOf(pod), now);
      else history.noteFault(memberName(component, name), now);
    }
    return { state, verdict: judgeNode(state, expected) };
  };

  const wakeOn = [
    { path: pathOf({ resource: 'nodes' }), query: { fieldSelector: `metadata.name=${name}` } },
    { path: pathOf({ resource: 'pods' }), query: { fieldSelector: `spec.nodeName=${name}` } },
  ];
  return {
    observe,
    problemsOf: (each) => each.verdict.problems,
    leftIn: (each) => ({ node: each.verdict.problems.length }),
    wakeOn,
  };
}

export async function nodeGate(context: GateContext, name: string, options: NodeOptions): Promise<GateResult> {
  context.restarts.set(name, (context.restarts.get(name) ?? 0) + 1);
  context.unproven.add(name);
  if (context.settings.skipGates.includes('node')) return skippedResult('node');

  const outcome = await settle(context, watchNode(context, name, options), options);
  if ('couldNotRun' in outcome) {
    return resultOf('node', verdict({ problems: [`${name}: could not run: ${outcome.couldNotRun}`] }));
  }
  const result = resultOf('node', outcome.observation.verdict);
  const { state } = outcome.observation;
  if (isControlPlane(state.node)) context.history.noteRestart(performance.now());
  if (result.status === 'failed') return { ...result, diagnosis: await diagnoseNode(context, state, options.signal) };
  // A hook may have rebooted the drained node.
  context.history.acceptBoots([state.node]);
  await renewProbe(context, state.node);
  return result;
}
