import { hasStatus, type Kube, type Query, type RequestOptions } from '../../kube/kube.ts';
import type { LabelSelector } from '../../model/objects/meta.ts';
import type { LivePod, LiveWorkload } from '../objects.ts';

const CORE = '/api/v1';
const GROUPS = {
  nodes: CORE,
  namespaces: CORE,
  pods: CORE,
  services: CORE,
  secrets: CORE,
  events: CORE,
  configmaps: CORE,
  daemonsets: '/apis/apps/v1',
  deployments: '/apis/apps/v1',
  statefulsets: '/apis/apps/v1',
  endpointslices: '/apis/discovery.k8s.io/v1',
  apiservices: '/apis/apiregistration.k8s.io/v1',
  leases: '/apis/coordination.k8s.io/v1',
  networkpolicies: '/apis/networking.k8s.io/v1',
  globalnetworkpolicies: '/apis/crd.projectcalico.org/v1',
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

function selectorText({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): string {
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator === 'Exists') return key;
    return operator === 'DoesNotExist' ? `!${key}` : `${key} ${operator.toLowerCase()} (${values.join()})`;
  });
  return [...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`), ...expressions].join();
}

/** An API server whose etcd is away takes requests and never answers them. */
const READ_SECONDS = 10;
const LIST_SECONDS = 30;

/** The reads of one gate. Each has a time limit, and ends when the run is interrupted. */
export interface Reader {
  get<Item>(kind: Kind, namespace: string | undefined, name: string): Promise<Item | undefined>;
  list<Item>(kind: Kind, namespace?: string, query?: Query): Promise<Item[]>;
  text(path: string, query?: Query): Promise<string>;
}

export function createReader(kube: Kube, signal?: AbortSignal): Reader {
  return {
    get: (kind, namespace, name) => find(kube, pathOf(kind, namespace, name), { timeoutSeconds: READ_SECONDS, signal }),
    list: (kind, namespace, query) =>
      kube.list(pathOf(kind, namespace), {
        query,
        timeoutSeconds: LIST_SECONDS,
        signal,
        mirrorAs: namespace || query ? undefined : 'whole',
      }),
    text: (path, query) => kube.text(path, { query, timeoutSeconds: READ_SECONDS, signal }),
  };
}

export function podsOf(reader: Reader, workload: LiveWorkload): Promise<LivePod[]> {
  return reader.list('pods', workload.metadata.namespace, { labelSelector: selectorText(workload.spec?.selector) });
}
