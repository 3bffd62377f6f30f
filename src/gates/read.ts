import { isIP } from 'node:net';
import { isDefined, unique } from '../base/collections.ts';
import { redactText } from '../base/redact.ts';
import { CNI_CONTROLLERS, findCni, isDnsCache } from '../cluster/cni/agent.ts';
import { componentPods, isFinished, isMirror, nameOf, STATIC_PODS } from '../cluster/objects.ts';
import { addressesOf, flagOf, nodeOf, isRolledOut } from '../cluster/pod-state.ts';
import { ApiError, hasStatus } from '../kube/kube.ts';
import { type Objects, pathOf } from '../kube/objects.ts';
import { podsOf } from '../kube/rollout.ts';
import type { LivePod, Lease, LiveWorkload } from '../model/objects/live.ts';
import type { Node } from '../model/objects/node.ts';
import { LEADERS } from './judge/control-plane.ts';
import type { KubeletView, NodeState } from './judge/node.ts';
import type { PlaneState, Readiness, Agents, CniState, NetworkState } from './state.ts';

async function askReadyz(reader: Objects, path: string): Promise<Readiness> {
  try {
    await reader.text(path);
    return { state: 'ready' };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    if ([401, 403].includes(error.status))
      return { state: 'unknown', detail: `asking it was refused with ${error.status}` };
    const failing = [...error.message.matchAll(/\[-\](\S+) failed/g)].map(([, check]) => check);
    return { state: 'unready', detail: failing.join(', ') || redactText(error.message).slice(0, 200) };
  }
}

/** Asks one API server in particular, through the pod proxy, whichever one the load balancer gave us. */
async function askApiServer(reader: Objects, pod: LivePod): Promise<Readiness> {
  const bound = flagOf(pod, 'bind-address') ?? '';
  if (isIP(bound) && !['0.0.0.0', '::', addressesOf(pod)[0]].includes(bound)) {
    return { state: 'unknown', detail: `it listens on ${bound} only` };
  }
  const port = Number(flagOf(pod, 'secure-port')) || 6443;
  return askReadyz(
    reader,
    `${pathOf({ resource: 'pods', namespace: 'kube-system' })}/https:${nameOf(pod)}:${port}/proxy/readyz`,
  );
}

async function readLeases(reader: Objects, namespace: string, names: readonly string[]): Promise<Map<string, Lease>> {
  const leases = await Promise.all(names.map((name) => reader.get({ resource: 'leases', namespace, name })));
  return new Map(leases.filter(isDefined).map((lease) => [nameOf(lease), lease]));
}

export async function readPlane(reader: Objects): Promise<PlaneState> {
  const labelSelector = `component in (${STATIC_PODS.join()})`;
  const pods = (await reader.list('pods', { namespace: 'kube-system', labelSelector })).filter(isMirror);
  const ask = async (pod: LivePod): Promise<[string, Readiness]> => [nodeOf(pod), await askApiServer(reader, pod)];
  const [readiness, endpoint, heartbeats, leases] = await Promise.all([
    Promise.all(componentPods(pods, 'kube-apiserver').map(ask)),
    askReadyz(reader, '/readyz'),
    readLeases(reader, 'kube-node-lease', unique(pods.map(nodeOf))),
    readLeases(reader, 'kube-system', LEADERS),
  ]);
  return { pods, readiness: new Map(readiness), endpoint, heartbeats, leases };
}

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

async function readPods(reader: Objects, path: string): Promise<LivePod[]> {
  return (JSON.parse(await reader.text(path)) as { items: LivePod[] | null }).items ?? [];
}

const isStatic = (pod: LivePod): boolean => pod.metadata.annotations?.['kubernetes.io/config.source'] === 'file';

function passedProbesIn(metrics: string): KubeletView['passedProbes'] {
  const sample =
    /^prober_probe_total\{container="(.*?)".*pod_uid="(.*?)",probe_type="Readiness",result="successful"\} (\S+)/gm;
  return new Map(
    [...metrics.matchAll(sample)].map(([, container, uid, count]) => [`${uid}/${container}`, Number(count)]),
  );
}

async function askKubelet(reader: Objects, node: string, withStaticPods: boolean): Promise<KubeletView | undefined> {
  const proxy = `${pathOf({ resource: 'nodes', name: node })}/proxy`;
  try {
    const [metrics, probes, pods, running] = await Promise.all([
      reader.text(`${proxy}/metrics`),
      reader.text(`${proxy}/metrics/probes`),
      withStaticPods ? readPods(reader, `${proxy}/pods`) : undefined,
      readPods(reader, `${proxy}/runningpods/`).catch((error: unknown) => {
        if (hasStatus(error, 404, 405)) return undefined;
        throw error;
      }),
    ]);
    const seconds = /^process_start_time_seconds (\S+)$/m.exec(metrics)?.[1];
    const startedAt = seconds ? Number(seconds) * 1000 : undefined;
    return { startedAt, staticPods: pods?.filter(isStatic), running, passedProbes: passedProbesIn(probes) };
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
}

/** A kubelet that does not answer is a finding, not an error: the rest may say why. */
export async function readNode(reader: Objects, node: Node, isPlane: boolean): Promise<NodeState> {
  const name = nameOf(node);
  const [heartbeat, pods, daemonSets, view] = await Promise.all([
    reader.get({ resource: 'leases', namespace: 'kube-node-lease', name }),
    reader.list('pods', { fieldSelector: `spec.nodeName=${name}` }),
    reader.list('daemonSets'),
    askKubelet(reader, name, isPlane).catch((error: unknown): KubeletView => {
      if (!(error instanceof ApiError)) throw error;
      return { silence: redactText(error.message) };
    }),
  ]);
  const [apiServer] = componentPods(pods, 'kube-apiserver');
  const readiness = isPlane && apiServer ? await askApiServer(reader, apiServer) : undefined;
  return { node, heartbeat, pods, agent: findCni(daemonSets)?.agent, kubelet: view, readiness };
}
