import { ApiError } from '../../../src/kube/kube.ts';
import { FakeKube, type Item } from '../../support/fake-kube.ts';
import { healthyResources } from '../../support/index.ts';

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

/** The fake API, with just enough behaviour for the gates: pods start at once, and leases renew on each read. */
export class FakeCluster extends FakeKube {
  /** Each pod that was ever created. */
  readonly created: Item[] = [];
  execs = 0;
  isCut: (node: string, command: string) => boolean = () => false;
  /** The nameserver in each pod's resolv.conf. */
  resolver = '10.96.0.10';
  start: (pod: Item) => Item = (pod) => started(pod, `10.244.9.${this.created.length}`);

  constructor() {
    super();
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

  admit(plural: string, object: Item, old?: Item): Item {
    const { namespace } = object.metadata;
    const home = this.objects.namespaces!.find(({ metadata }) => metadata.name === namespace);
    if (!old && namespace && !home) throw new ApiError(404, 'no such namespace');
    if (!old && home?.metadata.deletionTimestamp) throw new ApiError(403, 'the namespace is being terminated');
    if (plural !== 'pods') return object;
    this.created.push(object);
    return this.start(object);
  }

  remove(plural: string, object: Item): void {
    super.remove(plural, object);
    if (plural !== 'namespaces') return;
    for (const [kind, items] of Object.entries(this.objects))
      this.objects[kind] = items.filter(({ metadata }) => metadata.namespace !== object.metadata.name);
  }

  async request(method: string, path: string, options?: Item): Promise<Item> {
    const reply = await super.request(method, path, options);
    if (method === 'GET' && path.includes('/leases/') && reply.metadata.name !== 'kubeadm-upgrade')
      reply.spec.renewTime = new Date(Date.parse(NOW) + performance.now()).toISOString();
    return reply;
  }

  async text(path: string): Promise<string> {
    this.intercept('GET', path);
    const node = /nodes\/(.+)\/proxy\/(running)?pods/.exec(path)?.[1];
    if (node) return JSON.stringify({ items: this.objects.pods!.filter(({ spec }) => spec.nodeName === node) });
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
}
