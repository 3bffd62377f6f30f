import { lines, sh } from '../../src/base/shell.ts';
import { listOf } from '../../src/base/words.ts';
import { isNetworkUninitialised } from '../../src/cluster/cni/agent.ts';
import {
  type Component,
  componentPods,
  conditionOf,
  isControlPlane,
  isCordonedByUs,
  isReady,
  isWindows,
  KUBE_COMPONENTS,
  kubeletVersion,
  nameOf,
} from '../../src/cluster/objects.ts';
import { isMidUpgrade } from '../../src/forecast/node-rules.ts';
import type { Node } from '../../src/model/objects/node.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { seenOn } from '../hosts/support.ts';

/** `Node worker is`, or `3 nodes are`. */
function nodesAre(nodes: Node[]): string {
  return nodes.length === 1 ? `Node ${nodes.map(nameOf).join()} is` : `${nodes.length} nodes are`;
}

/** One finding for all the nodes that share a fault, and none where there are none. */
function aboutNodes(
  nodes: Node[],
  detail: (node: Node) => string,
  wording: (nodes: Node[]) => Pick<Draft, 'severity' | 'message' | 'impact' | 'fix'>,
): Draft[] {
  const seen = seenOn(nodes.map((node) => ({ node: nameOf(node), text: detail(node) })));
  return nodes.length > 0 ? [{ ...wording(nodes), ...seen, onlyStopsNodes: true }] : [];
}

/** Control planes whose static pods do not show in the API. It blocks once the host confirms that the manifest is there. */
function missingMirrors(nodes: Node[], { snapshot, missing }: CheckContext): Draft[] {
  const system = snapshot.resources.pods?.filter(({ metadata }) => metadata.namespace === 'kube-system');
  if (!system?.length) {
    if (system) missing('no pods of kube-system, so the mirror pods were not checked');
    return [];
  }

  const manifestsOf = (node: Node): Record<string, string> | undefined =>
    snapshot.hosts?.[nameOf(node)]?.staticPodImages;
  function absentOn(node: Node): Component[] {
    const manifests = manifestsOf(node);
    const expected = manifests
      ? [...KUBE_COMPONENTS, 'etcd' as const].filter((each) => each in manifests)
      : KUBE_COMPONENTS;
    return expected.filter(
      (each) => !componentPods(system ?? [], each).some((pod) => pod.spec?.nodeName === nameOf(node)),
    );
  }

  const lacking = nodes.filter(
    (node) => isControlPlane(node) && isReady(node) && !isMidUpgrade(node) && absentOn(node).length > 0,
  );
  return aboutNodes(
    lacking,
    (node) => `no mirror pod for ${listOf(absentOn(node))}`,
    (which) => ({
      severity: which.some(manifestsOf) ? 'blocker' : 'warning',
      message: `${nodesAre(which)} missing mirror pods of the control plane`,
      impact: 'kubeadm watches the mirror pod to see a component restart, and would time out.',
      fix: lines(
        'The kubelet says why it cannot create them, often an admission rule or its own expired certificate:',
        '  sudo journalctl -u kubelet | grep -i mirror | tail',
      ),
    }),
  );
}

const PRESSURES = [
  { type: 'DiskPressure', lacking: 'disk space', look: 'df -h / /var/lib' },
  { type: 'PIDPressure', lacking: 'process IDs', look: 'ps -eLf | wc -l' },
  { type: 'MemoryPressure', lacking: 'memory', look: 'free -h' },
];

function conditionText(node: Node, type: string): string {
  const { status, reason, message } = conditionOf(node, type) ?? {};
  return `${type}=${status}\t${message ?? reason ?? ''}`.trim();
}

function notReady(nodes: Node[]): Draft[] {
  // cni-ready reports a network that never started, and says why.
  const down = nodes.filter((node) => conditionOf(node, 'Ready') && !isReady(node) && !isNetworkUninitialised(node));
  const readiness = (node: Node): string => conditionText(node, 'Ready');
  const look = lines('Look at the kubelet on the node:', '  sudo journalctl -u kubelet -n 50');
  return [
    ...aboutNodes(
      down.filter((node) => !isMidUpgrade(node)),
      readiness,
      (which) => ({
        severity: 'blocker',
        message: `${nodesAre(which)} not Ready`,
        impact: 'Pods on such a node may never finish terminating, so it cannot be drained.',
        fix: lines(
          look,
          'If the node is gone permanently, delete it. To upgrade the others first, choose them with --node.',
        ),
      }),
    ),
    ...aboutNodes(down.filter(isMidUpgrade), readiness, (which) => ({
      severity: 'warning',
      message: `${nodesAre(which)} not Ready, partway through an earlier run`,
      fix: lines('`upgrade apply` continues with it. If that fails, something else is wrong.', look),
    })),
  ];
}

function underPressure(nodes: Node[]): Draft[] {
  return PRESSURES.flatMap(({ type, lacking, look }) => {
    const pressed = nodes.filter((node) => isReady(node) && conditionOf(node, type)?.status === 'True');
    // Under memory pressure a kubelet still admits pods that tolerate it; under the others, only critical ones.
    const admitsPods = type === 'MemoryPressure';
    return aboutNodes(
      pressed,
      (node) => conditionText(node, type),
      (which) => ({
        severity: admitsPods ? 'warning' : 'blocker',
        message: `${nodesAre(which)} short of ${lacking}`,
        impact: admitsPods
          ? 'The kubelet may evict pods, and the node takes none from other drains.'
          : 'The kubelet rejects new pods, including the probe pods of the gates.',
        fix: lines(`Free some ${lacking} on the node, and wait for ${type} to clear:`, `  ${look}`),
      }),
    );
  });
}

function cordonedByUser(nodes: Node[]): Draft[] {
  const cordoned = nodes.filter((node) => node.spec?.unschedulable && !isCordonedByUs(node));
  return aboutNodes(
    cordoned,
    () => 'SchedulingDisabled',
    (which) => ({
      severity: 'warning',
      message: `${nodesAre(which)} already cordoned`,
      impact: 'Such a node takes no evicted pods, and stays cordoned after its upgrade.',
      fix: lines('If that is not meant:', sh`  kubectl uncordon ${which.map(nameOf)}`),
    }),
  );
}

function windows(nodes: Node[]): Draft[] {
  return aboutNodes(
    nodes,
    (node) => `kubelet ${kubeletVersion(node) ?? 'unknown'}`,
    (which) => ({
      severity: 'warning',
      message: `${nodesAre(which)} running Windows, and will be left alone`,
      fix: 'Upgrade each by hand afterwards: https://kubernetes.io/docs/tasks/administer-cluster/kubeadm/upgrading-windows-nodes/',
    }),
  );
}

export const nodeHealth: Check = {
  id: 'node-health',
  title: 'Nodes that are unhealthy, cordoned or run Windows',
  looksAt:
    "Each node's conditions and cordon, whether each control-plane component has its mirror pod, and whether any node runs Windows.",
  why: 'A node that is not Ready cannot be drained, and one under disk or process pressure rejects new pods. kubeadm watches the mirror pods to see a component restart, and times out without them. A cordon that you set is kept, and Windows nodes are left alone.',
  fix: 'Fix the node first, or choose the other nodes with --node.',
  needs: ['nodes'],
  uses: ['pods'],
  run(context) {
    const nodes = context.snapshot.resources.nodes ?? [];
    const linux = nodes.filter((node) => !isWindows(node));
    const silent = linux.filter((node) => !conditionOf(node, 'Ready'));
    if (silent.length > 0) context.missing(`no Ready condition for ${listOf(silent.map(nameOf))}`);
    return [
      ...notReady(linux),
      ...underPressure(linux),
      ...missingMirrors(linux, context),
      ...cordonedByUser(linux),
      ...windows(nodes.filter(isWindows)),
    ];
  },
};
