/** Calico's releases, and what some of them need of the nodes or of the release before. */
import { count, listOf } from '../../base/words.ts';
import { findCni } from '../../cluster/cni/agent.ts';
import { agentEnv, calicoInstallation } from '../../cluster/cni/settings.ts';
import { isWindows, nameOf } from '../../cluster/objects.ts';
import { rowsOf } from '../../cluster/support-table.ts';
import { atLeast, minorOf, newest } from '../../cluster/versions.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { Releases, Waypoint } from '../contract.ts';
import facts from './releases.json' with { type: 'json' };

export const CALICO_TESTED = rowsOf(facts.tested.releases);
export const RENAMES_POLICIES = '3.32';

/** Source: the system requirements of each release, in github.com/tigera/docs. */
const KERNEL = { since: '3.29', least: '5.10' };
/** Source: the notes of this release. An older eBPF node drops the VXLAN packets of a 3.31 node. */
const EBPF_VXLAN_FIX = '3.30.7';

export const crosses = ({ from = '', to }: { from?: string; to: string }, release: string): boolean =>
  atLeast(to, release) && !atLeast(from, release);

/** The release whose manifest installs this operator. */
export const releaseOfOperator = (version: string | undefined): string | undefined =>
  Object.entries(facts.operators).findLast(([, operator]) => operator === version)?.[0];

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

function between(from: string, to: string, offered: readonly string[], snapshot: Snapshot): Waypoint | undefined {
  if (atLeast(from, EBPF_VXLAN_FIX) || !atLeast(to, '3.31') || !usesEbpfWithVxlan(snapshot)) return undefined;
  return {
    release: newest([EBPF_VXLAN_FIX, ...offered.filter((each) => minorOf(each) === '3.30')]) ?? EBPF_VXLAN_FIX,
    why: `With eBPF and VXLAN, a node before ${EBPF_VXLAN_FIX} drops traffic from a node that runs 3.31 or later.`,
  };
}

export const RELEASES: Releases = {
  known: Object.keys(facts.operators),
  // Calico's guide upgrades from 3.15. Before 3.24, its repository holds no manifests.
  oldest: { running: '3.15', manifest: '3.24' },
  supportOf: (release) => CALICO_TESTED.find((row) => row.release === minorOf(release)),
  unmetRequirement,
  between,
};
