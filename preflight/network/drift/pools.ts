import { unique } from '../../../src/base/collections.ts';
import { lines } from '../../../src/base/shell.ts';
import { count } from '../../../src/base/words.ts';
import type { Cni } from '../../../src/cluster/cni/agent.ts';
import { agentEnv, calicoInstallation } from '../../../src/cluster/cni/settings.ts';
import { flagValue } from '../../../src/cluster/flags.ts';
import { clusterConfiguration, extraArgs } from '../../../src/cluster/kubeadm/config.ts';
import { componentPods, nameOf, refOf } from '../../../src/cluster/objects.ts';
import { givesOutAddresses } from '../../../src/cluster/ranges/calico.ts';
import { type Cidr, contains, overlaps, parseCidrs } from '../../../src/cluster/ranges/cidr.ts';
import { KUBEADM_CONFIG, podSubnets } from '../../../src/cluster/ranges/cluster-range.ts';
import { nodeAddresses } from '../../../src/cluster/ranges/hosts.ts';
import { flannelRanges, nodePodCidrs } from '../../../src/cluster/ranges/pods.ts';
import { proxyConfig } from '../../../src/cluster/ranges/range-settings.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import type { CheckContext, Draft } from '../../check.ts';
import { EDIT_KUBEADM_CONFIG } from '../../hosts/support.ts';

/** A setting that says where the pools should be. */
interface Claim {
  label: string;
  object: string;
  cidrs: Cidr[];
  /** A pool must be inside these, and not merely be named by them. */
  isBoundary: boolean;
}

function claimsOf(snapshot: Snapshot, cni: Cni): Claim[] {
  const proxy = proxyConfig(snapshot);
  const asked = calicoInstallation(snapshot)?.spec?.calicoNetwork?.ipPools ?? [];
  return [
    { label: 'kubeadm podSubnet', object: KUBEADM_CONFIG, cidrs: podSubnets(snapshot), isBoundary: true },
    {
      label: 'kube-proxy clusterCIDR',
      object: 'ConfigMap/kube-system/kube-proxy',
      cidrs: parseCidrs(proxy?.clusterCIDR),
      isBoundary: true,
    },
    {
      label: 'Installation default',
      object: 'Installation/default',
      cidrs: asked.flatMap(({ cidr }) => parseCidrs(cidr)),
      isBoundary: false,
    },
    ...['CALICO_IPV4POOL_CIDR', 'CALICO_IPV6POOL_CIDR'].map((label) => ({
      label,
      object: refOf('DaemonSet', cni.agent),
      cidrs: parseCidrs(agentEnv(snapshot, cni, label)),
      isBoundary: false,
    })),
  ];
}

function disagrees({ cidrs, isBoundary }: Claim, pools: Cidr[]): boolean {
  const comparable = pools.filter((pool) => cidrs.some(({ bits }) => bits === pool.bits));
  if (comparable.length === 0) return false;
  if (isBoundary) return comparable.some((pool) => !cidrs.some((cidr) => contains(cidr, pool)));
  return !comparable.some((pool) => cidrs.some((cidr) => overlaps(cidr, pool)));
}

export function disagreeingPools(snapshot: Snapshot, cni: Cni): Draft | undefined {
  const pools = (snapshot.resources.ipPools ?? []).filter(givesOutAddresses);
  const cidrs = pools.flatMap(({ spec }) => parseCidrs(spec?.cidr));
  const claims = claimsOf(snapshot, cni).filter((claim) => disagrees(claim, cidrs));
  // A range that holds a node must move anyway, which cidr-overlap says.
  const inUse = [...cidrs, ...podSubnets(snapshot)];
  const holdsNode = nodeAddresses(snapshot).some(({ address }) => inUse.some((range) => contains(range, address)));
  if (claims.length === 0 || holdsNode) return undefined;
  return {
    severity: 'warning',
    message: "Calico's pools disagree with the settings that describe them",
    objects: unique([...pools.map((pool) => refOf('IPPool', pool)), ...claims.map(({ object }) => object)]),
    evidence: [
      ...pools.map((pool) => `IPPool ${nameOf(pool)}\t${pool.spec?.cidr}`),
      ...claims.map(({ label, cidrs: ranges }) => `${label}\t${ranges.map(({ text }) => text).join(', ')}`),
    ],
    impact: claims.some(({ isBoundary }) => isBoundary)
      ? 'Pods get their addresses from the IPPools. kube-proxy treats those outside its range as external, and masquerades them.'
      : 'Pods get their addresses from the IPPools. Changing the setting does not move a pool that exists.',
    fix: 'Change the settings to match the IPPools, or move the pool. docs/moving-a-calico-pool.md has the steps for both.',
  };
}

/** Flannel exits at start on a node whose podCIDR is unset or outside its Network. */
export function nodesOutsideFlannel(snapshot: Snapshot, cni: Cni): Draft | undefined {
  const networks = flannelRanges(snapshot, cni);
  const outside = (snapshot.resources.nodes ?? []).filter((node) =>
    networks.some(({ cidr }) => !nodePodCidrs(node).some((block) => contains(cidr, block))),
  );
  if (outside.length === 0) return undefined;
  return {
    // Older releases start anyway, and cni-ready blocks where the agent is down.
    severity: 'warning',
    message: `Flannel's network does not hold the podCIDR of ${count(outside.length, 'node')}`,
    nodes: outside.map(nameOf),
    objects: [...unique(networks.flatMap(({ object }) => object ?? [])), ...outside.map((node) => refOf('Node', node))],
    evidence: [
      ...networks.map(({ source, cidr }) => `${source}\t${cidr.text}`),
      ...outside.map((node) => `node ${nameOf(node)}\t${node.spec?.podCIDR ?? 'no podCIDR'}`),
    ],
    impact: 'Flannel can refuse to start on such a node, and it does not route those pods properly.',
    fix: "Set Network in net-conf.json to kubeadm's podSubnet, and restart Flannel. A node without a podCIDR needs the controller manager's --allocate-node-cidrs and --cluster-cidr.",
  };
}

const textOf = (ranges: Cidr[]): string => ranges.map(({ text }) => text).join(',');

/** Someone changed podSubnet, as when moving a pool. That does nothing until kubeadm next writes the manifests. */
export function editedPodSubnet({ snapshot, settings }: CheckContext): Draft | undefined {
  const { nodes = [], pods = [] } = snapshot.resources;
  const overridden = extraArgs(clusterConfiguration(snapshot)?.controllerManager).some(
    ({ name, value }) => name === 'cluster-cidr' || (name === 'allocate-node-cidrs' && value === 'false'),
  );
  const [manager] = componentPods(pods, 'kube-controller-manager');
  const running = flagValue(manager?.spec?.containers?.[0]?.command, 'cluster-cidr');
  const subnets = podSubnets(snapshot);
  if (overridden || !running || subnets.length === 0) return undefined;

  const outside = nodes.filter((node) =>
    nodePodCidrs(node).some((block) => !subnets.some((subnet) => contains(subnet, block))),
  );
  if (outside.length === 0) return undefined;
  return {
    // The user's own patches may set the flag right again.
    severity: settings.kubeadm.patches ? 'warning' : 'blocker',
    message: `kubeadm's podSubnet does not hold the podCIDR of ${count(outside.length, 'node')}`,
    objects: [KUBEADM_CONFIG, ...outside.map((node) => refOf('Node', node))],
    evidence: [
      `kubeadm podSubnet\t${textOf(subnets)}`,
      `controller manager now\t${running}`,
      ...outside.map((node) => `node ${nameOf(node)}\t${textOf(nodePodCidrs(node))}`),
    ],
    impact: 'kubeadm will hand podSubnet to the controller manager, which exits when a Node has a podCIDR outside it.',
    fix: lines(
      `Set podSubnet back to ${running}. Or, if the CNI gives out addresses by itself, as Calico does, add allocate-node-cidrs with the value "false" to controllerManager.extraArgs:`,
      EDIT_KUBEADM_CONFIG,
    ),
  };
}
