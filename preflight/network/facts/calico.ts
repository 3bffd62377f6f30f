import type { Permission } from '../../../src/cluster/rbac.ts';
import { atLeast, minorOf } from '../../../src/cluster/versions.ts';
import table from './calico-releases.json' with { type: 'json' };

/** A permission, and the stock ClusterRole that holds it. Each role has a service account of the same name. */
export interface Need extends Permission {
  role: string;
}

type RulesByRole = Partial<Record<string, string[]>>;

interface Change {
  since: string;
  grants?: RulesByRole;
  revokes?: RulesByRole;
  addsCrds?: string[];
  dropsCrds?: string[];
}

export const CALICO_COVERED = `${table.oldest} to ${table.newest}`;

export function isCalicoCovered(version: string): boolean {
  return atLeast(version, table.oldest) && atLeast(table.newest, minorOf(version));
}

const MANAGE = 'create,delete,get,list,update,watch crd.projectcalico.org';

/** Source: manifests/apiserver.yaml at each tag from 3.24.0. It also binds the built-in system:auth-delegator. */
const API_SERVER: Change[] = [
  {
    since: '3.24.0',
    rules: [
      'get,list,watch core namespaces,nodes,pods,serviceaccounts',
      'get,list,watch core configmaps extension-apiserver-authentication',
      'get,list,watch networking.k8s.io networkpolicies',
      'get,list,watch rbac.authorization.k8s.io clusterrolebindings,clusterroles,rolebindings,roles',
      'get,list,watch admissionregistration.k8s.io mutatingwebhookconfigurations,validatingwebhookconfigurations',
      `${MANAGE} bgpconfigurations,bgppeers,blockaffinities,caliconodestatuses,clusterinformations,felixconfigurations`,
      `${MANAGE} globalnetworkpolicies,globalnetworksets,hostendpoints,ipamblocks,ipamconfigs,ippools,ipreservations`,
      `${MANAGE} kubecontrollersconfigurations,networkpolicies,networksets`,
    ],
  },
  { since: '3.26.0', rules: [`${MANAGE} bgpfilters`] },
  { since: '3.29.1', rules: [`${MANAGE} tiers`] },
  {
    since: '3.29.2',
    rules: [
      'get,list,watch admissionregistration.k8s.io validatingadmissionpolicies,validatingadmissionpolicybindings',
    ],
  },
  {
    since: '3.30.4',
    rules: [`${MANAGE} stagedglobalnetworkpolicies,stagedkubernetesnetworkpolicies,stagednetworkpolicies`],
  },
].map(({ since, rules }) => ({ since, grants: { 'calico-apiserver': rules } }));

const upTo = (changes: Change[], version: string): Change[] => changes.filter(({ since }) => atLeast(version, since));

/** A rule reads: verbs, API group, resources and, if it is limited to one, the object's name. */
export function expand(rulesByRole: RulesByRole = {}): Need[] {
  return Object.entries(rulesByRole).flatMap(([role, rules = []]) =>
    rules.flatMap((rule) => {
      const [verbs = '', groupWord = '', resources = '', name] = rule.split(' ');
      const group = groupWord === 'core' ? '' : groupWord;
      return resources
        .split(',')
        .flatMap((resource) => verbs.split(',').map((verb) => ({ role, group, resource, verb, name })));
    }),
  );
}

function grantedBy(changes: Change[]): Need[] {
  const needs = new Map<string, Need>();
  for (const { grants, revokes } of changes) {
    for (const need of expand(revokes)) needs.delete(JSON.stringify(need));
    for (const need of expand(grants)) needs.set(JSON.stringify(need), need);
  }
  return [...needs.values()];
}

/** All that the stock calico.yaml of this release grants. */
export const calicoNeeds = (version: string): Need[] => grantedBy(upTo(table.changes, version));

export const calicoApiServerNeeds = (version: string): Need[] => grantedBy(upTo(API_SERVER, version));

export function calicoCrds(version: string): string[] {
  return upTo(table.changes, version).reduce<string[]>(
    (crds, { addsCrds = [], dropsCrds = [] }) => [...crds.filter((crd) => !dropsCrds.includes(crd)), ...addsCrds],
    [],
  );
}
