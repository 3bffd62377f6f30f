import { conditionOf, isFinished, isReady, nameOf } from '../../cluster/objects.ts';
import { groupBy } from '../../base/collections.ts';
import type { Node } from '../../model/objects/node.ts';
import { redactText } from '../../base/redact.ts';
import { listOf } from '../../base/words.ts';
import type { CniState, Controller } from '../state.ts';
import { isLeaving } from '../../cluster/pod-state.ts';
import { waitsForNode, type Scope } from '../scope.ts';
import { combine, verdict, type Verdict } from '../verdict.ts';
import { judgeDaemonSet } from './rollout.ts';

/** What the kubelet or the CNI says is wrong with a node, if anything. */
export function nodeTrouble(node: Node): string | undefined {
  if (!isReady(node)) return redactText(`not Ready: ${conditionOf(node, 'Ready')?.message ?? 'no status'}`);
  const network = conditionOf(node, 'NetworkUnavailable');
  return network?.status === 'True'
    ? redactText(`network unavailable: ${network.message ?? network.reason}`)
    : undefined;
}

function judgeNodes(nodes: readonly Node[]): Verdict {
  const unready = nodes.filter((node) => !isReady(node));
  const problems = [...groupBy(unready, nodeTrouble)].map(
    ([trouble, group]) => `${listOf(group.map(nameOf))} ${group.length === 1 ? 'is' : 'are'} ${trouble}`,
  );
  return verdict({ problems });
}

// One replica does the work. On a single node, cilium-operator's second one is always Pending.
function judgeController({ deployment, pods }: Controller, scope: Scope): Verdict {
  const name = nameOf(deployment);
  if (deployment.spec?.replicas === 0) return verdict({ notes: [`${name} is scaled to 0 replicas.`] });
  if (deployment.status?.availableReplicas) return verdict({ proven: [`${name} is available`] });
  const staying = pods.filter((pod) => !isLeaving(pod) && !isFinished(pod));
  return staying.length > 0 && staying.every((pod) => waitsForNode(pod, scope))
    ? verdict({ notes: [`${name} is down for a node that is out of service.`] })
    : verdict({ problems: [`${name} has no available replica`] });
}

/** `expected` names the CNI's DaemonSet as the run first found it. */
export function judgeCni(cni: CniState | undefined, scope: Scope, expected: string | undefined): Verdict {
  const nodes = combine(judgeNodes(scope.judged), verdict({ notes: scope.notes }));
  if (cni)
    return combine(
      judgeDaemonSet(cni.agents, scope),
      nodes,
      ...cni.controllers.map((each) => judgeController(each, scope)),
    );
  if (expected) return combine(verdict({ problems: [`the DaemonSet ${expected} has been deleted`] }), nodes);
  const notes = ['The CNI is not Calico, Cilium or Flannel, so its agents are not checked: the probes decide.'];
  return combine(nodes, verdict({ notes, proven: ['every node reports its network ready'] }));
}
