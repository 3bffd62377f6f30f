import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import { redactText } from '../../base/redact.ts';
import { isFinished, nameOf } from '../../cluster/objects.ts';
import { addressesOf, isLeaving, runningSince, troubleOf } from '../../cluster/pod-state.ts';
import { PROBE_DEADLINE_SECONDS, PROBE_PORT, PROBE_SECURITY, PROBE_SERVER } from '../../cluster/probe.ts';
import { hasStatus, type Kube } from '../../kube/kube.ts';
import { objectsOnce, type Objects } from '../../kube/objects.ts';
import { PROBE_LABEL, STATE_NAME } from '../../model/marks.ts';
import type { LivePod } from '../../model/objects/live.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Settings } from '../../settings/index.ts';
import { prepareNamespace, type ProbeNamespace } from './namespace.ts';
import { remove, removeLabelled, removeNamespaces } from './remove.ts';

export const PROBE_CONTAINER = 'probe';

interface ProbeSpec {
  name: string;
  node: Node;
  /** The value of the probe label, which marks the objects of this run. */
  run: string;
  image: string;
  pullSecrets: readonly string[];
}

/** The `app.kubernetes.io` labels, the owner, the limits and the two probes are for Kyverno's and Gatekeeper's sample policies. */
export function probePod({ name, node, run, image, pullSecrets }: ProbeSpec): object {
  const { name: nodeName, uid } = node.metadata;
  const listens = { tcpSocket: { port: PROBE_PORT } };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      labels: {
        [PROBE_LABEL]: run,
        'app.kubernetes.io/name': `${STATE_NAME}-probe`,
        'app.kubernetes.io/managed-by': STATE_NAME,
        // A service mesh's sidecar would answer in place of the network.
        'sidecar.istio.io/inject': 'false',
      },
      annotations: { 'linkerd.io/inject': 'disabled' },
      ownerReferences: uid && [{ apiVersion: 'v1', kind: 'Node', name: nodeName, uid }],
    },
    spec: {
      nodeName,
      tolerations: [{ operator: 'Exists' }],
      restartPolicy: 'Never',
      activeDeadlineSeconds: PROBE_DEADLINE_SECONDS,
      terminationGracePeriodSeconds: 0,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      imagePullSecrets: pullSecrets.map((secret) => ({ name: secret })),
      containers: [
        {
          name: PROBE_CONTAINER,
          image,
          imagePullPolicy: 'IfNotPresent',
          command: ['sh', '-c', PROBE_SERVER],
          securityContext: { ...PROBE_SECURITY, runAsGroup: PROBE_SECURITY.runAsUser },
          resources: {
            // Asking for nothing, it is admitted on a full node, and takes no room from the pods that a drain moves.
            requests: { cpu: '0', memory: '0', 'ephemeral-storage': '0' },
            limits: { cpu: '200m', memory: '128Mi', 'ephemeral-storage': '64Mi' },
          },
          readinessProbe: listens,
          // It never runs: on a broken network it would end the very pod that shows the fault.
          livenessProbe: { ...listens, initialDelaySeconds: PROBE_DEADLINE_SECONDS },
        },
      ],
    },
  };
}

/** A probe that its node refuses at once is not created again sooner than this. */
const RETRY_MS = 5_000;
/** On a large cluster the focus moves on, and the probes that it leaves behind are removed. */
const UNUSED_MS = 60_000;

export interface ProbeStatus {
  running: LivePod[];
  /** Why a node has no running probe, by its name. */
  silent: Map<string, string>;
  /** The probes that exist and do not run. */
  stuck: LivePod[];
  notes: string[];
}

/** By node name. A probe that was started under another stamp is replaced. */
type Wanted = ReadonlyMap<string, { node: Node; stamp: string }>;

export const REFUSED = 'its pod was refused';

interface Probe {
  name: string;
  stamp: string;
  createdAt: number;
  usedAt: number;
}

/** The probe pods of one run. They are kept between gates, and replaced when they are gone, dead or out of date. */
export class ProbePods {
  readonly run = randomBytes(4).toString('hex');
  readonly selector = `${PROBE_LABEL}=${this.run}`;
  private readonly api: Objects;
  private readonly settings: Settings;
  private readonly probes = new Map<string, Probe>();
  /** Gates of several nodes can run at once, and must not each create the same probe. */
  private readonly inTurn = pLimit(1);
  private prepared?: ProbeNamespace;
  private serial = 0;
  private state: 'unused' | 'used' | 'prepared' | 'closed' = 'unused';

  constructor(kube: Kube, settings: Settings) {
    this.api = objectsOnce(kube);
    this.settings = settings;
  }

  /** Makes sure that each node has a probe that was started under the stamp given for it. Does not wait. */
  async ensure(wanted: Wanted): Promise<ProbeStatus> {
    try {
      return await this.inTurn(() => this.refresh(wanted));
    } catch (error) {
      if (!hasStatus(error, 400, 403, 422)) throw error;
      const silent = new Map([...wanted.keys()].map((node) => [node, `${REFUSED}: ${redactText(error.message)}`]));
      return { running: [], silent, stuck: [], notes: [] };
    }
  }

  has(node: string): boolean {
    return this.probes.has(node);
  }

  close(): Promise<void> {
    return this.inTurn(async () => {
      if (this.state === 'unused') return;
      this.state = 'closed';
      await removeLabelled(this.api, this.selector, this.prepared?.namespace ?? this.settings.probeNamespace);
      await removeNamespaces(this.api);
    });
  }

  private async refresh(wanted: Wanted): Promise<ProbeStatus> {
    if (this.state === 'closed') throw new Error('The gates have been closed.');
    if (this.state !== 'prepared') await this.prepare();
    const pods = await this.api.list('pods', { namespace: this.prepared?.namespace, labelSelector: this.selector });
    const byName = new Map(pods.filter((pod) => !isLeaving(pod)).map((pod) => [nameOf(pod), pod]));
    await this.removeOutdated(wanted, byName);

    const status: ProbeStatus = { running: [], silent: new Map(), stuck: [], notes: [] };
    for (const node of wanted.keys()) {
      const pod = byName.get(this.probes.get(node)?.name ?? '');
      if (pod && runningSince(pod) && addressesOf(pod).length > 0) status.running.push(pod);
      else status.silent.set(node, pod ? troubleOf(pod) : 'its pod is being created');
      if (pod && status.silent.has(node)) status.stuck.push(pod);
    }
    await this.createMissing(wanted, status);
    return { ...status, notes: this.prepared?.notes ?? [] };
  }

  /** Another run that is still alive loses its probes too, and makes new ones. */
  private async prepare(): Promise<void> {
    this.state = 'used';
    this.prepared = await prepareNamespace(this.api, this.settings, this.run);
    await removeLabelled(this.api, `${PROBE_LABEL},${PROBE_LABEL}!=${this.run}`, this.prepared.namespace);
    this.state = 'prepared';
  }

  private async removeOutdated(wanted: Wanted, pods: ReadonlyMap<string, LivePod>): Promise<void> {
    const now = performance.now();
    for (const [node, probe] of this.probes) {
      const pod = pods.get(probe.name);
      if (wanted.has(node)) probe.usedAt = now;
      const outOfDate = wanted.has(node) ? wanted.get(node)?.stamp !== probe.stamp : now - probe.usedAt > UNUSED_MS;
      const dead = pod !== undefined && isFinished(pod) && now - probe.createdAt > RETRY_MS;
      if (pod && !outOfDate && !dead) continue;
      this.probes.delete(node);
      // Whoever took the pod may have taken the policy, the secrets and the namespace as well.
      if (!pod) this.prepared = undefined;
    }
    const kept = new Set([...this.probes.values()].map(({ name }) => name));
    const unwanted = [...pods.values()].filter((pod) => !kept.has(nameOf(pod)));
    await Promise.all(unwanted.map((pod) => remove(this.api, 'pods', pod)));
  }

  private async createMissing(wanted: Wanted, status: ProbeStatus): Promise<void> {
    const missing = [...wanted].filter(([node]) => !this.probes.has(node));
    if (missing.length === 0) return;
    const { namespace, pullSecrets } = (this.prepared ??= await prepareNamespace(this.api, this.settings, this.run));
    const creations = missing.map(async ([nodeName, { node, stamp }]) => {
      const name = `probe-${this.run}-${++this.serial}`;
      const body = probePod({ name, node, run: this.run, image: this.settings.probeImage, pullSecrets });
      try {
        await this.api.create({ resource: 'pods', namespace }, body);
        this.probes.set(nodeName, { name, stamp, createdAt: performance.now(), usedAt: performance.now() });
      } catch (error) {
        if (!hasStatus(error, 400, 403, 404, 422, 500)) throw error;
        // Also the passing state of a new namespace, until it has its default ServiceAccount.
        status.silent.set(nodeName, `${REFUSED}: ${redactText(error.message).replaceAll(name, 'probe')}`);
        this.prepared = undefined;
      }
    });
    // Every request has ended before the turn does, so that close() finds whatever was created.
    const failure = (await Promise.allSettled(creations)).find((each) => each.status === 'rejected');
    if (failure) throw failure.reason;
  }
}
