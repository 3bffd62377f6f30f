import { calicoVersion } from '../../../src/addons/calico/settings.ts';
import { lines, sh } from '../../../src/base/shell.ts';
import type { Cni } from '../../../src/cluster/cni/agent.ts';
import { agentEnv, isOperatorManaged } from '../../../src/cluster/cni/settings.ts';
import { isWindows, nameOf } from '../../../src/cluster/objects.ts';
import { addressOf, parseCidr } from '../../../src/cluster/ranges/cidr.ts';
import { atLeast } from '../../../src/cluster/versions.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import { paste } from '../../advice.ts';
import { candidatesFor, type Candidate } from './autodetect.ts';

export const FAMILIES = [
  { bits: 32, env: 'IP', annotation: 'projectcalico.org/IPv4Address', field: 'nodeAddressAutodetectionV4' },
  { bits: 128, env: 'IP6', annotation: 'projectcalico.org/IPv6Address', field: 'nodeAddressAutodetectionV6' },
] as const;
export type Family = (typeof FAMILIES)[number];

export interface NodeChoice {
  node: string;
  /** What Calico has recorded on the Node. */
  chosen?: string;
  internal?: string;
  candidates?: Candidate[];
}

export function detectionMethod(snapshot: Snapshot, cni: Cni, { env }: Family): string {
  return agentEnv(snapshot, cni, `${env}_AUTODETECTION_METHOD`) || 'first-found';
}

export function nodeChoices(snapshot: Snapshot, cni: Cni, family: Family): NodeChoice[] {
  const method = detectionMethod(snapshot, cni, family);
  const linux = (snapshot.resources.nodes ?? []).filter((node) => !isWindows(node));
  return linux.map((node) => {
    const recorded = node.metadata.annotations?.[family.annotation];
    const internal = node.status?.addresses?.find(
      ({ type, address }) => type === 'InternalIP' && parseCidr(address)?.bits === family.bits,
    );
    return {
      node: nameOf(node),
      chosen: recorded ? addressOf(recorded) : undefined,
      internal: internal?.address,
      candidates: candidatesFor(method, snapshot.hosts?.[nameOf(node)], family.bits),
    };
  });
}

/** Makes the choice independent of the order of interfaces. */
export function pinAddress(snapshot: Snapshot, cni: Cni, family: Family, choices: NodeChoice[]): string {
  const canUseNode = atLeast(calicoVersion(snapshot, cni) ?? '3.22', '3.22');
  const peer = choices.find(({ internal }) => internal)?.internal;
  const { namespace = 'kube-system', name } = cni.agent.metadata;
  const unset = {
    firstFound: null,
    interface: null,
    skipInterface: null,
    cidrs: null,
    canReach: null,
    kubernetes: null,
  };
  const detection = { ...unset, ...(canUseNode ? { kubernetes: 'NodeInternalIP' } : { canReach: peer }) };
  const patch = JSON.stringify({ spec: { calicoNetwork: { [family.field]: detection } } });
  const setting = `${family.env}_AUTODETECTION_METHOD=${canUseNode ? 'kubernetes-internal-ip' : `can-reach=${peer}`}`;
  return lines(
    "If each node's InternalIP is the one to use, say so. This restarts Calico, one node at a time:",
    paste(
      isOperatorManaged(cni)
        ? sh`kubectl patch installation default --type merge -p ${patch}`
        : sh`kubectl -n ${namespace} set env daemonset/${name} ${setting}`,
    ),
  );
}
