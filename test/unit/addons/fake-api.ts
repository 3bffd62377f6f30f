import { createHash } from 'node:crypto';
import { refTo } from '../../../src/kube/objects.ts';
import { FakeKube } from '../../support/fake-kube.ts';
import { node } from '../../support/index.ts';
import { started } from '../gates/fake-cluster.ts';
import { containersIn, type Item, withDefaults } from './support.ts';

const pluralOf = (object: Item): string => refTo(object).resource.plural;
const hashOf = (template: Item): string => createHash('sha1').update(JSON.stringify(template)).digest('hex');

/** The fake API, with stand-ins for the controllers of DaemonSets and Deployments. */
export class FakeApi extends FakeKube {
  /** Each write that was stored, as `METHOD Kind/name`. */
  readonly writes: string[] = [];
  /** Runs before each write, and may throw. */
  beforeWrite: (object: Item) => void = () => undefined;
  afterWrite: () => void = () => undefined;
  /** Whether the pod of this image turns Ready. */
  works = (image: string): boolean => Boolean(image);
  canPull = (image: string, on: string): boolean => Boolean(image && on);
  #made = 0;

  constructor(objects: Item[], nodes: string[]) {
    super({ nodes: nodes.map((name) => ({ apiVersion: 'v1', kind: 'Node', ...node(name) })) });
    for (const object of objects) this.#store(object);
    this.reconcile();
  }

  get everything(): Item[] {
    return Object.values(this.objects).flat();
  }

  all = (kind: string): Item[] => this.everything.filter((each) => each.kind === kind);
  agents = (): Item[] => this.all('Pod').filter(({ metadata }) => metadata.ownerReferences?.[0].kind === 'DaemonSet');
  /** The version of each node's agent. */
  versions = (): Record<string, string> =>
    Object.fromEntries(this.agents().map(({ spec }) => [spec.nodeName, spec.containers[0].image.split(':v')[1]]));

  admit(plural: string, given: Item): Item {
    const object = { apiVersion: 'v1', kind: plural === 'configmaps' ? 'ConfigMap' : 'Pod', ...given };
    this.beforeWrite(object);
    return this.#complete(object);
  }

  remove(plural: string, object: Item): void {
    this.beforeWrite(object);
    super.remove(plural, object);
  }

  written(method: string, _path: string, { kind, metadata }: Item): void {
    this.writes.push(`${method} ${kind}/${metadata.name}`);
    this.reconcile();
    this.afterWrite();
  }

  /** As the API server and the kubelet fill an object in. */
  #complete(given: Item): Item {
    const object = withDefaults(given);
    const { metadata } = object;
    metadata.name ??= `${metadata.generateName}${++this.#made}`;
    metadata.uid = metadata.name;
    if (object.kind === 'CustomResourceDefinition')
      object.status = { conditions: [{ type: 'Established', status: 'True' }] };
    if (metadata.generateName) {
      const stateOf = ({ image }) =>
        this.canPull(image, object.spec.nodeName)
          ? { terminated: { exitCode: 128 } }
          : { waiting: { reason: 'ErrImagePull', message: `no ${image}` } };
      object.status = { containerStatuses: object.spec.containers.map((each) => ({ state: stateOf(each) })) };
    }
    return object;
  }

  #store(given: Item): void {
    const object = this.#complete(given);
    const others = (this.objects[pluralOf(object)] ?? []).filter(
      ({ metadata }) => metadata.name !== object.metadata.name,
    );
    this.objects[pluralOf(object)] = [...others, object];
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
        revision: ++this.#made,
      });
      const pods = () => this.all('Pod').filter((pod) => pod.metadata.ownerReferences?.[0].uid === metadata.uid);
      const stale =
        spec.updateStrategy?.type === 'OnDelete'
          ? []
          : pods().filter((pod) => pod.metadata.labels['controller-revision-hash'] !== hash);
      this.objects.pods = this.all('Pod').filter((each) => !stale.includes(each));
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
}
