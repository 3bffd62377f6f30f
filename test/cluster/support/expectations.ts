import { expect } from 'vitest';
import { isReady } from '../../../src/cluster/objects.ts';
import type { Node } from '../../../src/model/objects/node.ts';
import type { Pod } from '../../../src/model/objects/pod.ts';
import { type Lab, workload } from './lab.ts';
import type { Ended } from './process.ts';

/** Shows all of the output when the code is another. */
export function expectExit(ended: Ended, code: number): Ended {
  expect(ended.code, ended.output).toBe(code);
  return ended;
}

/** How many standbys a run reported in its JSON events. Its plan holds the helper's text too, which does not count. */
export const standbysIn = (events: string): number =>
  events.match(/^\{.*"type":"step-output".*A standby API server takes new connections/gm)?.length ?? 0;

export async function deployWorkload(lab: Lab, options = { replicas: 4, budget: 1 }): Promise<void> {
  await lab.apply(workload(options));
  await lab.kubectl('rollout', 'status', 'deployment/web', '--timeout=2m');
}

export const nodesIn = async (lab: Lab): Promise<Node[]> => (await lab.get('nodes')).items;

export async function kubeletVersions(lab: Lab): Promise<Record<string, string | undefined>> {
  return Object.fromEntries(
    (await nodesIn(lab)).map((node) => [node.metadata.name, node.status?.nodeInfo?.kubeletVersion]),
  );
}

export async function cordonedNodes(lab: Lab): Promise<string[]> {
  return (await nodesIn(lab)).filter((node) => node.spec?.unschedulable).map((node) => node.metadata.name);
}

/** No lock, record, probe pod, taint or annotation of ours is left. */
export async function expectNoTraces(lab: Lab): Promise<void> {
  const marks = (await nodesIn(lab)).map(({ metadata, spec }) => [
    Object.keys(metadata.annotations ?? {}),
    spec?.taints,
  ]);
  expect(JSON.stringify(marks)).not.toContain('kubeadm-upgrade');
  expect(await lab.kubectl('-n', 'kube-system', 'get', 'leases,configmaps', '-o', 'name')).not.toContain(
    'kubeadm-upgrade',
  );
  const probes: Pod[] = (await lab.get('pods', '-A', '-l', 'kubeadm-upgrade/probe')).items;
  expect(probes.filter((pod) => !pod.metadata.deletionTimestamp)).toEqual([]);
}

/** Every node is Ready and every part runs `version`, as kubectl sees it. */
export async function expectClusterAt(lab: Lab, version: string, { cordoned = [] as string[] } = {}): Promise<void> {
  const nodes = await nodesIn(lab);
  expect(nodes.map((node) => [node.metadata.name, node.status?.nodeInfo?.kubeletVersion, isReady(node)])).toEqual(
    lab.nodes().map(({ name }) => [name, `v${version}`, true]),
  );
  expect(await cordonedNodes(lab)).toEqual(cordoned);
  const pods: Pod[] = (await lab.get('pods', '-n', 'kube-system')).items;
  const images = pods
    .map((pod) => pod.spec?.containers?.[0]?.image ?? '')
    .filter((image) => image.includes('/kube-') && !image.includes('calico'));
  expect(new Set(images.map((image) => image.split(':').at(-1)))).toEqual(new Set([`v${version}`]));
  expect(JSON.parse(await lab.kubectl('get', '--raw', '/version')).gitVersion).toBe(`v${version}`);
}

export async function expectHolds(lab: Lab, nodes: string[]): Promise<void> {
  for (const node of nodes)
    expect((await lab.ssh(node, 'apt-mark showhold')).split('\n')).toEqual(['kubeadm', 'kubectl', 'kubelet']);
}

export async function planOf(lab: Lab, ...args: string[]) {
  return JSON.parse(expectExit(await lab.upgrade(['plan', '-o', 'json', ...args]), 0).stdout);
}

export async function statusOf(lab: Lab) {
  return JSON.parse(expectExit(await lab.upgrade(['status', '-o', 'json']), 0).stdout);
}
