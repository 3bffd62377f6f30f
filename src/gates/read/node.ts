import { ApiError, hasStatus } from '../../kube/kube.ts';
import { componentPods, nameOf } from '../../cluster/objects.ts';
import { findCni } from '../../cluster/cni/agent.ts';
import { type Objects, pathOf } from '../../kube/objects.ts';
import type { LivePod } from '../../model/objects/live.ts';
import type { Node } from '../../model/objects/node.ts';
import { redactText } from '../../base/redact.ts';
import type { KubeletView, NodeState } from '../judge/node.ts';
import { askApiServer } from './plane.ts';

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
