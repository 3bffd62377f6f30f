import { conditionOf, controllerOf, isFinished } from '../objects.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Container, Pod } from '../../model/objects/pod.ts';
import type { Workload } from '../../model/objects/workloads.ts';
import { matchesSelector } from '../selectors.ts';
import { imageVersion } from '../versions.ts';

export type CniName = 'calico' | 'canal' | 'cilium' | 'flannel';

export interface Cni {
  name: CniName;
  /** The DaemonSet that runs on every node. */
  agent: Workload;
}

export const CNI_TITLES: Record<CniName, string> = {
  calico: 'Calico',
  canal: 'Canal',
  cilium: 'Cilium',
  flannel: 'Flannel',
};

export const CNI_CONFIG_MAPS = ['calico-config', 'canal-config', 'cilium-config', 'kube-flannel-cfg'];

/** Each agent's DaemonSet name or app label, and its main container. */
const AGENTS: { name: CniName; app: RegExp; container: string }[] = [
  { name: 'canal', app: /^canal(-node)?$/, container: 'calico-node' },
  { name: 'calico', app: /^calico-node$/, container: 'calico-node' },
  { name: 'cilium', app: /^cilium$/, container: 'cilium-agent' },
  {
    name: 'flannel',
    app: /^(flannel|kube-flannel(-ds(-(amd64|arm|arm64|ppc64le|s390x))?)?)$/,
    container: 'kube-flannel',
  },
];
/** The Deployments that the pod network depends on. */
export const CNI_CONTROLLERS = ['calico-kube-controllers', 'calico-typha', 'cilium-operator'];
const COMPANIONS = [...CNI_CONTROLLERS, 'calico-apiserver', 'tigera-operator'];

function isApp({ metadata }: Workload, app: RegExp): boolean {
  // Flannel's Windows DaemonSet carries the same label as the Linux one.
  if (metadata.name.includes('windows')) return false;
  return [metadata.name, metadata.labels?.['k8s-app'], metadata.labels?.app].some((text) => app.test(text ?? ''));
}

/** The CNI whose agent runs on the most nodes: a migration, or Flannel's per-architecture manifest, leaves idle ones. */
export function findCni(daemonSets: readonly Workload[]): Cni | undefined {
  const size = ({ agent }: Cni): number => agent.status?.desiredNumberScheduled ?? 0;
  return AGENTS.flatMap(({ name, app }) =>
    daemonSets.filter((each) => isApp(each, app)).map((agent) => ({ name, agent })),
  ).sort((left, right) => size(right) - size(left))[0];
}

export function isCniWorkload(workload: Workload): boolean {
  return COMPANIONS.includes(workload.metadata.name) || AGENTS.some(({ app }) => isApp(workload, app));
}

export const runsCalico = (cni: Cni | undefined): cni is Cni => cni?.name === 'calico' || cni?.name === 'canal';

export function agentContainer({ name, agent }: Cni): Container | undefined {
  const containers = agent.spec?.template?.spec?.containers ?? [];
  const wanted = AGENTS.find((each) => each.name === name)?.container;
  return containers.find((each) => each.name === wanted) ?? containers[0];
}

/** The version that the agent's next pod will run. */
export const agentVersion = (cni: Cni): string | undefined => imageVersion(agentContainer(cni)?.image);

/** NodeLocal DNSCache: `node-local-dns` upstream and in charts, `nodelocaldns` in Kubespray. */
export function isDnsCache({ metadata, spec }: Workload): boolean {
  const images = (spec?.template?.spec?.containers ?? []).map(({ image }) => image);
  return /node-?local-?dns|dns-node-cache/.test([metadata.name, ...images].join(' '));
}

export const agentPods = ({ agent }: Cni, pods: readonly Pod[]): Pod[] => daemonSetPods(agent, pods);

/** Those of its pods that have not finished. */
export function daemonSetPods(agent: Workload, pods: readonly Pod[]): Pod[] {
  return pods.filter((pod) => {
    if (pod.metadata.namespace !== agent.metadata.namespace || isFinished(pod)) return false;
    const owner = controllerOf(pod);
    if (owner) return owner.kind === 'DaemonSet' && owner.name === agent.metadata.name;
    return matchesSelector(agent.spec?.selector, pod.metadata.labels);
  });
}

/** The kubelet is up, but says that the runtime has no CNI to give pods a network. */
export function isNetworkUninitialised(node: Node): boolean {
  const ready = conditionOf(node, 'Ready');
  return ready?.status === 'False' && /NetworkPluginNotReady|cni (plugin|config)/i.test(ready.message ?? '');
}
