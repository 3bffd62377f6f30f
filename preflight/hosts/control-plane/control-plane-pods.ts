import { sh } from '../../../src/base/shell.ts';
import { count } from '../../../src/base/words.ts';
import { componentPods, conditionOf, isReady, refOf } from '../../../src/cluster/objects.ts';
import type { Pod } from '../../../src/model/objects/pod.ts';
import type { Check, CheckContext, Draft } from '../../check.ts';
import { COMPONENTS } from '../edits/manifest-edits.ts';
import { nodesByName } from '../support.ts';

/** A restart of the API server takes the others down for a moment, so only trouble that has lasted blocks. */
const LASTING_RESTARTS = 5;
const LASTING_MS = 5 * 60 * 1000;

function troubleOf(pod: Pod, now: number): { state: string; lasting: boolean } | undefined {
  const ready = conditionOf(pod, 'Ready');
  const container = pod.status?.containerStatuses?.find((each) => each.state?.waiting ?? each.state?.terminated);
  const reason = container?.state?.waiting?.reason ?? container?.state?.terminated?.reason;
  if (!reason && (!ready || isReady(pod))) return undefined;
  const restarts = container?.restartCount;
  const lasting =
    /Image|Create.*Error/.test(reason ?? '') ||
    (reason === 'CrashLoopBackOff' && (restarts ?? LASTING_RESTARTS) >= LASTING_RESTARTS) ||
    (!isReady(pod) && now - Date.parse(ready?.lastTransitionTime ?? '') > LASTING_MS);
  return { state: [reason ?? 'not Ready', ...(restarts ? [count(restarts, 'restart')] : [])].join('\t'), lasting };
}

function run(context: CheckContext): Draft[] {
  const { snapshot } = context;
  const system = snapshot.resources.pods?.filter(({ metadata }) => metadata.namespace === 'kube-system') ?? [];
  const pods = COMPONENTS.flatMap((component) => componentPods(system, component));
  if (pods.length === 0) return context.skip("the control plane's pods were not read");
  const nodes = nodesByName(context);
  return pods.flatMap((pod): Draft[] => {
    const { name, labels } = pod.metadata;
    const on = pod.spec?.nodeName ?? '';
    const node = nodes.get(on);
    const trouble = troubleOf(pod, Date.parse(snapshot.takenAt));
    // The pods of a node that is down say nothing new.
    if (!trouble || !node || !isReady(node)) return [];
    return [
      {
        severity: trouble.lasting ? 'blocker' : 'warning',
        message: `The control-plane pod ${name} is down`,
        nodes: [on],
        objects: [refOf('Pod', pod)],
        evidence: [`${name}\t${trouble.state}`],
        impact:
          labels?.component === 'etcd'
            ? 'kubeadm restarts each member in turn, and with one down already that can lose the quorum.'
            : 'kubeadm waits for each component to start, and gives up after minutes.',
        fix: `${trouble.lasting ? 'Fix it first.' : 'It may only be restarting; if so, plan again in a minute.'} Its log should say why:\n${sh`  kubectl -n kube-system logs ${name} --tail 30`}`,
      },
    ];
  });
}

export const controlPlanePods: Check = {
  id: 'control-plane-pods',
  title: 'The control plane is up',
  looksAt:
    'The pods of etcd, the API servers, the controller managers and the schedulers, as the API shows them. It needs no SSH.',
  why: 'With several control planes, one can fail for weeks unnoticed. The upgrade then restarts the ones that were still working.',
  fix: 'Read the log of the pod, and fix it before the upgrade.',
  needs: ['nodes', 'pods'],
  run,
};
