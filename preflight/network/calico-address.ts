import { refOf } from '../../src/cluster/objects.ts';
import { agentEnv } from '../../src/cluster/cni/settings.ts';
import { findCni, type Cni } from '../../src/cluster/cni/agent.ts';
import { groupBy } from '../../src/base/collections.ts';
import { count } from '../../src/base/words.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import {
  detectionMethod,
  FAMILIES,
  nodeChoices,
  pinAddress,
  type Family,
  type NodeChoice,
} from './calico/addresses.ts';
import { noteUnreadHosts, noteUnreadList } from './unread.ts';

function rowOf({ node, chosen, internal, candidates }: NodeChoice): string {
  const options = candidates?.map(({ device, address }) => `${address} (${device})`).join(', ');
  const could = options === undefined ? '' : `\tcould pick ${options || 'nothing'}`;
  return `node ${node}\tCalico has ${chosen ?? 'none'}, InternalIP ${internal ?? 'none'}${could}`;
}

function judge({ snapshot }: CheckContext, cni: Cni, family: Family): Draft[] {
  const mode = agentEnv(snapshot, cni, family.env);
  if (mode === 'none' || (family.bits === 128 && !mode)) return [];
  const method = detectionMethod(snapshot, cni, family);
  const choices = nodeChoices(snapshot, cni, family);
  const finding = (found: NodeChoice[], summary: Pick<Draft, 'severity' | 'message' | 'impact'>): Draft[] => [
    {
      ...summary,
      nodes: found.map(({ node }) => node),
      objects: [refOf('DaemonSet', cni.agent), ...found.map(({ node }) => `Node/${node}`)],
      evidence: [`detection method\t${method}`, ...found.map(rowOf)],
      fix: pinAddress(snapshot, cni, family, choices),
    },
  ];

  const sharing = [...groupBy(choices, ({ chosen }) => chosen)].flatMap(([address, same]) =>
    address && same.length > 1 ? same : [],
  );
  if (sharing.length > 0) {
    const message = `Calico has the same address for ${count(sharing.length, 'node')}`;
    return finding(sharing, {
      severity: 'blocker',
      message,
      impact: 'The other nodes cannot distinguish these nodes, so traffic to them is lost.',
    });
  }
  if (mode && mode !== 'autodetect') return [];
  // Under any other method, someone chose that network on purpose.
  const mismatched = choices.filter(
    ({ chosen, internal }) => method === 'first-found' && chosen && internal && chosen !== internal,
  );
  if (mismatched.length > 0) {
    const message = `Calico chose an address other than the InternalIP on ${count(mismatched.length, 'node')}`;
    return finding(mismatched, {
      severity: 'warning',
      message,
      impact: 'Pod traffic between nodes goes over that other network, if it can.',
    });
  }
  // With the variable empty, Calico keeps the address that it has stored.
  const unsure = choices.filter(({ candidates }) => mode === 'autodetect' && candidates && candidates.length !== 1);
  if (unsure.length === 0) return [];
  const message = `Calico may detect another address, or none, on ${count(unsure.length, 'node')}`;
  return finding(unsure, {
    severity: 'warning',
    message,
    impact: 'It detects the address again each time that it starts.',
  });
}

export const calicoAddress: Check = {
  id: 'calico-address',
  title: "Calico uses each node's right address",
  looksAt:
    "The address that Calico has recorded on each Node, against the Node's InternalIP and the other nodes; and, by Calico's detection method, which of the host's interfaces it could pick at its next start. Two nodes with one address block. The rest warns.",
  why: "By default calico-node takes the first interface that it finds, every time it starts. A VPN, a storage network or VirtualBox's NAT adapter can come first. The node then announces an address that its peers cannot reach, and pods on it are cut off while it may still look Ready.",
  fix: 'Set IP_AUTODETECTION_METHOD on the DaemonSet, or nodeAddressAutodetectionV4 in the Installation, to the Kubernetes InternalIP or to the subnet that you mean.',
  needs: ['nodes', 'daemonSets'],
  run(context) {
    const cni = findCni(context.snapshot.resources.daemonSets ?? []);
    // A policy-only Calico routes nothing, so its address does not matter.
    if (cni?.name !== 'calico' || agentEnv(context.snapshot, cni, 'CALICO_NETWORKING_BACKEND') === 'none') return [];
    noteUnreadList(context, 'hosts');
    noteUnreadHosts(context, 'interfaces', (host) => host.interfaces);
    return FAMILIES.flatMap((family) => judge(context, cni, family));
  },
};
