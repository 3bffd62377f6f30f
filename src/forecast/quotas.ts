import { groupBy } from '../base/collections.ts';
import { keyOf } from '../cluster/objects.ts';
import { meetsRequirement } from '../cluster/selectors.ts';
import type { Resources } from '../model/objects/catalog.ts';
import type { Container, Pod } from '../model/objects/pod.ts';
import type { ResourceQuota } from '../model/objects/workloads.ts';
import { addAmounts, limitsOf, parseAmounts, requestsOf, type Amounts } from './requests.ts';

/** A quota on one of these refuses a pod with any container that does not state it. */
const MUST_BE_STATED = /^(?:(requests|limits)\.)?(cpu|memory)$/;

interface Account {
  quota: ResourceQuota;
  hard: Amounts;
  used: Amounts;
}

const containersOf = ({ spec = {} }: Pod): Container[] => [...(spec.containers ?? []), ...(spec.initContainers ?? [])];

/** Under every name that a quota can give it. */
function usageOf(pod: Pod): Amounts {
  const usage: Amounts = { 'count/pods': 1000 };
  for (const [name, amount] of Object.entries(requestsOf(pod))) usage[name] = usage[`requests.${name}`] = amount;
  for (const [name, amount] of Object.entries(limitsOf(pod))) usage[`limits.${name}`] = amount;
  return usage;
}

function isInScope({ spec }: ResourceQuota, pod: Pod): boolean {
  const { priorityClassName, activeDeadlineSeconds } = pod.spec ?? {};
  const { cpu, memory } = requestsOf(pod);
  const [bestEffort, terminating] = [!cpu && !memory, activeDeadlineSeconds !== undefined];
  const scopes: Record<string, boolean> = {
    BestEffort: bestEffort,
    NotBestEffort: !bestEffort,
    Terminating: terminating,
    NotTerminating: !terminating,
  };
  const stated = [
    ...(spec?.scopes ?? []).map((scopeName) => ({ scopeName, operator: 'Exists' })),
    ...(spec?.scopeSelector?.matchExpressions ?? []),
  ];
  return stated.every(({ scopeName, ...requirement }) =>
    scopeName === 'PriorityClass'
      ? meetsRequirement({ key: 'class', ...requirement }, priorityClassName ? { class: priorityClassName } : {})
      : scopes[scopeName],
  );
}

/** The API server's quota admission, as pods are deleted and their replacements created. */
export class Quotas {
  private readonly accounts: Map<string | undefined, Account[]>;
  private readonly limitRanges: Resources['limitRanges'];

  constructor({ resourceQuotas = [], limitRanges }: Resources) {
    const accounts = resourceQuotas.map((quota) => {
      return { quota, hard: parseAmounts(quota.status?.hard), used: parseAmounts(quota.status?.used) };
    });
    this.accounts = groupBy(accounts, ({ quota }) => quota.metadata.namespace);
    this.limitRanges = limitRanges;
  }

  /** Records that such a pod has been created (1) or deleted (-1). */
  count(pod: Pod, change: 1 | -1): void {
    for (const { used } of this.over(pod)) addAmounts(used, usageOf(pod), change);
  }

  /** Why one more such pod could not be created. */
  refusal(pod: Pod): string | undefined {
    for (const { quota, hard, used } of this.over(pod)) {
      const usage = usageOf(pod);
      for (const [name, most] of Object.entries(hard)) {
        const wanted = usage[name] ?? 0;
        if (this.leavesOut(pod, name)) return `ResourceQuota ${keyOf(quota)} needs ${name} on every container`;
        if (wanted > 0 && (used[name] ?? 0) + wanted > most) return `ResourceQuota ${keyOf(quota)} is out of ${name}`;
      }
    }
    return undefined;
  }

  private over(pod: Pod): Account[] {
    return this.accounts.get(pod.metadata.namespace)?.filter(({ quota }) => isInScope(quota, pod)) ?? [];
  }

  /** A pod can be older than its quota. Its replacement gets a LimitRange's defaults, so unread ones may fix it. */
  private leavesOut(pod: Pod, name: string): boolean {
    const [, side, resource] = MUST_BE_STATED.exec(name) ?? [];
    if (!resource || !this.limitRanges || pod.spec?.resources) return false;
    const states = (limits?: object, requests?: object): boolean =>
      resource in { ...limits, ...(side !== 'limits' && requests) };
    if (containersOf(pod).every(({ resources }) => states(resources?.limits, resources?.requests))) return false;
    return !this.limitRanges
      .filter(({ metadata }) => metadata.namespace === pod.metadata.namespace)
      .some(({ spec }) => spec?.limits?.some((limit) => states(limit.default, limit.defaultRequest)));
  }
}
