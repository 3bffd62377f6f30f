import { conditionOf, isMirror, isReady, kubeletVersion, nameOf } from '../../cluster/objects.ts';
import type { LivePod, LiveWorkload, Lease } from '../../model/objects/live.ts';
import type { Node } from '../../model/objects/node.ts';
import { compareVersions } from '../../cluster/versions.ts';
import type { Pod } from '../../model/objects/pod.ts';
import type { Readiness } from '../state.ts';
import { isServing, troubleOf } from '../../cluster/pod-state.ts';
import { combine, verdict, type Verdict } from '../verdict.ts';
import { nodeTrouble } from './cni.ts';

/** What the running kubelet says of itself, as opposed to what some kubelet once told the API. */
export interface KubeletView {
  /** By the node's clock, in milliseconds. */
  startedAt?: number;
  /** Read only on a control plane. */
  staticPods?: LivePod[];
  /** Why it did not answer. */
  silence?: string;
}

export interface NodeState {
  node: Node;
  heartbeat?: Lease;
  /** The node's pods, as the API has them. */
  pods: LivePod[];
  agent?: LiveWorkload;
  /** Undefined when the kubeconfig may not ask a kubelet. */
  kubelet?: KubeletView;
  /** The node's own API server, on a control plane. */
  readiness?: Readiness;
}

export interface NodeExpectation {
  version: string;
  /** The control-plane components that run here. */
  components: readonly string[];
  hasAgent: boolean;
  /** The node's heartbeat at the first observation, which came after the restart. */
  firstHeartbeat?: string;
  /** For how long the static pods have been seen Ready and unchanged. */
  quietSeconds: number;
}

/** Where the kubelet cannot be asked, only time tells whether the static pods are about to restart. */
export const QUIET_SECONDS = 30;

const HASH = 'kubernetes.io/config.hash';

function hasFreshHeartbeat({ node, heartbeat, kubelet }: NodeState, { firstHeartbeat }: NodeExpectation): boolean {
  const renewed = heartbeat?.spec?.renewTime;
  const posted = conditionOf(node, 'Ready')?.lastHeartbeatTime;
  const startedAt = kubelet?.startedAt ?? Infinity;
  return renewed !== firstHeartbeat || [renewed, posted].some((time) => Date.parse(time ?? '') > startedAt);
}

// A new kubelet may hash the same manifest differently, and then replaces the pod. Until it has, the API still shows
// the old pod as Ready. So the mirror pod must carry the hash that the running kubelet computed.
function staticPodProblem(component: string, { pods, kubelet }: NodeState): string | undefined {
  const isComponent = (pod: LivePod): boolean =>
    pod.metadata.namespace === 'kube-system' && pod.metadata.labels?.component === component;
  const mirror = pods.filter(isMirror).find(isComponent);
  if (!mirror) return `${component} has no pod`;
  if (kubelet) {
    const own = kubelet.staticPods?.find(isComponent);
    if (!own) return `the kubelet has not loaded the manifest of ${component}`;
    if (own.metadata.annotations?.[HASH] !== mirror.metadata.annotations?.[HASH]) return `${component} is restarting`;
    if (!isReady(own)) return `${component} is not Ready: ${troubleOf(own)}`;
  }
  return isServing(mirror) ? undefined : `${component} is not Ready: ${troubleOf(mirror)}`;
}

function judgeStaticPods(state: NodeState, { components, quietSeconds }: NodeExpectation): Verdict {
  if (components.length === 0 || state.kubelet?.silence) return verdict();
  const problems = components.flatMap((component) => staticPodProblem(component, state) ?? []);
  if (state.readiness?.state === 'unready') problems.push(`kube-apiserver fails /readyz: ${state.readiness.detail}`);
  const proven = ['its static pods are back'];
  if (state.kubelet) return verdict({ problems, proven });

  if (quietSeconds < QUIET_SECONDS) problems.push(`the static pods have been steady for less than ${QUIET_SECONDS}s`);
  const note = `The kubeconfig may not get nodes/proxy, so the static pods were watched for ${QUIET_SECONDS}s instead.`;
  return verdict({ problems, proven, notes: [note] });
}

export const isAgentPod = (pod: Pod, agent: LiveWorkload): boolean =>
  pod.metadata.namespace === agent.metadata.namespace &&
  (pod.metadata.ownerReferences ?? []).some(({ kind, name }) => kind === 'DaemonSet' && name === nameOf(agent));

function judgeAgent({ pods, agent }: NodeState, { hasAgent }: NodeExpectation): Verdict {
  if (!agent) return verdict({ notes: ['The CNI is not Calico, Cilium or Flannel, so its agent is not checked.'] });
  const name = nameOf(agent);
  const own = pods.filter((pod) => isAgentPod(pod, agent));
  if (own.some(isServing)) return verdict({ proven: [`${name} is Ready`] });
  if (own[0]) return verdict({ problems: [`${name} is not Ready: ${troubleOf(own[0])}`] });
  return verdict(hasAgent ? { problems: [`${name} has no pod`] } : { notes: [`${name} does not run on this node.`] });
}

function kubeletProblem(state: NodeState, expected: NodeExpectation): string | undefined {
  const running = kubeletVersion(state.node) ?? 'no version';
  if (compareVersions(running, expected.version) !== 0)
    return `the kubelet reports ${running}, not ${expected.version}`;
  if (state.kubelet?.silence) return `the kubelet does not answer: ${state.kubelet.silence}`;
  if (!hasFreshHeartbeat(state, expected)) return 'the kubelet has sent no heartbeat since its restart';
  return isReady(state.node) ? undefined : `the node is ${nodeTrouble(state.node)}`;
}

export function judgeNode(state: NodeState, expected: NodeExpectation): Verdict {
  const name = nameOf(state.node);
  const problem = kubeletProblem(state, expected);
  const whole = combine(
    verdict({ problems: problem ? [problem] : [], proven: [`${name} is Ready on ${expected.version}`] }),
    judgeStaticPods(state, expected),
    judgeAgent(state, expected),
  );
  return { ...whole, problems: whole.problems.map((each) => `${name}: ${each}`) };
}
