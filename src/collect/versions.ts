import { UsageError } from '../base/errors.ts';
import type { Kube } from '../kube/kube.ts';
import { objectsOnce, systemConfigMap, unlessForbidden } from '../kube/objects.ts';
import { type Snapshot, SNAPSHOT_FORMAT } from '../model/snapshot.ts';
import { listResource } from './resources.ts';

export function emptySnapshot(): Snapshot {
  return {
    kind: 'UpgradeSnapshot',
    formatVersion: SNAPSHOT_FORMAT,
    takenAt: new Date().toISOString(),
    resources: {},
    gaps: [],
  };
}

/** Just the nodes and kube-system's pods: enough to know every version. */
export async function readVersions(kube: Kube): Promise<Snapshot> {
  const [nodes, pods] = await Promise.all([
    listResource(kube, 'nodes', {}),
    listResource(kube, 'pods', { namespace: 'kube-system' }),
  ]);
  return { ...emptySnapshot(), resources: { nodes, pods } };
}

export async function requireKubeadm(kube: Kube): Promise<void> {
  const isAbsent = objectsOnce(kube)
    .get(systemConfigMap('kubeadm-config'))
    .then((found) => !found);
  // A refusal proves nothing either way, and the checks will report it.
  if (await unlessForbidden(isAbsent))
    throw new UsageError(
      `The cluster at ${kube.server} has no kubeadm-config ConfigMap, so kubeadm did not build it; check --context, or upgrade it with the tool that did.`,
    );
}
