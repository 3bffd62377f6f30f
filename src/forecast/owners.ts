import { controllerOf, isFinished, keyOf } from '../cluster/objects.ts';
import { groupBy, isDefined, unique } from '../base/collections.ts';
import { SURGE_MARK } from '../model/marks.ts';
import type { Resources } from '../model/objects/catalog.ts';
import type { Pod } from '../model/objects/pod.ts';
import type { Workload } from '../model/objects/workloads.ts';

export const KINDS_WITHOUT_SCALE = new Set(['DaemonSet', 'Job', 'Node']);

interface Owner {
  kind: string;
  /** `Kind/namespace/name`. */
  ref: string;
}

/** An extra pod of `--surge`. It has no controller, but names its Deployment as an owner. */
export const isExtraPod = (pod: Pod): boolean => pod.metadata.labels?.[SURGE_MARK] !== undefined;

/** A pod's controller, or the Deployment behind its ReplicaSet, found from the template's hash. */
export function ownerOf(pod: Pod): Owner | undefined {
  const controller = isExtraPod(pod) ? pod.metadata.ownerReferences?.[0] : controllerOf(pod);
  if (!controller) return undefined;
  const suffix = `-${pod.metadata.labels?.['pod-template-hash']}`;
  const deployed = controller.kind === 'ReplicaSet' && controller.name.endsWith(suffix);
  const kind = deployed ? 'Deployment' : controller.kind;
  const name = deployed ? controller.name.slice(0, -suffix.length) : controller.name;
  return { kind, ref: `${kind}/${pod.metadata.namespace}/${name}` };
}

/** How a finding names a pod: by its owner, so that replicas share a line. */
export const workloadRef = (pod: Pod): string => ownerOf(pod)?.ref ?? `Pod/${keyOf(pod)}`;

/** The workload whose replicas can replace one another. A Job's pods and a DaemonSet's do not. */
export function replicatedBy(pod: Pod): string | undefined {
  const owner = ownerOf(pod);
  return owner && !KINDS_WITHOUT_SCALE.has(owner.kind) ? owner.ref : undefined;
}

export const isLive = (pod: Pod): boolean => !isFinished(pod) && !pod.metadata.deletionTimestamp;

/** Deployments and StatefulSets by `Owner.ref`. */
export function indexWorkloads({ deployments = [], statefulSets = [] }: Resources): Map<string, Workload> {
  return new Map([
    ...deployments.map((each) => [`Deployment/${keyOf(each)}`, each] as const),
    ...statefulSets.map((each) => [`StatefulSet/${keyOf(each)}`, each] as const),
  ]);
}

interface Scale {
  /** The replicas that the owners want, whether or not all of them are among the pods asked about. */
  scale: number;
  /** Those of them that do not exist. */
  missing: number;
}

/** Returns the scale of some pods' owners. An owner that was not read is assumed to have all of its pods. */
export function createScale(resources: Resources): (pods: Pod[]) => Scale {
  const workloads = indexWorkloads(resources);
  const refOf = (pod: Pod): string | undefined => ownerOf(pod)?.ref;
  const livePods = groupBy((resources.pods ?? []).filter(isLive), refOf);
  return (pods) => {
    const total = { scale: 0, missing: 0 };
    for (const ref of unique(pods.map(refOf)).filter(isDefined)) {
      const live = livePods.get(ref)?.length ?? 0;
      const wanted = workloads.get(ref)?.spec?.replicas ?? live;
      total.scale += wanted;
      total.missing += Math.max(0, wanted - live);
    }
    return total;
  };
}
