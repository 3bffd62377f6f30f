/** What some releases of Calico need of the nodes, or of the release before them. */
import { count, listOf } from '../../../src/base/words.ts';
import { findCni } from '../../../src/cluster/cni/agent.ts';
import { agentEnv, calicoInstallation } from '../../../src/cluster/cni/settings.ts';
import { isWindows, nameOf } from '../../../src/cluster/objects.ts';
import { atLeast, minorOf, newest } from '../../../src/cluster/versions.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';

/** Source: the system requirements of each release, in github.com/tigera/docs. */
const KERNEL = { since: '3.29', least: '5.10' };
/** Source: the notes of this release. An older eBPF node drops the VXLAN packets of a 3.31 node. */
const EBPF_VXLAN_FIX = '3.30.7';

/** Why this release is outside Calico's stated requirements on these nodes. */
export function unmetRequirement(release: string, { resources: { nodes = [] } }: Snapshot): string | undefined {
  const old = nodes.flatMap((node) => {
    const kernel = /^\d+\.\d+/.exec(node.status?.nodeInfo?.kernelVersion ?? '')?.[0];
    return kernel && !isWindows(node) && !atLeast(kernel, KERNEL.least) ? `${nameOf(node)} (${kernel})` : [];
  });
  if (!atLeast(release, KERNEL.since) || old.length === 0) return undefined;
  return `Calico ${KERNEL.since} and later ask for Linux ${KERNEL.least}, and ${count(old.length, 'node has', 'nodes have')} an older kernel: ${listOf(old, 3)}`;
}

function usesEbpfWithVxlan(snapshot: Snapshot): boolean {
  const { daemonSets = [], felixConfigurations = [], ipPools = [] } = snapshot.resources;
  const cni = findCni(daemonSets);
  const variable = (name: string): string | undefined => cni && agentEnv(snapshot, cni, name);
  const network = calicoInstallation(snapshot)?.spec?.calicoNetwork;
  const usesEbpf =
    variable('FELIX_BPFENABLED') === 'true' ||
    network?.linuxDataplane === 'BPF' ||
    felixConfigurations.some(({ spec }) => spec?.bpfEnabled);
  const modes =
    ipPools.length > 0
      ? ipPools.map(({ spec }) => spec?.vxlanMode)
      : [variable('CALICO_IPV4POOL_VXLAN'), ...(network?.ipPools ?? []).map(({ encapsulation }) => encapsulation)];
  return usesEbpf && modes.some((mode) => /^(Always|CrossSubnet|VXLAN)/.test(mode ?? ''));
}

/** A release that every node must run before any runs `to`. */
export function releaseBetween(
  from: string,
  to: string,
  offered: readonly string[],
  snapshot: Snapshot,
): { release: string; why: string } | undefined {
  if (atLeast(from, EBPF_VXLAN_FIX) || !atLeast(to, '3.31') || !usesEbpfWithVxlan(snapshot)) return undefined;
  return {
    release: newest([EBPF_VXLAN_FIX, ...offered.filter((each) => minorOf(each) === '3.30')]) ?? EBPF_VXLAN_FIX,
    why: `With eBPF and VXLAN, a node before ${EBPF_VXLAN_FIX} drops traffic from a node that runs 3.31 or later.`,
  };
}
