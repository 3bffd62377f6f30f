import { ApiError, type Kube, type RequestOptions } from '../../../src/kube/kube.ts';
import { healthyResources } from '../../support/index.ts';

// An API server in memory, with just enough behaviour for the gates: pods start at once and leases renew on each read.

// eslint-disable-next-line @typescript-eslint/no-explicit-any
type Item = any;

export const LONG_AGO = '2026-01-15T11:00:00Z';
export const NOW = '2026-01-15T12:00:00Z';

export function started(pod: Item, podIP = '192.0.2.10', startedAt = LONG_AGO): Item {
  const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: startedAt }];
  const containerStatuses = [{ name: 'main', ready: true, state: { running: { startedAt } } }];
  return { ...pod, status: { phase: 'Running', podIP, conditions, containerStatuses } };
}

export const lease = (namespace: string, name: string, renewTime = NOW, holderIdentity = 'cp_1'): Item => ({
  metadata: { namespace, name },
  spec: { holderIdentity, renewTime, leaseDurationSeconds: 15 },
});

function isSelected({ metadata, spec }: Item, { labelSelector = '', fieldSelector = '' }: Item = {}): boolean {
  const node = /^spec\.nodeName=(.*)/.exec(fieldSelector)?.[1];
  if (node && spec?.nodeName !== node) return false;
  return (labelSelector.match(/[^,(]+(\(.*\))?/g) ?? []).every((term: string) => {
    const [key, operator, value] = term.split(/(!=|=| in )/);
    const actual = metadata.labels?.[key!];
    if (operator === ' in ') return value!.slice(1, -1).split(',').includes(actual);
    return operator ? (actual === value) === (operator === '=') : actual !== undefined;
  });
}

export class FakeCluster implements Kube {
  readonly server = 'https://127.0.0.1:1';
  readonly objects: Record<string, Item[]>;
  /** Each pod that was ever created. */
  readonly created: Item[] = [];
  execs = 0;
  /** Lets a test refuse a request. */
  intercept: (method: string, path: string) => void = () => undefined;
  isCut: (node: string, command: string) => boolean = () => false;
  /** The nameserver in each pod's resolv.conf. */
  resolver = '10.96.0.10';
  start: (pod: Item) => Item = (pod) => started(pod, `10.244.9.${this.created.length}`);

  constructor() {
    const { nodes, pods, services, namespaces, deployments, daemonSets } = healthyResources();
    this.objects = {
      ...{ nodes, services, namespaces, deployments, daemonsets: daemonSets },
      ...{ secrets: [], networkpolicies: [], events: [], statefulsets: [], configmaps: [], apiservices: [] },
      globalnetworkpolicies: [],
      pods: pods.map((pod, index) => started(pod, `10.244.0.${index}`)),
      leases: [
        ...nodes.map(({ metadata }) => lease('kube-node-lease', metadata.name)),
        ...['kube-scheduler', 'kube-controller-manager'].map((name) => lease('kube-system', name)),
      ],
    };
  }

  private locate(method: string, path: string) {
    this.intercept(method, path);
    const [, namespace, kind, name] = /v1(?:\/namespaces\/([^/]+)(?=\/))?\/([a-z]+)(?:\/([^/]+))?$/.exec(path)!;
    const items = this.objects[kind!]!.filter(({ metadata }) => !namespace || metadata.namespace === namespace);
    return { namespace, kind: kind!, items, item: items.find(({ metadata }) => metadata.name === name) };
  }

  private empty(namespace: string): void {
    for (const [kind, items] of Object.entries(this.objects)) {
      this.objects[kind] = items.filter(({ metadata }) => metadata.namespace !== namespace);
    }
  }

  async request(method: string, path: string, { body }: Item = {}): Promise<Item> {
    const { namespace, kind, items, item } = this.locate(method, path);
    if (method === 'POST') {
      const home = this.objects.namespaces!.find(({ metadata }) => metadata.name === namespace);
      if (namespace && !home) throw new ApiError(404, 'no such namespace');
      if (home?.metadata.deletionTimestamp) throw new ApiError(403, 'the namespace is being terminated');
      if (items.some(({ metadata }) => metadata.name === body.metadata.name)) throw new ApiError(409, 'exists');
      const object = { ...body, metadata: { ...body.metadata, namespace } };
      if (kind === 'pods') this.created.push(object);
      return this.objects[kind]!.push(kind === 'pods' ? this.start(object) : object);
    }
    if (!item) throw new ApiError(404, 'not found');
    if (method === 'PUT') Object.assign(item, body, { metadata: { ...body.metadata, namespace } });
    if (method === 'DELETE') this.objects[kind] = this.objects[kind]!.filter((each) => each !== item);
    if (method === 'DELETE' && kind === 'namespaces') this.empty(item.metadata.name);
    if (kind === 'leases') item.spec.renewTime = new Date(Date.parse(NOW) + performance.now()).toISOString();
    return structuredClone(item);
  }

  async list(path: string, options?: RequestOptions): Promise<Item[]> {
    return structuredClone(this.locate('GET', path).items.filter((item) => isSelected(item, options?.query)));
  }

  async text(path: string): Promise<string> {
    this.intercept('GET', path);
    return path.endsWith('/metrics') ? `process_start_time_seconds ${Date.parse(LONG_AGO) / 1000}\n` : 'ok';
  }

  async exec({ pod }: { pod: string }, [, , script]: string[]) {
    this.execs++;
    const pods = this.objects.pods!;
    const node = pods.find(({ metadata }) => metadata.name === pod).spec.nodeName;
    const replies = [...script!.matchAll(/^try (\d+) (.*) &$/gm)].map(([, id, command]) => {
      if (this.isCut(node, command!)) return `path ${id} 143`;
      if (command!.startsWith('nslookup')) return `path ${id} 0 Name: ${command!.split(' ')[2]} Address: 10.96.0.1`;
      if (/^nc |\/dev\/null/.test(command!)) return `path ${id} 0`;
      if (command!.includes(':443/')) return `path ${id} 1 wget: server returned error: HTTP/1.0 400 Bad Request`;
      return `path ${id} 0 ${pods.find(({ status }) => command!.includes(`/${status.podIP}:`)).metadata.name}`;
    });
    return { code: 0, stdout: [`resolver ${this.resolver}`, ...replies].join('\n'), stderr: '' };
  }

  async watch(): Promise<void> {}

  close(): void {}
}
