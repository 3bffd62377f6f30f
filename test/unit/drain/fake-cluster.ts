import { ApiError, type Kube, type RequestOptions } from '../../../src/kube/kube.ts';
import type { Resources } from '../../../src/model/objects/catalog.ts';
import type { Node } from '../../../src/model/objects/node.ts';
import type { Pod } from '../../../src/model/objects/pod.ts';

const LISTS = { poddisruptionbudgets: 'budgets', daemonsets: 'daemonSets', statefulsets: 'statefulSets' };

function merge(target: object, patch: object): void {
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) Reflect.deleteProperty(target, key);
    else if (typeof value === 'object' && !Array.isArray(value)) merge((target[key] ??= {}), value);
    else if (value !== undefined) target[key] = value;
  }
}

/** A stand-in for the API server: lists, Node patches with their version check, and evictions that remove the pod. */
export function fakeCluster(resources: Resources & { nodes: Node[]; pods: Pod[] }, gitVersion = 'v1.32.3') {
  const watchers = new Set<() => void>();
  const cluster = {
    resources,
    version: 1,
    patches: [] as object[],
    evictions: [] as { apiVersion: string; metadata: { name: string }; deleteOptions: object }[],
    lists: [] as string[],
    /** Runs before each request, and may throw or change the cluster. */
    before: undefined as ((method: string, path: string) => void) | undefined,
    changed: () => watchers.forEach((wake) => wake()),
    node: (name: string) => resources.nodes.find(({ metadata }) => metadata.name === name)!,
  };

  async function request(method: string, path: string, { body }: RequestOptions = {}) {
    cluster.before?.(method, path);
    if (path === '/version') return { gitVersion };
    if (path.endsWith('/eviction')) {
      const eviction = body as (typeof cluster.evictions)[number];
      cluster.evictions.push(eviction);
      resources.pods = resources.pods.filter(({ metadata }) => metadata.name !== eviction.metadata.name);
      cluster.changed();
      return {};
    }
    const node = cluster.node(path.split('/').at(-1)!);
    if (!node) throw new ApiError(404, 'not found');
    if (method === 'GET')
      return structuredClone({ ...node, metadata: { ...node.metadata, resourceVersion: `${cluster.version}` } });
    const {
      metadata: { resourceVersion, ...metadata },
      spec,
    } = body as { metadata: { resourceVersion: string }; spec: object };
    if (resourceVersion !== `${cluster.version}`) throw new ApiError(409, 'the object has been modified');
    cluster.patches.push(body as object);
    return merge(node, { metadata, spec });
  }

  async function list(path: string, { query }: RequestOptions = {}) {
    cluster.before?.('LIST', path);
    const plural = path.split('/').at(-1)!;
    const namespace = /namespaces\/([^/]+)\//.exec(path)?.[1];
    const onNode = query?.fieldSelector?.toString().replace('spec.nodeName=', '');
    cluster.lists.push([plural, namespace, onNode].filter(Boolean).join(' '));
    const items: Pod[] = resources[LISTS[plural] ?? plural] ?? [];
    return structuredClone(
      items.filter(
        ({ metadata, spec }) =>
          (!namespace || metadata.namespace === namespace) && (!onNode || spec?.nodeName === onNode),
      ),
    );
  }

  function watch(_path: string, wake: () => void, { signal }: RequestOptions) {
    watchers.add(wake);
    wake();
    return new Promise((resolve) => signal?.addEventListener('abort', resolve));
  }

  return Object.assign(cluster, { kube: { request, list, watch } as unknown as Kube });
}
