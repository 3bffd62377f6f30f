import { listOf } from '../base/words.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { findCni } from './cni/agent.ts';
import { addonWorkload } from './kubeadm/config.ts';
import { hasExternalEtcd } from './kubeadm/etcd.ts';
import { nodeVersionsOf } from './node-versions.ts';
import { componentPods, isReady, nameOf, STATIC_PODS } from './objects.ts';
import { isServing, nodeOf } from './pod-state.ts';

const about = (nodes: string[], say: (names: string) => string): string[] =>
  nodes.length > 0 ? [say(listOf(nodes))] : [];

function controlPlaneProblems(snapshot: Snapshot): string[] {
  const planes = nodeVersionsOf(snapshot).filter(({ controlPlane }) => controlPlane);
  return STATIC_PODS.filter((component) => component !== 'etcd' || !hasExternalEtcd(snapshot)).flatMap((component) => {
    const pods = componentPods(snapshot.resources.pods ?? [], component);
    const missing = planes.map(({ name }) => name).filter((name) => !pods.map(nodeOf).includes(name));
    return [
      ...about(missing, (names) => `${component} has no pod on ${names}.`),
      ...about(pods.filter((pod) => !isServing(pod)).map(nodeOf), (names) => `${component} is not Ready on ${names}.`),
    ];
  });
}

function addonProblems(snapshot: Snapshot): string[] {
  const daemonSets = [addonWorkload(snapshot, 'kube-proxy'), findCni(snapshot.resources.daemonSets ?? [])?.agent];
  const dns = addonWorkload(snapshot, 'coredns');
  const counts = [
    ...daemonSets.map((each) => [each, each?.status?.numberReady, each?.status?.desiredNumberScheduled] as const),
    [dns, dns?.status?.readyReplicas, Math.max(1, dns?.spec?.replicas ?? 1)] as const,
  ];
  return counts.flatMap(([workload, ready = 0, wanted = 0]) =>
    workload && ready < wanted ? `${nameOf(workload)} has ${ready} of ${wanted} pods Ready.` : [],
  );
}

/** What the API shows to be down: nodes, the control plane's components, kube-proxy, the CNI's agent and CoreDNS. */
export function healthProblems(snapshot: Snapshot): string[] {
  const notReady = (snapshot.resources.nodes ?? []).filter((node) => !isReady(node)).map(nameOf);
  return [
    ...about(notReady, (names) => `The kubelet is not Ready on ${names}.`),
    ...controlPlaneProblems(snapshot),
    ...addonProblems(snapshot),
  ];
}
