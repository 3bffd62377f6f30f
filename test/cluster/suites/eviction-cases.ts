import fc from 'fast-check';

// Generated pods, owners and budgets, for a node that has no kubelet.

export const GHOST = 'ghost';

const STATES = ['Ready', 'Unready', 'Pending', 'Succeeded', 'Failed', 'Unknown', 'Terminating'] as const;
type State = (typeof STATES)[number];
type OwnerKind = 'Deployment' | 'ReplicaSet' | 'StatefulSet' | 'Job' | 'none';

export interface Family {
  owner: OwnerKind;
  /** Replicas that the owner wants and lacks. */
  short: number;
  states: State[];
}

const state = fc.oneof(
  { weight: 6, arbitrary: fc.constant<State>('Ready') },
  { weight: 2, arbitrary: fc.constant<State>('Unready') },
  { weight: 3, arbitrary: fc.constantFrom(...STATES) },
);

const family = fc
  .record({
    owner: fc.constantFrom<OwnerKind>('Deployment', 'Deployment', 'ReplicaSet', 'StatefulSet', 'Job', 'none'),
    short: fc.constantFrom(0, 0, 0, 1),
    states: fc.array(state, { minLength: 1, maxLength: 4 }),
  })
  .map(({ owner, short, states }): Family => ({
    owner,
    // A snapshot holds no ReplicaSets, so without a status it cannot know that one is short.
    short: owner === 'ReplicaSet' ? 0 : short,
    // A StatefulSet's controller would delete a finished pod.
    states: states.map((each) => (owner === 'StatefulSet' && /Succeeded|Failed/.test(each) ? 'Unready' : each)),
  }));

/** A group is the pods that one case's budgets can select. */
export const group = fc.oneof(
  { weight: 3, arbitrary: fc.tuple(family) },
  { weight: 1, arbitrary: fc.tuple(family, family) },
);

const amount = fc.constantFrom<number | string>(0, 1, 1, 2, 3, '0%', '10%', '34%', '50%', '67%', '100%');

const budget = fc.record({
  limit: fc.oneof(
    { weight: 6, arbitrary: fc.record({ minAvailable: amount }) },
    { weight: 6, arbitrary: fc.record({ maxUnavailable: amount }) },
    { weight: 1, arbitrary: fc.constant({}) },
  ),
  policy: fc.constantFrom(undefined, undefined, 'IfHealthyBudget', 'AlwaysAllow'),
  selector: fc.constantFrom('labels', 'labels', 'labels', 'In', 'NotIn', 'Exists', 'DoesNotExist', 'empty', 'absent'),
});

export const budgets = fc.oneof(
  { weight: 5, arbitrary: fc.tuple(budget) },
  { weight: 1, arbitrary: fc.tuple(budget, budget) },
);

type BudgetCase = typeof budget extends fc.Arbitrary<infer Value> ? Value : never;

export interface Place {
  namespace: string;
  group: string;
  /** The group has the namespace to itself, so an empty selector reaches no other. */
  alone: boolean;
}

function selectorOf(kind: string, { group: name, alone }: Place) {
  const matchLabels = { group: name };
  if (kind === 'absent') return undefined;
  if (kind === 'empty' && alone) return {};
  if (kind === 'In') return { matchExpressions: [{ key: 'group', operator: kind, values: [name, 'other'] }] };
  if (kind === 'NotIn') return { matchLabels, matchExpressions: [{ key: 'second', operator: kind, values: ['yes'] }] };
  if (kind.includes('Exist')) return { matchLabels, matchExpressions: [{ key: 'second', operator: kind }] };
  return { matchLabels };
}

export function budgetObject(name: string, { limit, policy, selector }: BudgetCase, place: Place) {
  return {
    metadata: { name, namespace: place.namespace },
    spec: { ...limit, unhealthyPodEvictionPolicy: policy, selector: selectorOf(selector, place) },
  };
}

export function statusOf(podState: State) {
  const ready = podState === 'Ready' || podState === 'Terminating';
  const phase = ready || podState === 'Unready' ? 'Running' : podState;
  return { phase, conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }] };
}
