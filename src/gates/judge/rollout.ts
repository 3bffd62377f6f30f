import { nameOf } from '../../cluster/objects.ts';
import { listOf } from '../../base/words.ts';
import type { LivePod, LiveWorkload } from '../../model/objects/live.ts';
import type { Agents } from '../state.ts';
import { isLeaving, isServing, nodeOf, isRolledOut, describeUnready, isObserved } from '../../cluster/pod-state.ts';
import type { Scope } from '../scope.ts';
import { verdict, type Verdict } from '../verdict.ts';

export function judgeDaemonSet(
  { daemonSet, pods }: Agents,
  { leftOut, outOfService }: Pick<Scope, 'leftOut' | 'outOfService'>,
): Verdict {
  const name = nameOf(daemonSet);
  const proven = [`${name} is rolled out and Ready`];
  if (isRolledOut(daemonSet)) return verdict({ proven });
  if (!isObserved(daemonSet)) return verdict({ problems: [`${name} has changed, and its rollout has not begun`] });

  const { desiredNumberScheduled: desired = 0, updatedNumberScheduled: updated = 0 } = daemonSet.status ?? {};
  if (desired === 0) return verdict({ problems: [`${name} is scheduled on no node`] });

  const unready = pods.filter((pod) => !isServing(pod));
  const counted = unready.filter((pod) => !leftOut.has(nodeOf(pod)));
  if (counted.length > 0) return verdict({ problems: describeUnready(name, counted) });
  const withoutPod = outOfService.map(nameOf).filter((node) => !pods.some((pod) => nodeOf(pod) === node));
  if (pods.length + withoutPod.length < desired)
    return verdict({ problems: [`${name} has ${pods.length} of its ${desired} pods`] });
  if (updated >= desired) return verdict({ proven });

  // Neither of these rollouts would ever finish, and every agent that counts is Ready.
  const progress = `${name} is up to date on ${updated} of ${desired} nodes`;
  const ready = [`${name} is Ready`];
  if (daemonSet.spec?.updateStrategy?.type === 'OnDelete') {
    return verdict({ proven: ready, notes: [`${progress}: its update strategy is OnDelete.`] });
  }
  const awaited = [...unready.map(nodeOf), ...(pods.length < desired ? withoutPod : [])];
  if (awaited.length > 0) {
    return verdict({ proven: ready, notes: [`${progress}: its rollout waits for ${listOf(awaited)}.`] });
  }
  return verdict({ problems: [`${progress}`] });
}

/** Every replica is of the current template and Ready, and no older one is left. Exempt pods need not be Ready. */
export function judgeDeployment(
  deployment: LiveWorkload,
  pods: readonly LivePod[],
  isExempt: (pod: LivePod) => boolean = () => false,
): Verdict {
  const name = nameOf(deployment);
  const wanted = deployment.spec?.replicas ?? 1;
  const { replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = deployment.status ?? {};
  const down = pods.filter((pod) => !isLeaving(pod) && !isServing(pod));
  const unready = down.filter((pod) => !isExempt(pod));
  const exempt = down.length - unready.length;

  if (wanted === 0) return verdict({ problems: [`${name} is scaled to 0 replicas`] });
  if (!isObserved(deployment)) return verdict({ problems: [`${name} has changed, and its rollout has not begun`] });
  if (updatedReplicas >= wanted && replicas <= updatedReplicas && availableReplicas >= wanted) {
    return verdict({ proven: [`${name} is rolled out`] });
  }
  if (exempt > 0 && unready.length === 0 && availableReplicas + exempt >= wanted) {
    return verdict({
      notes: [`${name} lacks ${exempt} of its ${wanted} replicas for a node that is out of service.`],
    });
  }
  const progress = `${name} has ${availableReplicas} of ${wanted} replicas available, and ${updatedReplicas} up to date`;
  return verdict({ problems: unready.length > 0 ? describeUnready(name, unready) : [progress] });
}
