import { isFinished, nameOf } from '../../cluster/objects.ts';
import { findCni, isDnsCache } from '../../cluster/cni/agent.ts';
import { isRolledOut } from '../../cluster/pod-state.ts';
import type { Objects } from '../../kube/objects.ts';
import { podsOf } from '../../kube/rollout.ts';
import type { LiveWorkload } from '../../model/objects/live.ts';
import type { Agents, CniState, NetworkState } from '../state.ts';

const CNI_CONTROLLERS = ['calico-kube-controllers', 'calico-typha', 'cilium-operator'];
const DNS = { namespace: 'kube-system', labelSelector: 'k8s-app=kube-dns' };

async function readAgents(reader: Objects, daemonSet: LiveWorkload): Promise<Agents> {
  return { daemonSet, pods: isRolledOut(daemonSet) ? [] : await podsOf(reader, daemonSet) };
}

async function readCni(reader: Objects, daemonSets: LiveWorkload[]): Promise<CniState | undefined> {
  const cni = findCni(daemonSets);
  if (!cni) return undefined;
  const [agents, deployments] = await Promise.all([
    readAgents(reader, cni.agent),
    reader.list('deployments', { namespace: cni.agent.metadata.namespace }),
  ]);
  const controllers = deployments
    .filter((each) => CNI_CONTROLLERS.includes(nameOf(each)))
    .map(async (deployment) => ({
      deployment,
      pods: deployment.status?.availableReplicas ? [] : await podsOf(reader, deployment),
    }));
  return { name: cni.name, agents, controllers: await Promise.all(controllers) };
}

async function readDns(reader: Objects): Promise<NetworkState['dns']> {
  const [deployments, pods, services] = await Promise.all([
    reader.list('deployments', DNS),
    reader.list('pods', DNS),
    reader.list('services', { namespace: 'kube-system' }),
  ]);
  const routed = services.filter(({ spec }) => spec?.clusterIP && spec.clusterIP !== 'None');
  const service = ['kube-dns', 'coredns'].map((name) => routed.find((each) => nameOf(each) === name)).find(Boolean);
  return { deployments, pods: pods.filter((pod) => !isFinished(pod)), service };
}

export async function readNetwork(reader: Objects): Promise<NetworkState> {
  const [daemonSets, dns, apiService] = await Promise.all([
    reader.list('daemonSets'),
    readDns(reader),
    reader.get({ resource: 'services', namespace: 'default', name: 'kubernetes' }),
  ]);
  const proxy = daemonSets.find(
    ({ metadata }) => metadata.namespace === 'kube-system' && metadata.name === 'kube-proxy',
  );
  // Where the CNI has replaced kube-proxy, its DaemonSet is often kept, with a selector that no node matches.
  const proxyInUse = proxy && proxy.status?.desiredNumberScheduled !== 0;
  const [cni, kubeProxy] = await Promise.all([
    readCni(reader, daemonSets),
    proxyInUse ? readAgents(reader, proxy) : undefined,
  ]);
  return { cni, kubeProxy, dnsCache: daemonSets.find(isDnsCache), dns, apiService };
}
