import { isIP } from 'node:net';
import { ApiError } from '../../kube/kube.ts';
import { componentPods, isMirror, nameOf } from '../../cluster/objects.ts';
import { isDefined, unique } from '../../base/collections.ts';
import { redactText } from '../../base/redact.ts';
import { type Objects, pathOf } from '../../kube/objects.ts';
import type { LivePod, Lease } from '../../model/objects/live.ts';
import { LEADERS } from '../judge/control-plane.ts';
import type { PlaneState, Readiness } from '../state.ts';
import { addressesOf, flagOf, nodeOf } from '../../cluster/pod-state.ts';

export const COMPONENTS = ['etcd', 'kube-apiserver', ...LEADERS] as const;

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
export async function askApiServer(reader: Objects, pod: LivePod): Promise<Readiness> {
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
  const labelSelector = `component in (${COMPONENTS.join()})`;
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
