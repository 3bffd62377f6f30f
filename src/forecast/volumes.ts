import { isDefined } from '../base/collections.ts';
import { nameOf } from '../cluster/objects.ts';
import type { Resources } from '../model/objects/catalog.ts';
import type { NodeSelectorTerm } from '../model/objects/meta.ts';
import type { Pod } from '../model/objects/pod.ts';
import type { PersistentVolume } from '../model/objects/workloads.ts';
import { ownerOf } from './owners.ts';

export interface CsiVolume {
  driver: string;
  name: string;
}

/** A folder of the node that a pod can write to, and that no other node has. */
export interface LocalData {
  path: string;
  /** The PersistentVolume that it is claimed through, if any. */
  volume?: PersistentVolume;
  /** False where the input does not show that the pod mounts it for writing. */
  certain: boolean;
}

/** The node's own files, sockets and logs, which a pod finds again wherever it runs. */
const NODE_FILES = [
  /^\/(tmp\/?)?$/,
  /^\/(dev|proc|sys|run|etc|usr|lib|lib64|bin|sbin|boot|var\/run|opt\/cni)(\/|$)/,
  /^\/var\/lib\/(kubelet|docker|containerd|containers|cni|calico)(\/|$)/,
  /\/(logs?|crash|cache)(\/|$)/,
  /\.sock$/,
];
const NOT_FOLDERS = ['Socket', 'CharDevice', 'BlockDevice'];
/** A custom controller decides for itself where its pods run, and what they find there. */
const PLACED_BY_SCHEDULER = ['Deployment', 'StatefulSet', 'ReplicaSet', 'ReplicationController'];

/** Undefined where the pod shows no mount of the volume, as in snapshots of earlier releases. */
function isWritable({ spec = {} }: Pod, volume: string): boolean | undefined {
  const mounts = [...(spec.containers ?? []), ...(spec.initContainers ?? [])]
    .flatMap(({ volumeMounts = [] }) => volumeMounts)
    .filter(({ name }) => name === volume);
  return mounts.length > 0 ? mounts.some(({ readOnly }) => !readOnly) : undefined;
}

/** For each node that states any, the most volumes that each CSI driver can attach. */
export function volumeLimitsOf({ csiNodes = [] }: Resources): Map<string, Map<string, number>> {
  return new Map(
    csiNodes.map((csiNode) => {
      const drivers = csiNode.spec?.drivers ?? [];
      return [nameOf(csiNode), new Map(drivers.map(({ name, allocatable }) => [name, allocatable?.count ?? Infinity]))];
    }),
  );
}

/** What pods' claims are bound to. */
export class Volumes {
  private readonly byClaim: Map<string, PersistentVolume>;

  constructor({ persistentVolumes = [] }: Resources) {
    // A released volume keeps the name of its claim, which a newer volume may be bound to.
    const oldestFirst = persistentVolumes.toSorted(
      (one, other) =>
        (Date.parse(one.metadata.creationTimestamp ?? '') || 0) -
        (Date.parse(other.metadata.creationTimestamp ?? '') || 0),
    );
    this.byClaim = new Map(
      oldestFirst.map((volume) => [`${volume.spec?.claimRef?.namespace}/${volume.spec?.claimRef?.name}`, volume]),
    );
  }

  /** One for each claim; undefined where its volume was not read. */
  claimedBy({ metadata, spec }: Pod): (PersistentVolume | undefined)[] {
    return (spec?.volumes ?? []).flatMap(({ persistentVolumeClaim: claim }) =>
      claim ? [this.byClaim.get(`${metadata.namespace}/${claim.claimName}`)] : [],
    );
  }

  affinitiesOf(pod: Pod): NodeSelectorTerm[][] {
    return this.claimedBy(pod)
      .map((volume) => volume?.spec?.nodeAffinity?.required?.nodeSelectorTerms)
      .filter(isDefined);
  }

  csiVolumesOf(pod: Pod): CsiVolume[] {
    return this.claimedBy(pod).flatMap((volume) =>
      volume?.spec?.csi ? [{ driver: volume.spec.csi.driver, name: nameOf(volume) }] : [],
    );
  }

  localDataOf(pod: Pod): LocalData[] {
    return (pod.spec?.volumes ?? []).flatMap(({ name, hostPath, persistentVolumeClaim: claim }): LocalData[] => {
      const writable = (hostPath ?? claim) && isWritable(pod, name);
      if (writable === false) return [];
      if (hostPath) {
        const isData =
          !NOT_FOLDERS.includes(hostPath.type ?? '') && !NODE_FILES.some((each) => each.test(hostPath.path));
        const counts = isData && PLACED_BY_SCHEDULER.includes(ownerOf(pod)?.kind ?? '');
        return counts ? [{ path: hostPath.path, certain: writable === true }] : [];
      }
      const volume = claim?.readOnly ? undefined : this.byClaim.get(`${pod.metadata.namespace}/${claim?.claimName}`);
      const folder = volume?.spec?.hostPath ?? volume?.spec?.local;
      return folder ? [{ path: folder.path, volume, certain: true }] : [];
    });
  }
}
