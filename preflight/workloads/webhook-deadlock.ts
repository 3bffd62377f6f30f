import { groupBy, isDefined, unique } from '../../src/base/collections.ts';
import { lines, sh } from '../../src/base/shell.ts';
import { listOf } from '../../src/base/words.ts';
import { isCordonedByUs, keyOf } from '../../src/cluster/objects.ts';
import { matchesSelector } from '../../src/cluster/selectors.ts';
import { forecastDrains, type NodeForecast } from '../../src/forecast/forecast.ts';
import { isLive } from '../../src/forecast/owners.ts';
import { isSettling } from '../../src/forecast/settling.ts';
import type { Pod } from '../../src/model/objects/pod.ts';
import type { Webhook } from '../../src/model/objects/workloads.ts';
import type { Snapshot } from '../../src/model/snapshot.ts';
import { type Check, type CheckContext, type Draft, drainsOf } from '../check.ts';
import { fewRows } from '../hosts/support.ts';
import {
  CORDONING,
  createCoverage,
  evicting,
  type Need,
  needsOfRun,
  needsOfSetUp,
  replacing,
} from './webhook-coverage.ts';

interface Hook {
  kind: 'ValidatingWebhookConfiguration' | 'MutatingWebhookConfiguration';
  configuration: string;
  /** Its place in the configuration's list. */
  index: number;
  webhook: Webhook;
}

/** A Service with the fail-closed webhooks that depend on it. */
interface Backend {
  namespace: string;
  name: string;
  hooks: Hook[];
  exists: boolean;
  readyEndpoints: number;
  /** The one node that holds every ready endpoint, if there is such a node. */
  onlyNode?: string;
  readyPods: Pod[];
  /** A pod for it is starting, or waits for a node that a run has cordoned. */
  returning: boolean;
}

function failClosedHooks({ resources }: Snapshot): Hook[] {
  const kinds = [
    ['ValidatingWebhookConfiguration', resources.validatingWebhooks],
    ['MutatingWebhookConfiguration', resources.mutatingWebhooks],
  ] as const;
  return kinds
    .flatMap(([kind, configurations = []]) =>
      configurations.flatMap(({ metadata, webhooks = [] }) =>
        webhooks.map((webhook, index) => ({ kind, configuration: metadata.name, index, webhook })),
      ),
    )
    .filter(({ webhook }) => webhook.failurePolicy !== 'Ignore');
}

/** A webhook behind a URL or an ExternalName runs outside the cluster, where no drain reaches it. */
function findBackends(snapshot: Snapshot): Backend[] {
  const { services = [], endpointSlices = [], pods = [], nodes = [] } = snapshot.resources;
  const awaitsOurNode = (pod: Pod): boolean => !pod.spec?.nodeName && nodes.some(isCordonedByUs);
  const byService = groupBy(failClosedHooks(snapshot), ({ webhook }) => JSON.stringify(webhook.clientConfig?.service));

  return [...byService.values()].flatMap((hooks) => {
    const { namespace, name } = hooks[0]?.webhook.clientConfig?.service ?? {};
    const service = services.find((each) => keyOf(each) === `${namespace}/${name}`);
    if (!namespace || !name || service?.spec?.type === 'ExternalName') return [];

    const ready = endpointSlices
      .filter(
        ({ metadata }) => metadata.namespace === namespace && metadata.labels?.['kubernetes.io/service-name'] === name,
      )
      .flatMap(({ endpoints = [] }) => endpoints)
      .filter(({ conditions }) => conditions?.ready !== false);
    const neighbours = pods.filter(({ metadata }) => metadata.namespace === namespace);
    const podOf = (endpoint: (typeof ready)[number]): Pod | undefined =>
      neighbours.find(({ metadata }) => metadata.name === endpoint.targetRef?.name);
    const hosts = unique(ready.map((endpoint) => endpoint.nodeName ?? podOf(endpoint)?.spec?.nodeName));
    const selector = service?.spec?.selector && { matchLabels: service.spec.selector };
    const selected = neighbours.filter((pod) => isLive(pod) && matchesSelector(selector, pod.metadata.labels));
    return {
      namespace,
      name,
      hooks,
      exists: service !== undefined,
      readyEndpoints: ready.length,
      onlyNode: hosts.length === 1 ? hosts[0] : undefined,
      readyPods: hosts.length === 1 ? unique(ready.map(podOf).filter(isDefined)) : [],
      returning: selected.some((pod) => awaitsOurNode(pod) || isSettling(pod, Date.parse(snapshot.takenAt))),
    };
  });
}

/** A webhook, and the requests that it can refuse. */
interface Obstruction extends Hook {
  covers: string[];
}

/** We cannot evaluate CEL, so a webhook with matchConditions may well let our requests pass. */
const isCertain = ({ webhook }: Hook): boolean => !webhook.matchConditions?.length;

function setPolicy(hooks: Hook[], value: 'Ignore' | 'Fail'): string[] {
  return hooks.map(({ kind, configuration, index }) => {
    const patch = JSON.stringify([{ op: 'add', path: `/webhooks/${index}/failurePolicy`, value }]);
    return sh`  kubectl patch ${kind.toLowerCase()} ${configuration} --type json -p ${patch}`;
  });
}

function failOpen(hooks: Hook[]): string {
  return lines(
    'Or let requests pass unchecked while it is down:',
    ...setPolicy(hooks, 'Ignore'),
    'and restore that afterwards:',
    ...setPolicy(hooks, 'Fail'),
  );
}

function about({ namespace, name }: Backend, hooks: Obstruction[], state: string): Pick<Draft, 'evidence' | 'objects'> {
  const rows = hooks.map(
    (hook) =>
      `webhook ${hook.webhook.name}\t${isCertain(hook) ? 'must admit' : 'subject to its matchConditions, must admit'} ${listOf(hook.covers, 4)}`,
  );
  return {
    evidence: [`Service ${namespace}/${name}\t${state}`, ...fewRows(rows)],
    objects: [
      ...unique(hooks.map(({ kind, configuration }) => `${kind}/${configuration}`)),
      `Service/${namespace}/${name}`,
    ],
  };
}

function deadBackend(backend: Backend, hooks: Obstruction[]): Draft {
  const { namespace, name, exists, returning } = backend;
  return {
    ...about(backend, hooks, exists ? `no ready endpoint${returning ? ' yet' : ''}` : 'does not exist'),
    severity: hooks.some(isCertain) && !returning ? 'blocker' : 'warning',
    message: `A fail-closed webhook has no backend at ${namespace}/${name}`,
    impact: 'The API server refuses every request that the webhook covers, so the upgrade would fail or lose pods.',
    fix: lines(
      'Bring the backend up, or delete the webhook configuration if its software was removed. To look:',
      sh`  kubectl -n ${namespace} get pods,endpointslices`,
      failOpen(hooks),
    ),
  };
}

/** `deadlock` says why the backend could not come back, where it could not. */
function backendOnOneNode(backend: Backend, hooks: Obstruction[], node: string, deadlock?: string): Draft {
  return {
    ...about(backend, hooks, `every ready endpoint is on ${node}`),
    severity: deadlock ? 'blocker' : 'warning',
    message: `Draining ${node} stops the whole backend of a fail-closed webhook`,
    nodes: [node],
    onlyStopsNodes: true,
    impact: deadlock ?? 'The API server refuses the requests that it covers until a replacement is Ready.',
    fix: lines(
      `Run a replica on another node, under a disruption budget, and leave ${backend.namespace} out of the webhook's namespaceSelector.`,
      failOpen(hooks),
    ),
  };
}

const OWN_PODS = 'its own pods';

function obstructions({ hooks }: Backend, needs: Need[], context: CheckContext): Obstruction[] {
  const covers = createCoverage(context);
  return hooks
    .map((hook) => ({
      ...hook,
      covers: unique(needs.filter((need) => covers(hook.webhook, need)).map(({ what }) => what)),
    }))
    .filter((hook) => hook.covers.length > 0);
}

function judgeDead(backend: Backend, forecasts: NodeForecast[], context: CheckContext): Draft[] {
  const leaving = forecasts
    .flatMap(({ fates }) => fates)
    .filter(({ pod, outcome }) => outcome !== 'stays' && isLive(pod));
  const recreated = leaving.filter(({ losses }) => !losses.includes('no-controller'));
  const needs = [
    ...needsOfRun(context),
    ...needsOfSetUp(context),
    ...leaving.map(({ pod }) => evicting(pod)),
    ...recreated.map(({ pod }) => replacing(pod)),
  ];
  const hooks = obstructions(backend, needs, context);
  return hooks.length > 0 ? [deadBackend(backend, hooks)] : [];
}

function judgeOneNode(backend: Backend, forecasts: NodeForecast[], context: CheckContext): Draft[] {
  const forecast = forecasts.find(({ node }) => node === backend.onlyNode);
  const own = forecast?.fates.filter(({ pod }) => backend.readyPods.includes(pod)) ?? [];
  // A pod that stays, or that goes only once another is Ready, keeps the webhook answering.
  const goesInTurn = own.some(({ outcome }) => outcome === 'waits');
  const keepsAnswering =
    own.some(({ outcome, obstacle }) => outcome === 'stays' || obstacle) ||
    (goesInTurn && !own.some(({ lastReady }) => lastReady));
  if (!forecast || own.length === 0 || keepsAnswering) return [];

  const others = forecast.fates.filter((fate) => fate.outcome !== 'stays' && !own.includes(fate));
  const needs = [
    ...own.map(({ pod }) => replacing(pod, OWN_PODS)),
    ...needsOfRun(context),
    ...others.map(({ pod }) => evicting(pod)),
  ];
  const hooks = obstructions(backend, needs, context);
  if (hooks.length === 0) return [];

  const surelyCovers = (what: string): boolean => hooks.some((hook) => isCertain(hook) && hook.covers.includes(what));
  let deadlock: string | undefined;
  // Where they go in turn, the last one has admitted the first one's replacement.
  if (surelyCovers(OWN_PODS) && !goesInTurn) {
    deadlock = 'Its replacement pods need its own approval, so it would never come back.';
  } else if (surelyCovers(CORDONING) && own.every(({ unschedulable }) => unschedulable)) {
    deadlock = 'It can run on no other node, and the uncordon needs its approval, so it would never come back.';
  }
  return [backendOnOneNode(backend, hooks, forecast.node, deadlock)];
}

export const webhookDeadlock: Check = {
  id: 'webhook-deadlock',
  title: 'Admission webhooks that would lock the cluster',
  looksAt:
    "Each webhook with failurePolicy Fail whose rules and selectors cover something that an upgrade needs: pods in kube-system, kubeadm's own objects, leases, cordons, evictions and the replacements of evicted pods. It then looks at where the ready endpoints of the webhook's Service run.",
  why: 'While such a webhook has no backend, the API server refuses all that it covers. If a drain evicts the whole backend and the webhook covers its own pods, it can never start again.',
  fix: 'Bring the backend up on two nodes and exempt its own namespace and kube-system, delete a configuration that was left behind, or set failurePolicy to Ignore for the upgrade. The finding gives the commands.',
  needs: ['nodes', 'pods', 'services', 'endpointSlices', 'validatingWebhooks'],
  uses: ['mutatingWebhooks', 'namespaces'],
  run(context) {
    const { snapshot, settings } = context;
    const forecasts = forecastDrains(snapshot.resources, drainsOf(context), settings);
    return findBackends(snapshot).flatMap((backend) =>
      (backend.readyEndpoints === 0 ? judgeDead : judgeOneNode)(backend, forecasts, context),
    );
  },
};
