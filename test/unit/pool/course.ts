import type { Snapshot } from '../../../src/model/snapshot.ts';
import { readExample } from '../../../src/read/examples.ts';
import { pod, type PodOptions } from '../../support/index.ts';

export const [OLD, NEW] = ['192.168.0.0/16', '10.244.0.0/16'];
export const TUNNEL = 'projectcalico.org/IPv4IPIPTunnelAddr';

const example = await readExample('cidr-overlap');

/** The bundled example, with a tunnel address on each node. */
export function course(): Snapshot {
  const snapshot = structuredClone(example);
  const [cp, worker] = snapshot.resources.nodes!;
  cp.metadata.annotations[TUNNEL] = '192.168.242.64';
  worker.metadata.annotations[TUNNEL] = '192.168.171.64';
  for (const { metadata } of snapshot.resources.pods!) metadata.uid = metadata.name;
  return snapshot;
}

export const named = (items, name: string) => items.find(({ metadata }) => metadata.name.startsWith(name));

/** A pod on the worker with an address in the old pool. */
export const oldPod = (key: string, options: PodOptions = {}, podIP = '192.168.171.70') =>
  pod(key, { node: 'worker', ...options, status: { podIP, ...options.status } });

/** Replaces text in one of kube-system's ConfigMaps. */
export function rewrite({ resources }: Snapshot, name: string, from: string | RegExp, to: string): void {
  const { data } = named(resources.configMaps, name);
  const [key] = Object.keys(data);
  data[key] = data[key].replace(from, to);
}
