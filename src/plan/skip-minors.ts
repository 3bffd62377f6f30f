/** A worker's kubelet may be older than the API server, so each worker is drained once, as late as that allows. */
import type { SkippedMinor } from '../../playbooks/step.ts';
import { allowedKubeletLag, NEWEST_COVERED } from '../../preflight/versions/coverage.ts';
import { clusterConfiguration } from '../cluster/kubeadm/config.ts';
import { CRI_SOCKET_ANNOTATION } from '../cluster/kubeadm/kubelet.ts';
import { afterUpgradeNode, configFormat } from '../cluster/kubeadm/project.ts';
import { isBehind, kubeletIsDue, needsKubeadm, needsUpgrade, type NodeVersions } from '../cluster/node-versions.ts';
import { atLeast, minorNumber, minorOf } from '../cluster/versions.ts';
import type { Settings } from '../settings/index.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { UpgradePath } from './target.ts';

/** Whether a node can stay as it is through the hop to `to`, and until the control plane has made the `next`. */
export function canSkipMinor(
  versions: NodeVersions,
  to: string,
  next: string | undefined,
  { everyMinor }: Settings,
): boolean {
  const { controlPlane, kubelet } = versions;
  if (everyMinor || controlPlane || !kubelet || !next || !kubeletIsDue(versions, to)) return false;
  const minor = minorNumber(next);
  return (
    minor - minorNumber(kubelet) <= allowedKubeletLag(minor) &&
    minor <= minorNumber(NEWEST_COVERED) &&
    // If the run stops, this hop's kubeadm may run on the node late, and must still read the cluster's configuration.
    configFormat(to) === configFormat(next)
  );
}

/** Leaves out a first hop that only workers have yet to make, if they can all wait for the next. */
export function withoutIdleHop(path: UpgradePath, settings: Settings): UpgradePath {
  const [first, ...later] = path.hops;
  if (first !== path.api.oldest) return path;
  const behind = path.nodeVersions.filter((each) => path.chosen.has(each.name) && needsUpgrade(each, first));
  return behind.length > 0 && behind.every((each) => canSkipMinor(each, first, later[0], settings))
    ? { ...path, hops: later }
    : path;
}

/** The kubeadm of 1.34 removes the annotation, even from a node that is rolled back. An earlier one then fails. */
const isPast = ({ node }: NodeVersions, version: string): boolean =>
  !atLeast(version, '1.34') && node.metadata.annotations?.[CRI_SOCKET_ANNOTATION] === undefined;

/** What the chosen workers have skipped on their way to `to`, and the cluster as the kubeadm of `to` will find it. */
export function skippedMinors(
  start: Snapshot,
  nodeVersions: readonly NodeVersions[],
  { between, chosen }: Pick<UpgradePath, 'between' | 'chosen'>,
  to: string,
): { skipped: SkippedMinor[]; snapshot: Snapshot } {
  const workers = nodeVersions.filter((each) => !each.controlPlane && chosen.has(each.name));
  const needsAnnotation = !clusterConfiguration(start)?.featureGates?.NodeLocalCRISocket;
  const skipped: SkippedMinor[] = [];
  let snapshot = start;
  for (const version of between.filter(
    (each) => isBehind(each, minorOf(to)) && configFormat(each) === configFormat(to),
  )) {
    const minor = minorOf(version);
    const due = workers.filter(
      (each) =>
        // For a kubelet that is past this minor, its kubeadm would only run against a newer cluster.
        !isBehind(minor, minorOf(each.kubelet ?? to)) &&
        needsKubeadm(each, minor) &&
        isBehind(start.hosts?.[each.name]?.configuredBy, minor) &&
        !(needsAnnotation && isPast(each, version)),
    );
    if (due.length === 0) continue;
    const nodes = new Set(due.map(({ name }) => name));
    skipped.push({ to: version, nodes, snapshot });
    snapshot = afterUpgradeNode(snapshot, nodes, version);
  }
  return { skipped, snapshot };
}
