/** What an approval holds each node to. */
import { packageFactsOf } from '../../../playbooks/packages.ts';
import { patchFolder } from '../../cluster/kubeadm/options.ts';
import type { NodeVersions } from '../../cluster/node-versions.ts';
import { repositoryFor } from '../../cluster/packages/repositories.ts';
import type { Approval } from '../../model/approval.ts';
import type { NodeFacts } from '../../model/plan.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { Settings } from '../../settings/index.ts';

export const FACT_NAMES: Record<keyof NodeFacts, string> = {
  uid: 'its UID',
  packages: 'its kind of packages',
  repository: 'its package repository',
  patchFolder: "its folder of kubeadm's patches",
  patches: "the digest of kubeadm's patches",
  hookFiles: 'the digest of the scripts that its hooks call',
};

export function nodeFactsOf(
  snapshot: Snapshot,
  { name, node }: NodeVersions,
  to: string,
  settings: Settings,
): NodeFacts {
  const host = snapshot.hosts?.[name];
  const { manager, repositories = [] } = packageFactsOf(snapshot, name);
  const { url, perMinor } = repositoryFor(repositories, to) ?? {};
  return {
    uid: node.metadata.uid,
    packages: manager === 'apt' || manager === 'binary' ? manager : 'rpm',
    // The run itself moves the repository from minor to minor.
    repository: perMinor ? url?.replace(perMinor.stem + perMinor.minor, `${perMinor.stem}*`) : url,
    patchFolder: patchFolder(snapshot, name, settings) ?? (host && 'none'),
    patches: host?.patchesDigest,
    hookFiles: host?.hookFilesDigest,
  };
}

/** Hides each containerd but the approved one, so that a release that came out since then is not chosen. */
export function withApprovedOffers(snapshot: Snapshot, { settings, steps }: Approval): Snapshot {
  if (!settings.with?.containerd || !snapshot.hosts) return snapshot;
  const installing = steps.filter(({ installs }) => installs?.name === 'containerd');
  const hosts = Object.entries(snapshot.hosts).map(([name, host]) => {
    const { maintenance } = host;
    if (!maintenance?.containerd) return [name, host];
    const approved = installing.flatMap(({ node, installs }) => (node === name && installs?.version) || []);
    const { offers, installed } = maintenance.containerd;
    // If the approved one is gone, the plan takes another, and the comparison then refuses that by name.
    if (approved.some((release) => release !== installed && !offers.includes(release))) return [name, host];
    const containerd = { ...maintenance.containerd, offers: offers.filter((release) => approved.includes(release)) };
    return [name, { ...host, maintenance: { ...maintenance, containerd } }];
  });
  return { ...snapshot, hosts: Object.fromEntries(hosts) as Snapshot['hosts'] };
}
