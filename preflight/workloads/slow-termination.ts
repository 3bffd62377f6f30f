import { lines, sh } from '../../src/base/shell.ts';
import { count, duration } from '../../src/base/words.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { aboutRisks, ignoreFlag, objectsOf, risksOf, type Risks } from './fates.ts';

/** What a drain needs besides the slowest pod's shutdown. */
const MARGIN_SECONDS = 300;
const LONGEST_TIMEOUT_SECONDS = 168 * 3600;

const workloads = (risks: Risks): string => count(objectsOf(risks).length, 'workload');

function stuck(context: CheckContext): Draft[] {
  return aboutRisks(context, risksOf(context, 'stuck-terminating'), (risks) => {
    const { namespace = 'default', name } = risks[0].fate.pod.metadata;
    return {
      message: `Pods of ${workloads(risks)} are stuck Terminating`,
      impact: 'A drain waits until they are gone, and so would time out.',
      fix: lines(
        "A finalizer waits for the controller that set it; without one, the node's kubelet cannot stop the pod. See which:",
        sh`  kubectl -n ${namespace} describe pod ${name}`,
        `Or let the drain continue without waiting for it, with ${ignoreFlag(risks)}.`,
      ),
    };
  });
}

function finalizers(context: CheckContext): Draft[] {
  return aboutRisks(context, risksOf(context, 'finalizer'), (risks) => ({
    message: `Pods of ${workloads(risks)} have a finalizer`,
    impact: 'If nothing removes it after the eviction, the drain times out.',
    fix: `Check that the controller that set it is running. With ${ignoreFlag(risks)}, the drain waits only for the grace period.`,
  }));
}

function longGrace(context: CheckContext): Draft[] {
  return aboutRisks(context, risksOf(context, 'long-grace-period'), (risks) => {
    const longest = risks.reduce((most, { seconds = 0 }) => Math.max(most, seconds), 0);
    return {
      message: `Pods of ${workloads(risks)} have a grace period longer than the drain's timeout`,
      impact: 'If one uses it all, the drain times out.',
      fix: `Unless they stop sooner, add --drain-timeout ${duration(Math.min(longest + MARGIN_SECONDS, LONGEST_TIMEOUT_SECONDS))}.`,
    };
  });
}

export const slowTermination: Check = {
  id: 'slow-termination',
  title: 'Pods that take too long to stop',
  looksAt: 'The finalizers and grace period of each pod to be evicted, and pods that are Terminating already.',
  why: 'A drain ends only when its pods are gone. A pod that is still there a minute after its grace period blocks. A finalizer on a running pod, or a grace period above --drain-timeout, is a warning.',
  fix: 'Fix the controller that should remove the finalizer, or raise --drain-timeout. A drain waits for a pod that this check ignores only until its grace period is over.',
  needs: ['nodes', 'pods'],
  run: (context) => [stuck, finalizers, longGrace].flatMap((find) => find(context)),
};
