import { groupBy, isDefined } from '../../src/base/collections.ts';
import { lines, sh } from '../../src/base/shell.ts';
import { count, listOf } from '../../src/base/words.ts';
import { daemonSetPods, isDnsCache } from '../../src/cluster/cni/agent.ts';
import { flagValue } from '../../src/cluster/flags.ts';
import { sharedKubeletConfig } from '../../src/cluster/kubeadm/config.ts';
import { flattenKubeletConfig } from '../../src/cluster/kubeadm/kubelet.ts';
import { isReady, isWindows, nameOf, refOf } from '../../src/cluster/objects.ts';
import { isMidUpgrade } from '../../src/forecast/node-rules.ts';
import type { Node } from '../../src/model/objects/node.ts';
import type { Pod } from '../../src/model/objects/pod.ts';
import type { Workload } from '../../src/model/objects/workloads.ts';
import type { Snapshot } from '../../src/model/snapshot.ts';
import type { Check } from '../check.ts';
import { paste } from '../advice.ts';
import { isStarting, isYoung, podSymptom } from './agent-state.ts';

/** A node with no Ready cache. */
interface Uncached {
  node: Node;
  pod?: Pod;
  /** The nameservers that its kubelet gives to pods; empty when they are not known. */
  resolvers: string[];
}

/** Where upstream and Kubespray put the cache. Nothing but the node itself answers at such an address. */
const LINK_LOCAL = /^(169\.254\.|fe80:)/i;

function resolversOf(snapshot: Snapshot, node: Node, shared: Record<string, string>): string[] {
  const host = snapshot.hosts?.[nameOf(node)];
  const setting =
    flagValue(host?.kubeletArgs, 'cluster-dns') ??
    host?.kubeletDropIns?.clusterDNS ??
    (host?.kubeletConfig ?? shared).clusterDNS;
  return setting?.match(/[\da-f.:]+/gi) ?? [];
}

function uncachedNodes(snapshot: Snapshot, caches: Workload[]): Uncached[] {
  const { nodes = [], pods = [] } = snapshot.resources;
  const shared = flattenKubeletConfig(sharedKubeletConfig(snapshot)?.config ?? {});
  const byNode = groupBy(
    caches.flatMap((cache) => daemonSetPods(cache, pods)),
    (pod) => pod.spec?.nodeName,
  );
  return (
    nodes
      .filter((node) => isReady(node) && !isWindows(node) && !byNode.get(nameOf(node))?.some(isReady))
      .map((node) => ({ node, pod: byNode.get(nameOf(node))?.[0], resolvers: resolversOf(snapshot, node, shared) }))
      // The cache may leave a node out on purpose, if pods there are not sent to it.
      .filter(({ pod, resolvers }) => pod || resolvers.some((address) => LINK_LOCAL.test(address)))
  );
}

function isCutOff(snapshot: Snapshot, { node, pod, resolvers }: Uncached): boolean {
  const mayPass = isMidUpgrade(node) || isYoung(snapshot, node) || (pod && isStarting(snapshot, pod));
  return !mayPass && resolvers.length > 0 && resolvers.every((address) => LINK_LOCAL.test(address));
}

function rowOf({ node, pod, resolvers }: Uncached): string {
  const asked = resolvers.length > 0 ? `; pods there ask ${listOf(resolvers)}` : '';
  return `${nameOf(node)}\t${pod ? podSymptom(pod) : 'it has no cache pod'}${asked}`;
}

function adviceFor(cache: Workload, pod: Pod | undefined): string {
  const namespace = (pod ?? cache).metadata.namespace ?? 'kube-system';
  if (!pod) {
    const describe = sh`kubectl -n ${namespace} describe daemonset ${nameOf(cache)}`;
    return lines("Check that the cache's node selector and tolerations let it run on these nodes:", paste(describe));
  }
  return lines(
    'Find out why it is not Ready:',
    paste(
      sh`kubectl -n ${namespace} describe pod ${nameOf(pod)}`,
      sh`kubectl -n ${namespace} logs ${nameOf(pod)} --tail 50`,
    ),
  );
}

export const nodeLocalDns: Check = {
  id: 'node-local-dns',
  title: 'NodeLocal DNSCache runs wherever pods depend on it',
  looksAt:
    "The pods of NodeLocal DNSCache, if the cluster has it, on each Ready node, and the nameservers that each kubelet gives to pods. A node without a Ready cache blocks where those are all link-local, as with Kubespray's 169.254.25.10, and warns otherwise.",
  why: 'Pods that are sent to the cache never ask the DNS Service. Where it is down they resolve no name, though CoreDNS is healthy, and a drain moves more pods there.',
  fix: "Fix the cache's pod on that node. `upgrade verify` asks the resolver that pods really use, on every node.",
  needs: ['nodes', 'daemonSets', 'pods'],
  run({ snapshot }) {
    const caches = (snapshot.resources.daemonSets ?? []).filter(isDnsCache);
    const [cache] = caches;
    const uncached = cache ? uncachedNodes(snapshot, caches) : [];
    if (!cache || uncached.length === 0) return [];
    const blocks = uncached.some((each) => isCutOff(snapshot, each));
    return [
      {
        severity: blocks ? 'blocker' : 'warning',
        message: `${nameOf(cache)} is not Ready on ${count(uncached.length, 'node')}`,
        nodes: uncached.map(({ node }) => nameOf(node)),
        objects: caches.map((each) => refOf('DaemonSet', each)),
        evidence: uncached.map(rowOf),
        impact: blocks
          ? 'No pod there can resolve a name, so the dns gate would stop the run.'
          : 'Where pods are sent to the cache they resolve no name, and the dns gate stops the run.',
        fix: adviceFor(cache, uncached.map(({ pod }) => pod).find(isDefined)),
      },
    ];
  },
};
