import { keyOf, nameOf, refOf } from '../../src/cluster/objects.ts';
import { ignoreValue } from '../../src/cluster/ignore.ts';
import { managerOf, type Tally } from '../../src/forecast/budgets.ts';
import { groupOf, qualified } from '../../src/model/objects/kinds.ts';
import type { Budget } from '../../src/model/objects/workloads.ts';
import type { Remedy } from '../../src/model/remedy.ts';
import { lines, sh } from '../../src/base/shell.ts';
import { count } from '../../src/base/words.ts';
import { managedBy } from '../../src/cluster/managers.ts';

export function patchBudget({ metadata }: Budget, spec: object): string {
  return sh`  kubectl -n ${metadata.namespace ?? 'default'} patch pdb ${metadata.name} --type merge -p ${JSON.stringify({ spec })}`;
}

/** Leaves `keep` pods protected during a drain. Never for a budget that an operator manages. */
export function relax({ budget: { metadata, spec } }: Tally, keep: number): Remedy {
  // A budget may set only one of the two.
  const fields = [
    { path: ['spec', 'minAvailable'], from: spec?.minAvailable, to: Math.max(0, keep) },
    { path: ['spec', 'maxUnavailable'], from: spec?.maxUnavailable },
  ];
  return {
    title: 'Relax the budget during drains',
    changes: [{ type: 'edit', resource: 'budgets', namespace: metadata.namespace, name: metadata.name, fields }],
    price:
      keep > 0
        ? `A drain may then leave only ${count(keep, 'healthy pod')}.`
        : 'A drain may then leave no healthy pod for a while.',
    temporary: true,
    managedBy: managedBy(metadata),
  };
}

/** Commands that save and delete budgets of one namespace, and then bring them back. */
export function removeAndRestore(budgets: Budget[]): string {
  const namespace = budgets[0]?.metadata.namespace ?? 'default';
  const names = budgets.map(nameOf);
  const file = `pdb-${namespace}-${names[0]}.yaml`;
  return lines(
    sh`  kubectl -n ${namespace} get pdb ${names} -o yaml > ${file}`,
    sh`  kubectl -n ${namespace} delete pdb ${names}`,
    'and restore afterwards:',
    sh`  kubectl create -f ${file}`,
  );
}

/** The command that shows how an operator sees things. */
export function showStatus({ budget, operator }: Tally): string | undefined {
  const [owner] = budget.metadata.ownerReferences ?? [];
  const resource = operator?.status ?? (owner && qualified(owner.kind.toLowerCase(), groupOf(owner.apiVersion ?? '')));
  return resource && sh`  kubectl -n ${budget.metadata.namespace ?? 'default'} get ${resource}`;
}

export const leaveAlone = (tally: Tally): string =>
  `Leave the budget as it is: ${managerOf(tally)} manages it, and may be guarding data with it.`;

/** For an operator's budget that allows nothing, where we know of no advice for that operator. */
export function operatorAdvice(tally: Tally): string {
  const status = showStatus(tally);
  const ignore = ignoreValue('pdb-blockers', refOf('PodDisruptionBudget', tally.budget));
  return lines(
    `${leaveAlone(tally)} Its resource sets the replicas and the budget${status ? ':' : '.'}`,
    status,
    `If the operator allows the eviction by itself during a drain, add --ignore ${ignore}, and the drain waits for it.`,
  );
}

export function budgetRow({ budget, healthy, desired }: Tally): string {
  const { minAvailable, maxUnavailable } = budget.spec ?? {};
  const floor = minAvailable === undefined ? 'no limit set' : `minAvailable ${minAvailable}`;
  const limit = maxUnavailable === undefined ? floor : `maxUnavailable ${maxUnavailable}`;
  return `budget ${keyOf(budget)}\t${limit}: ${desired} needed, ${healthy} healthy`;
}
