import { execFileSync } from 'node:child_process';
import { parse } from 'yaml';
import { contains, parseCidr } from '../../../src/cluster/ranges/cidr.ts';
import { evictionVerdict, isAccepted, tallyBudgets } from '../../../src/forecast/budgets.ts';
import { ApiError } from '../../../src/kube/kube.ts';
import { KINDS } from '../../../src/model/objects/kinds.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import { trim } from '../../../src/read/trim/index.ts';
import { FakeCluster } from '../gates/fake-cluster.ts';
import { named, TUNNEL } from './course.ts';

const isIn = (address: string, { spec }) => contains(parseCidr(spec.cidr)!, parseCidr(address)!);
const isUnready = ({ status }) => status.conditions[0].status !== 'True';

/** A stand-in for a cluster with Calico: pods that go are replaced at once, with an address from an open pool. */
export class FakeCalico extends FakeCluster {
  /** Each pod that has gone, as `evicted NAME` or `deleted NAME`. */
  readonly gone: string[] = [];
  readonly violations: string[] = [];
  /** The settings that kube-proxy read at each restart. */
  readonly proxyStarts: { clusterCIDR: string; detectLocalMode: string }[] = [];
  /** Whether calico-node leaves a closed pool without a restart. */
  followsPools = true;
  /** Runs after each request that writes, and may throw. */
  afterWrite: (method: string, path: string) => void = () => undefined;
  readonly #first: Snapshot;
  #addresses = 0;

  constructor(snapshot: Snapshot) {
    super();
    this.#first = snapshot;
    for (const [name, { plural }] of Object.entries(KINDS)) this.objects[plural] = snapshot.resources[name] ?? [];
    for (const budget of this.objects.poddisruptionbudgets) delete budget.status;
    const blocks = ['192.168.171.64/26', '192.168.242.64/26'].map((cidr, index) => ({
      metadata: { name: `block-${index}` },
      spec: { cidr, allocations: [null] },
    }));
    Object.assign(this.objects, { ipamblocks: blocks, blockaffinities: structuredClone(blocks) });
  }

  snapshot(): Snapshot {
    const lists = Object.entries(KINDS).map(([name, { plural }]) => [
      name,
      ['configMaps', 'ipPools', 'installations'].includes(name)
        ? this.objects[plural].flatMap((each) => trim(name as 'nodes', each) ?? [])
        : this.objects[plural],
    ]);
    return structuredClone({ ...this.#first, resources: Object.fromEntries(lists) });
  }

  config = (name: string) => parse(Object.values<string>(named(this.objects.configmaps, name).data)[0]);
  get manager() {
    return this.#first.hosts!.cp.manifests!.find(({ name }) => name === 'kube-controller-manager')!;
  }

  /** What the network's gates would fail on. */
  get isBroken(): boolean {
    const { ippools, pods } = this.objects;
    const ownPods = pods.filter(({ metadata }) => metadata.namespace === 'kube-system');
    return ippools.some((pool) => isIn('192.168.72.130', pool)) || ownPods.some(isUnready);
  }

  editManifest(expression: string): void {
    const input = this.manager.args!.join('\n');
    this.manager.args = execFileSync('sed', ['-E', expression], { input, encoding: 'utf8' }).split('\n');
  }

  #address(): string {
    const pool = this.objects.ippools.find(({ spec }) => !spec.disabled);
    return pool.spec.cidr.replace(/0\.0\/\d+$/, `200.${++this.#addresses}`);
  }

  #moveTunnel({ metadata: { annotations } }): void {
    const isOpen = this.objects.ippools.some((pool) => !pool.spec.disabled && isIn(annotations[TUNNEL], pool));
    if (!isOpen) annotations[TUNNEL] = this.#address();
  }

  #replace(pod, how: string): void {
    this.gone.push(`${how} ${pod.metadata.name}`);
    if (pod.metadata.name.startsWith('calico-node')) this.#moveTunnel(named(this.objects.nodes, pod.spec.nodeName));
    const podIP = pod.spec.hostNetwork ? pod.status.podIP : this.#address();
    const status = { phase: 'Running', podIP, conditions: [{ type: 'Ready', status: 'True' }] };
    const next = { ...pod, metadata: { ...pod.metadata, uid: podIP }, status };
    this.objects.pods = [
      ...this.objects.pods.filter((each) => each !== pod),
      ...(pod.metadata.ownerReferences ? [next] : []),
    ];
  }

  remove(plural, object): void {
    if (plural === 'pods') this.#replace(object, 'deleted');
    else super.remove(plural, object);
  }

  evict(pod): void {
    const { pods, deployments, poddisruptionbudgets: budgets } = this.objects;
    if (this.isBroken) this.violations.push(`${pod.metadata.name} was evicted on a broken network`);
    if (!isAccepted(evictionVerdict(pod, tallyBudgets({ pods, deployments, budgets }).get(pod) ?? [])))
      throw new ApiError(429, "Cannot evict pod as it would violate the pod's disruption budget.");
    this.#replace(pod, 'evicted');
  }

  written(method, path): void {
    if (path.includes('/leases')) return;
    if (path.endsWith('/daemonsets/kube-proxy')) this.proxyStarts.push(this.config('kube-proxy'));
    if (this.followsPools) for (const node of this.objects.nodes) this.#moveTunnel(node);
    for (const { metadata, spec, status } of this.objects.pods) {
      const isRouted = spec.hostNetwork || this.objects.ippools.some((pool) => isIn(status.podIP, pool));
      if (!isRouted) this.violations.push(`${metadata.name} lost its route at ${method} ${path}`);
    }
    this.afterWrite(method, path);
  }
}
