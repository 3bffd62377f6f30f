import { createHash } from 'node:crypto';
import { ApiError } from '../../../src/kube/kube.ts';
import { pathOf, refTo } from '../../../src/kube/objects.ts';
import { node } from '../../support/index.ts';
import { started } from '../gates/fake-cluster.ts';
import { containersIn, type Item, withDefaults } from './support.ts';

const objectPathOf = (object: Item) => pathOf(refTo(object));
const listPathOf = (object: Item) => pathOf({ ...refTo(object), name: undefined });
const hashOf = (template: Item): string => createHash('sha1').update(JSON.stringify(template)).digest('hex');

/** A stand-in for the API server and for the controllers of DaemonSets and Deployments. */
export class FakeApi {
  readonly server = 'https://127.0.0.1:1';
  objects: Item[] = [];
  /** Each write that was stored, as `METHOD Kind/name`. */
  readonly writes: string[] = [];
  intercept: (method: string, object: Item) => void = () => undefined;
  /** Whether the pod of this image turns Ready. */
  works = (image: string): boolean => Boolean(image);
  canPull = (image: string, on: string): boolean => Boolean(image && on);
  #made = 0;

  constructor(objects: Item[], nodes: string[]) {
    this.objects = nodes.map((name) => ({ apiVersion: 'v1', kind: 'Node', ...node(name) }));
    for (const object of objects) this.#store(object);
    this.reconcile();
  }

  all = (kind: string): Item[] => this.objects.filter((each) => each.kind === kind);
  agents = (): Item[] => this.all('Pod').filter(({ metadata }) => metadata.ownerReferences?.[0].kind === 'DaemonSet');
  /** The version of each node's agent. */
  versions = (): Record<string, string> =>
    Object.fromEntries(this.agents().map(({ spec }) => [spec.nodeName, spec.containers[0].image.split(':v')[1]]));

  #store(given: Item): void {
    const object = withDefaults(given);
    const { metadata } = object;
    metadata.name ??= `${metadata.generateName}${++this.#made}`;
    Object.assign(metadata, { uid: metadata.name, resourceVersion: String(++this.#made) });
    if (object.kind === 'CustomResourceDefinition')
      object.status = { conditions: [{ type: 'Established', status: 'True' }] };
    if (metadata.generateName) {
      const stateOf = ({ image }) =>
        this.canPull(image, object.spec.nodeName)
          ? { terminated: { exitCode: 128 } }
          : { waiting: { reason: 'ErrImagePull', message: `no ${image}` } };
      object.status = { containerStatuses: object.spec.containers.map((each) => ({ state: stateOf(each) })) };
    }
    const isOther = (each: Item) => each.kind !== object.kind || each.metadata.name !== metadata.name;
    this.objects = [...this.objects.filter(isOther), object];
  }

  reconcile(): void {
    const nodes = this.all('Node').map(({ metadata }) => metadata.name);
    for (const workload of [...this.all('DaemonSet'), ...this.all('Deployment')]) {
      const { kind, metadata, spec } = workload;
      const hash = hashOf(spec.template);
      const labels = { ...spec.template.metadata.labels, 'controller-revision-hash': hash };
      const owned = {
        namespace: metadata.namespace,
        labels,
        ownerReferences: [{ kind, name: metadata.name, uid: metadata.uid, controller: true }],
      };
      this.#store({
        apiVersion: 'apps/v1',
        kind: 'ControllerRevision',
        metadata: { ...owned, name: hash },
        revision: this.#made,
      });
      const pods = () => this.all('Pod').filter((pod) => pod.metadata.ownerReferences?.[0].uid === metadata.uid);
      const stale =
        spec.updateStrategy?.type === 'OnDelete'
          ? []
          : pods().filter((pod) => pod.metadata.labels['controller-revision-hash'] !== hash);
      this.objects = this.objects.filter((each) => !stale.includes(each));
      for (const nodeName of kind === 'DaemonSet' ? nodes : nodes.slice(0, 1)) {
        if (pods().some((pod) => pod.spec.nodeName === nodeName)) continue;
        const pod = {
          apiVersion: 'v1',
          kind: 'Pod',
          metadata: { ...owned, name: `${metadata.name}-${nodeName}` },
          spec: { ...spec.template.spec, nodeName },
        };
        this.#store(containersIn([workload]).every(({ image }) => this.works(image)) ? started(pod) : pod);
      }
      const [all, ready] = [pods().length, pods().filter(({ status }) => status).length];
      workload.status = {
        replicas: all,
        updatedReplicas: all,
        availableReplicas: ready,
        desiredNumberScheduled: all,
        updatedNumberScheduled: all,
        numberReady: ready,
      };
    }
  }

  async request(method: string, path: string, { body, query }: Item = {}): Promise<Item> {
    const found = this.objects.find((each) => objectPathOf(each) === path);
    if (!found && method !== 'POST') throw new ApiError(404, 'not found');
    if (method === 'GET') return structuredClone(found);
    const namespace = /namespaces\/([^/]+)\//.exec(path)?.[1];
    const sent = JSON.parse(JSON.stringify(method === 'DELETE' ? found : body));
    const object = { apiVersion: 'v1', kind: 'ConfigMap', ...sent, metadata: { ...sent.metadata, namespace } };
    this.intercept(method, object);
    if (query?.dryRun) return object;
    if (method === 'DELETE') this.objects = this.objects.filter((each) => each !== found);
    else this.#store(object);
    this.writes.push(`${method} ${object.kind}/${object.metadata.name}`);
    this.reconcile();
    return object;
  }

  async list(path: string, { query }: Item = {}): Promise<Item[]> {
    const [key, value] = query?.labelSelector?.split('=') ?? [];
    const isListed = (each: Item) => [listPathOf(each), listPathOf({ ...each, metadata: {} })].includes(path);
    const isSelected = ({ metadata: { labels = {} } }: Item) => !key || (value ? labels[key] === value : key in labels);
    return structuredClone(this.objects.filter(isListed).filter(isSelected));
  }
}
