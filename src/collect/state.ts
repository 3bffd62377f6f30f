import { groupBy, isDefined } from '../base/collections.ts';
import { count } from '../base/words.ts';
import { withoutDigests } from '../cluster/harmless.ts';
import { clusterConfiguration, sharedKubeletConfig } from '../cluster/kubeadm/config.ts';
import { flattenKubeletConfig } from '../cluster/kubeadm/kubelet.ts';
import { type NodeVersions, nodeVersionsOf } from '../cluster/node-versions.ts';
import { KUBE_COMPONENTS } from '../cluster/objects.ts';
import { imageVersion } from '../cluster/versions.ts';
import type { Kube } from '../kube/kube.ts';
import type { ClusterState } from '../model/history.ts';
import type { ConfigMap } from '../model/objects/catalog.ts';
import type { Pod } from '../model/objects/pod.ts';
import { listResource } from './resources.ts';
import { readVersions } from './versions.ts';

const COMPONENTS = [...KUBE_COMPONENTS, 'etcd', 'kube-proxy', 'coredns'];

/** `1.33.4`, or `1.32.3 (2 nodes), 1.33.4 (1 node)`. */
function tally(versions: (string | undefined)[], noun: string): string {
  const groups = [...groupBy(versions.filter(isDefined).toSorted(), String)];
  return groups
    .map(([version, all]) => (groups.length > 1 ? `${version} (${count(all.length, noun)})` : version))
    .join(', ');
}

function versionsOf(component: string, pods: readonly Pod[]): (string | undefined)[] {
  const running = pods.filter(({ metadata }) => !metadata.deletionTimestamp).map(({ spec }) => spec?.containers?.[0]);
  return running
    .filter((container) => container?.name === component)
    .map((container) => imageVersion(container?.image));
}

/** The versions that run, and kubeadm's and the kubelets' shared settings, without secrets. */
export async function readState(kube: Kube): Promise<{ state: ClusterState; planes: NodeVersions[] }> {
  const configMap = (name: string): Promise<ConfigMap[]> =>
    listResource(kube, 'configMaps', { namespace: 'kube-system', fieldSelector: `metadata.name=${name}` });
  const [snapshot, ...configMaps] = await Promise.all([
    readVersions(kube),
    configMap('kubeadm-config'),
    configMap('kubelet-config'),
  ]);
  snapshot.resources.configMaps = configMaps.flat();
  const nodes = nodeVersionsOf(snapshot);
  const kubelets = nodes.map(({ kubelet }) => kubelet);
  const versions = [
    ...COMPONENTS.map((name) => [name, tally(versionsOf(name, snapshot.resources.pods ?? []), 'pod')]),
    ['kubelet', tally(kubelets, 'node')],
  ];
  const config = { kubeadm: clusterConfiguration(snapshot), kubelet: sharedKubeletConfig(snapshot)?.config };
  const settings = Object.entries(flattenKubeletConfig(config));
  return {
    state: {
      versions: Object.fromEntries(versions.filter(([, found]) => found)),
      // Another run's digests have another key, and would show as changes.
      config: Object.fromEntries(settings.map(([path, value]) => [path, withoutDigests(value)])),
    },
    planes: nodes.filter(({ controlPlane }) => controlPlane),
  };
}
