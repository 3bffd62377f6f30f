import type { Resources } from '../../../src/model/objects/catalog.ts';
import { API_KINDS } from '../../../src/model/objects/kinds.ts';
import { FakeKube, type Item } from '../../support/fake-kube.ts';

/** The fake API, with a record of what a drain sends. A new pod stays Pending. */
export class DrainedCluster extends FakeKube {
  readonly kube = this;
  readonly patches: object[] = [];
  readonly evictions: Item[] = [];
  /** Runs before each request, and may throw or change the cluster. */
  before?: (method: string, path: string) => void;
  /** What an eviction does to a pod. By default it is gone at once. */
  onEvict = (name: string): unknown => this.removePod(name);

  constructor(resources: Resources, gitVersion = 'v1.32.3') {
    super(Object.fromEntries(Object.entries(resources).map(([name, list]) => [API_KINDS[name]?.plural ?? name, list])));
    this.gitVersion = gitVersion;
    this.intercept = (method, path, body) => {
      this.before?.(method, path);
      if (method === 'PATCH') this.patches.push(body);
    };
  }

  pod = (name: string) => this.objects.pods!.find(({ metadata }) => metadata.name === name);
  node = (name: string) => this.objects.nodes!.find(({ metadata }) => metadata.name === name);
  removePod = (name: string) => this.remove('pods', this.pod(name));

  admit(_plural: string, { metadata, spec }: Item): Item {
    const stamped = { ...metadata, uid: metadata.name, creationTimestamp: new Date().toISOString() };
    return { metadata: stamped, spec, status: { phase: 'Pending' } };
  }

  evict(pod: Item, eviction: Item): void {
    this.evictions.push(eviction);
    this.onEvict(pod.metadata.name);
  }
}
