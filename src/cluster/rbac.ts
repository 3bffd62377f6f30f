import { groupBy, unique } from '../base/collections.ts';
import type { Resources } from '../model/objects/catalog.ts';
import type { PolicyRule, Role, RoleBinding } from '../model/objects/rbac.ts';
import { matchesSelector } from './selectors.ts';

export interface ServiceAccount {
  namespace: string;
  name: string;
}

/** One request, as the API server's authorizer sees it. */
export interface Permission {
  verb: string;
  /** Empty for the core group. */
  group: string;
  /** With its subresource, if any: `nodes/status`. */
  resource: string;
  name?: string;
  /** Absent for a request across the whole cluster. */
  namespace?: string;
}

export const userOf = ({ namespace, name }: ServiceAccount): string => `system:serviceaccount:${namespace}:${name}`;

export function groupsOf({ namespace }: ServiceAccount): string[] {
  return ['system:serviceaccounts', `system:serviceaccounts:${namespace}`, 'system:authenticated'];
}

function binds(binding: RoleBinding, account: ServiceAccount): boolean {
  return (binding.subjects ?? []).some(({ kind, name, namespace }) => {
    if (kind === 'User') return name === userOf(account);
    if (kind === 'Group') return groupsOf(account).includes(name);
    const accountNamespace = namespace || binding.metadata.namespace;
    return kind === 'ServiceAccount' && name === account.name && accountNamespace === account.namespace;
  });
}

/** A live cluster has filled in an aggregated role's rules, but a manifest has not. */
function withAggregated(role: Role, clusterRoles: readonly Role[]): PolicyRule[] {
  const reached = new Set([role]);
  for (const { aggregationRule } of reached) {
    for (const selector of aggregationRule?.clusterRoleSelectors ?? []) {
      for (const other of clusterRoles) if (matchesSelector(selector, other.metadata.labels)) reached.add(other);
    }
  }
  return [...reached].flatMap(({ rules }) => rules ?? []);
}

function rulesOf(
  { roleRef, metadata: binding }: RoleBinding,
  { roles = [], clusterRoles = [] }: Resources,
): PolicyRule[] {
  if (roleRef.kind === 'Role') {
    const role = roles.find(
      ({ metadata }) => metadata.name === roleRef.name && metadata.namespace === binding.namespace,
    );
    return role?.rules ?? [];
  }
  const role = clusterRoles.find(({ metadata }) => metadata.name === roleRef.name);
  return role ? withAggregated(role, clusterRoles) : [];
}

export function ruleAllows(rule: PolicyRule, { verb, group, resource, name = '' }: Permission): boolean {
  const hasOneOf = (list: string[] | undefined, ...wanted: string[]): boolean =>
    list?.some((each) => each === '*' || wanted.includes(each)) ?? false;
  const subresource = resource.split('/')[1];
  return (
    hasOneOf(rule.verbs, verb) &&
    hasOneOf(rule.apiGroups, group) &&
    hasOneOf(rule.resources, resource, ...(subresource ? [`*/${subresource}`] : [])) &&
    (!rule.resourceNames?.length || rule.resourceNames.includes(name))
  );
}

type Access = (permission: Permission) => boolean;

function accessThrough(resources: Resources, reaches: (binding: RoleBinding) => boolean): Access {
  const grants = (bindings: RoleBinding[] = []): { namespace?: string; rules: PolicyRule[] }[] =>
    bindings
      .filter(reaches)
      .map((binding) => ({ namespace: binding.metadata.namespace, rules: rulesOf(binding, resources) }));
  const everywhere = grants(resources.clusterRoleBindings);
  const namespaced = grants(resources.roleBindings);
  return (permission) =>
    [...everywhere, ...namespaced.filter(({ namespace }) => namespace && namespace === permission.namespace)].some(
      ({ rules }) => rules.some((rule) => ruleAllows(rule, permission)),
    );
}

/** What RBAC lets a service account do, through every binding that reaches it. */
export function accessOf(resources: Resources, account: ServiceAccount): Access {
  return accessThrough(resources, (binding) => binds(binding, account));
}

/** What RBAC lets every member of a group do. */
export function accessOfGroup(resources: Resources, group: string): Access {
  const groups = [group, 'system:authenticated'];
  return accessThrough(resources, ({ subjects = [] }) =>
    subjects.some(({ kind, name }) => kind === 'Group' && groups.includes(name)),
  );
}

/** Rules that grant exactly these permissions, with resources that need the same verbs sharing a rule. */
export function rulesFor(permissions: readonly Permission[]): PolicyRule[] {
  const byResource = groupBy(permissions, ({ group, resource, name }) => JSON.stringify([group, resource, name]));
  const resources = [...byResource.values()].map((same) => ({
    ...(same[0] as Permission),
    verbs: unique(same.map(({ verb }) => verb)).sort(),
  }));
  const byVerbs = groupBy(resources, ({ group, name, verbs }) => JSON.stringify([group, name, verbs]));
  return [...byVerbs.values()].map((same) => {
    const { group, name, verbs } = same[0] as (typeof resources)[number];
    const rule = { apiGroups: [group], resources: same.map(({ resource }) => resource).sort(), verbs };
    return name ? { ...rule, resourceNames: [name] } : rule;
  });
}
