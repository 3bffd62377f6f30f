import { kubeletVersion } from '../cluster/objects.ts';
import { atLeast } from '../cluster/versions.ts';
import type { Node } from '../model/objects/node.ts';
import type { Pod } from '../model/objects/pod.ts';
import type { Workload } from '../model/objects/workloads.ts';
import { managerOf, type Tally } from './budgets.ts';
import { isExtraPod, ownerOf } from './owners.ts';
import { hostPortsOf } from './requests.ts';
import type { Volumes } from './volumes.ts';

const SHAREABLE = ['ReadWriteMany', 'ReadOnlyMany'];

/** Why a second copy of the pod must not run beside it. Undefined where one may. */
export function whyNoSurge(pod: Pod, owner: Workload | undefined, volumes: Volumes): string | undefined {
  if (!owner || ownerOf(pod)?.kind !== 'Deployment' || isExtraPod(pod)) return 'it is not a Deployment';
  const { strategy, template } = owner.spec ?? {};
  if (strategy?.type === 'Recreate') return 'its strategy is Recreate';
  if (Number.parseInt(String(strategy?.rollingUpdate?.maxSurge)) === 0) return 'its maxSurge is 0';
  if (template?.spec?.nodeName) return 'it names its node';
  if (pod.spec?.hostNetwork || hostPortsOf(pod).length > 0) return "it uses its node's ports";
  if (volumes.localDataOf(pod).length > 0) return 'it keeps data on its node';
  // Which of a volume's modes the claim asked for is not known, so any mode for a single node rules it out.
  const shareable = volumes
    .claimedBy(pod)
    .every((volume) => volume?.spec?.accessModes?.every((mode) => SHAREABLE.includes(mode)));
  return shareable ? undefined : 'its volume is for one node at a time';
}

/** Until kubernetes/kubernetes#103414, a pod with no controller stopped a budget that counts replicas from counting. */
export function breaksBudget(tallies: readonly Tally[], node: Node): boolean {
  const countsReplicas = tallies.some(({ budget }) => typeof budget.spec?.minAvailable !== 'number');
  return countsReplicas && !atLeast(kubeletVersion(node) ?? '1.23', '1.23');
}

/** One more healthy pod would let one go. An operator's budget is never bypassed. */
export function isLiftedBySurge([tally, ...others]: readonly Tally[]): boolean {
  if (!tally || others.length > 0 || tally.failure || managerOf(tally)) return false;
  return tally.healthy === tally.desired && tally.fullStrength === tally.desired;
}
