import { contains } from '../../../src/cluster/ranges/cidr.ts';
import { componentPods, nameOf, refOf } from '../../../src/cluster/objects.ts';
import { flagValue } from '../../../src/cluster/flags.ts';
import { clusterConfiguration, extraArgs } from '../../../src/cluster/kubeadm/config.ts';
import { KUBEADM_CONFIG, podSubnets } from '../../../src/cluster/ranges/cluster-range.ts';
import { nodePodCidrs } from '../../../src/cluster/ranges/pods.ts';
import { lines } from '../../../src/base/shell.ts';
import { count } from '../../../src/base/words.ts';
import type { CheckContext, Draft } from '../../check.ts';
import { paste } from '../../advice.ts';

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
      `kubeadm podSubnet\t${subnets.map(({ text }) => text).join(',')}`,
      `controller manager now\t${running}`,
      ...outside.map(
        (node) =>
          `node ${nameOf(node)}\t${nodePodCidrs(node)
            .map(({ text }) => text)
            .join(',')}`,
      ),
    ],
    impact: 'kubeadm will hand podSubnet to the controller manager, which exits when a Node has a podCIDR outside it.',
    fix: lines(
      `Set podSubnet back to ${running}. Or, if the CNI gives out addresses by itself, as Calico does, add allocate-node-cidrs with the value "false" to controllerManager.extraArgs:`,
      paste('kubectl -n kube-system edit configmap kubeadm-config'),
    ),
  };
}
