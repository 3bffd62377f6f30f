import { conditionOf, isMirror, isReady, keyOf, kubeletVersion, nameOf } from '../../cluster/objects.ts';
import type { LivePod, LiveWorkload, Lease } from '../../model/objects/live.ts';
import type { Node } from '../../model/objects/node.ts';
import { compareVersions } from '../../cluster/versions.ts';
import type { Pod } from '../../model/objects/pod.ts';
import type { Readiness } from '../state.ts';
import { isServing, troubleOf } from '../../cluster/pod-state.ts';
import { combine, verdict, type Verdict } from '../verdict.ts';
import { nodeTrouble } from './cni.ts';
import { bootIdOf } from './history.ts';

/** What the running kubelet reports directly. The API may still show what an earlier kubelet reported. */
export interface KubeletView {
  /** By the node's clock, in milliseconds. */
  startedAt?: number;
  /** Read only on a control plane. */
  staticPods?: LivePod[];
  /** What the container runtime runs now. Undefined where the kubelet's debugging handlers are off. */
  running?: LivePod[];
  /** How many readiness probes this kubelet has seen succeed, by `pod UID/container`. */
  passedProbes?: ReadonlyMap<string, number>;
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
  /** The counts in the kubelet's first answer, which came after the restart too. */
  firstProbes?: KubeletView['passedProbes'];
  /** The ID of a boot that this run has ended. */
  endedBoot?: string;
  /** For how long the static pods and the CNI's agent have been seen Ready and unchanged. */
  quietSeconds: number;
}

/** Where the kubelet cannot be asked, only time shows whether a Ready pod is about to restart or fail. */
const QUIET_SECONDS = 30;

const HASH = 'kubernetes.io/config.hash';

function hasFreshHeartbeat({ node, heartbeat, kubelet }: NodeState, { firstHeartbeat }: NodeExpectation): boolean {
  const renewed = heartbeat?.spec?.renewTime;
  const posted = conditionOf(node, 'Ready')?.lastHeartbeatTime;
  const startedAt = kubelet?.startedAt ?? Infinity;
  return renewed !== firstHeartbeat || [renewed, posted].some((time) => Date.parse(time ?? '') > startedAt);
}

/** The API keeps a pod's last status over a restart, so Ready counts only with a probe that has passed since. */
function awaitsProbe({ metadata, spec }: LivePod, { kubelet }: NodeState, { firstProbes }: NodeExpectation): boolean {
  const hasPassed = (key: string): boolean =>
    ![undefined, 0, firstProbes?.get(key)].includes(kubelet?.passedProbes?.get(key));
  const probed = spec?.containers.filter(({ readinessProbe }) => readinessProbe) ?? [];
  return kubelet?.passedProbes !== undefined && !probed.every(({ name }) => hasPassed(`${metadata.uid}/${name}`));
}

const NOT_PROBED = 'has not passed a readiness probe since the restart';

const runningCopies = (pod: LivePod, running: readonly LivePod[] = []): LivePod[] =>
  running.filter((each) => keyOf(each) === keyOf(pod) && each.spec?.containers?.length);

/** After a reboot, the API shows the last boot's pods as Ready until the kubelet has reported on each. */
function judgeReadyPods({ pods, kubelet: { running } = {} }: NodeState): Verdict {
  const stale = pods.filter((pod) => running && isServing(pod) && runningCopies(pod, running).length === 0);
  return verdict({ problems: stale.map((pod) => `pod ${keyOf(pod)} is shown as Ready, but is not running`) });
}

// A new kubelet may hash the same manifest differently, and then replaces the pod. Until it has, the API still shows
// the old pod as Ready, and the old process answers the new pod's probes.
export function staticPodProblem(component: string, state: NodeState, expected: NodeExpectation): string | undefined {
  const { pods, kubelet, readiness } = state;
  const isComponent = (pod: LivePod): boolean =>
    pod.metadata.namespace === 'kube-system' && pod.metadata.labels?.component === component;
  const mirror = pods.filter(isMirror).find(isComponent);
  if (!mirror) return `${component} has no pod`;
  if (kubelet) {
    const own = kubelet.staticPods?.find(isComponent);
    if (!own) return `the kubelet has not loaded the manifest of ${component}`;
    const oldOneRuns = runningCopies(own, kubelet.running).some(({ metadata }) => metadata.uid !== own.metadata.uid);
    if (oldOneRuns || own.metadata.annotations?.[HASH] !== mirror.metadata.annotations?.[HASH])
      return `${component} is restarting`;
    if (!isReady(own)) return `${component} is not Ready: ${troubleOf(own)}`;
    if (awaitsProbe(own, state, expected)) return `${component} ${NOT_PROBED}`;
  }
  if (!isServing(mirror)) return `${component} is not Ready: ${troubleOf(mirror)}`;
  const failsReadyz = component === 'kube-apiserver' && readiness?.state === 'unready';
  return failsReadyz ? `${component} fails /readyz: ${readiness.detail}` : undefined;
}

function judgeStaticPods(state: NodeState, expected: NodeExpectation): Verdict {
  if (expected.components.length === 0 || state.kubelet?.silence) return verdict();
  const problems = expected.components.flatMap((component) => staticPodProblem(component, state, expected) ?? []);
  return verdict({ problems, proven: ['its static pods are back'] });
}

function judgeByTime({ kubelet }: NodeState, { components, hasAgent, quietSeconds }: NodeExpectation): Verdict {
  if (kubelet || (components.length === 0 && !hasAgent)) return verdict();
  return verdict({
    problems: quietSeconds < QUIET_SECONDS ? [`its system pods have been Ready for less than ${QUIET_SECONDS}s`] : [],
    notes: [`The kubeconfig may not get nodes/proxy, so the node's pods were watched for ${QUIET_SECONDS}s instead.`],
  });
}

export const isAgentPod = (pod: Pod, agent: LiveWorkload): boolean =>
  pod.metadata.namespace === agent.metadata.namespace &&
  (pod.metadata.ownerReferences ?? []).some(({ kind, name }) => kind === 'DaemonSet' && name === nameOf(agent));

function judgeAgent(state: NodeState, expected: NodeExpectation): Verdict {
  const { pods, agent } = state;
  if (!agent) return verdict({ notes: ['The CNI is not Calico, Cilium or Flannel, so its agent is not checked.'] });
  const name = nameOf(agent);
  const own = pods.filter((pod) => isAgentPod(pod, agent));
  const ready = own.find(isServing);
  if (ready && awaitsProbe(ready, state, expected)) return verdict({ problems: [`${name} ${NOT_PROBED}`] });
  if (ready) return verdict({ proven: [`${name} is Ready`] });
  if (own[0]) return verdict({ problems: [`${name} is not Ready: ${troubleOf(own[0])}`] });
  return verdict(
    expected.hasAgent ? { problems: [`${name} has no pod`] } : { notes: [`${name} does not run on this node.`] },
  );
}

function kubeletProblem(state: NodeState, expected: NodeExpectation): string | undefined {
  const running = kubeletVersion(state.node) ?? 'no version';
  if (compareVersions(running, expected.version) !== 0)
    return `the kubelet reports ${running}, not ${expected.version}`;
  if (state.kubelet?.silence) return `the kubelet does not answer: ${state.kubelet.silence}`;
  if (expected.endedBoot && expected.endedBoot === bootIdOf(state.node))
    return "the kubelet has not reported the node's status since its reboot";
  if (!hasFreshHeartbeat(state, expected)) return 'the kubelet has sent no heartbeat since its restart';
  // The kubelet reports this, and stays Ready, if it asked while the runtime was restarting.
  if (state.node.status?.nodeInfo?.containerRuntimeVersion?.endsWith('://Unknown'))
    return 'the kubelet has not reached its container runtime';
  return isReady(state.node) ? undefined : `the node is ${nodeTrouble(state.node)}`;
}

export function judgeNode(state: NodeState, expected: NodeExpectation): Verdict {
  const name = nameOf(state.node);
  const problem = kubeletProblem(state, expected);
  const whole = combine(
    verdict({ problems: problem ? [problem] : [], proven: [`${name} is Ready on ${expected.version}`] }),
    judgeStaticPods(state, expected),
    judgeAgent(state, expected),
    judgeReadyPods(state),
    judgeByTime(state, expected),
  );
  return { ...whole, problems: whole.problems.map((each) => `${name}: ${each}`) };
}
