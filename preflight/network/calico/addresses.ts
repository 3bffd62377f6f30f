import { calicoVersion } from '../../../src/addons/calico/settings.ts';
import { lines, sh } from '../../../src/base/shell.ts';
import type { Cni } from '../../../src/cluster/cni/agent.ts';
import { agentEnv, isOperatorManaged } from '../../../src/cluster/cni/settings.ts';
import { isWindows, nameOf } from '../../../src/cluster/objects.ts';
import { addressOf, contains, parseCidr, parseCidrs } from '../../../src/cluster/ranges/cidr.ts';
import { atLeast } from '../../../src/cluster/versions.ts';
import type { HostFacts } from '../../../src/model/host-facts.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import { paste } from '../../advice.ts';

export const FAMILIES = [
  { bits: 32, env: 'IP', annotation: 'projectcalico.org/IPv4Address', field: 'nodeAddressAutodetectionV4' },
  { bits: 128, env: 'IP6', annotation: 'projectcalico.org/IPv6Address', field: 'nodeAddressAutodetectionV6' },
] as const;
export type Family = (typeof FAMILIES)[number];

/** What `first-found` passes over. Source: DEFAULT_INTERFACES_TO_EXCLUDE in projectcalico/calico's node. */
const VIRTUAL =
  /^(docker|cbr|dummy|virbr|lxcbr|veth|lo|cali|tunl|flannel|kube-ipvs|cni|vxlan(-v6)?\.calico|wireguard\.cali|wg-v6\.cali|nodelocaldns|podman|br-)/;

interface Candidate {
  device: string;
  address: string;
}

function matcher(patterns: string): RegExp | undefined {
  try {
    return new RegExp(patterns.split(/\s*,\s*/).join('|'));
  } catch {
    return undefined;
  }
}

/** The addresses that a detection method could pick on a host; undefined where that cannot be told from its facts. */
function candidatesFor(method: string, host: HostFacts | undefined, bits: 32 | 128): Candidate[] | undefined {
  // Calico takes one address from an interface, so a virtual IP that was added later is no rival.
  const all = host?.interfaces?.flatMap(({ name, up, addresses }) => {
    const usable = addresses.filter(
      (text) => parseCidr(text)?.bits === bits && !/^(fe80|169\.254|127\.|::1\/)/.test(text),
    );
    return up && usable[0] ? { device: name, address: addressOf(usable[0]), usable } : [];
  });
  const [kind, argument = ''] = method.split(/=(.*)/);
  if (kind === 'cidr') {
    const ranges = parseCidrs(argument);
    const isInside = (text: string): boolean =>
      parseCidrs(addressOf(text)).some((address) => ranges.some((range) => contains(range, address)));
    return all?.filter(({ usable }) => usable.some(isInside));
  }
  if (kind === 'first-found') return all?.filter(({ device }) => !VIRTUAL.test(device));
  const pattern = matcher(argument);
  if (!pattern || (kind !== 'interface' && kind !== 'skip-interface')) return undefined;
  return all?.filter(({ device }) => pattern.test(device) === (kind === 'interface'));
}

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
