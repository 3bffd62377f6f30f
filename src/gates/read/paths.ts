import { hasStatus, type Kube, type RequestOptions } from '../../kube/kube.ts';
import type { LabelSelector } from '../../model/objects/meta.ts';

const CORE = '/api/v1';
const GROUPS = {
  nodes: CORE,
  namespaces: CORE,
  pods: CORE,
  services: CORE,
  secrets: CORE,
  events: CORE,
  daemonsets: '/apis/apps/v1',
  deployments: '/apis/apps/v1',
  leases: '/apis/coordination.k8s.io/v1',
  networkpolicies: '/apis/networking.k8s.io/v1',
};
export type Kind = keyof typeof GROUPS;

export function pathOf(kind: Kind, namespace?: string, name?: string): string {
  const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
  return `${GROUPS[kind]}${scope}/${kind}${name ? `/${encodeURIComponent(name)}` : ''}`;
}

/** One object, or undefined if it does not exist. */
export async function find<Item>(kube: Kube, path: string, options?: RequestOptions): Promise<Item | undefined> {
  try {
    return await kube.request<Item>('GET', path, options);
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}

export function selectorText({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): string {
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator === 'Exists') return key;
    return operator === 'DoesNotExist' ? `!${key}` : `${key} ${operator.toLowerCase()} (${values.join()})`;
  });
  return [...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`), ...expressions].join();
}
