import { readFileSync } from 'node:fs';
import { stringify } from 'yaml';
import type { Check, Draft } from '../../../preflight/check.ts';
import { hostSections } from '../../../src/collect/hosts/index.ts';
import { parseSections } from '../../../src/collect/hosts/section.ts';
import type { HostFacts } from '../../../src/model/host-facts.ts';
import { targetImages } from '../../../src/cluster/kubeadm/images.ts';
import { parseMapping } from '../../../src/cluster/kubeadm/config.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import { controlPlanePods, runCheck, snapshot, type ContextOverrides } from '../../support/index.ts';

export const fixture = (name: string) => readFileSync(new URL(`fixtures/${name}`, import.meta.url), 'utf8');

/** `cp.txt` and `worker.txt` are the host script's output on the lab at 1.32.3; `objects.json` is from its API. */
export const recordedFacts = (name: string) => parseSections(hostSections({}), fixture(`${name}.txt`));

export type Cluster = Snapshot & { hosts: Record<string, HostFacts> };

const recorded: Cluster = {
  ...snapshot({
    takenAt: '2026-12-26T00:00:00Z',
    resources: { ...JSON.parse(fixture('objects.json')), pods: controlPlanePods('cp') },
  }),
  hosts: Object.fromEntries(
    ['cp', 'worker'].map((name) => [
      name,
      { address: name, clockOffset: { min: -0.1, max: 0.4 }, ...recordedFacts(name).facts },
    ]),
  ),
};

/** The recorded `cp` and `worker`, for a test to change. The clocks and the image look-ups are written, not recorded. */
export function cluster(): Cluster {
  const copy = structuredClone(recorded);
  const references = [...targetImages(copy, '1.33.4').map(({ reference }) => reference), DEFAULT_SETTINGS.probeImage];
  for (const host of Object.values(copy.hosts))
    host.images = Object.fromEntries(references.map((each) => [each, { state: 'found' }]));
  for (const node of copy.resources.nodes!) node.status!.nodeInfo!.containerRuntimeVersion = 'containerd://2.3.0';
  return copy;
}

export const nodeIn = (state: Cluster, name: string) =>
  state.resources.nodes!.find((node) => node.metadata.name === name)!;
export const configMapIn = (state: Cluster, name: string) =>
  state.resources.configMaps!.find((each) => each.metadata.name === name)!;
export const manifestIn = (state: Cluster, name: string) =>
  state.hosts.cp!.manifests!.find((each) => each.name === name)!;

function merge(state: Cluster, name: string, key: string, changes: object): Cluster {
  const data = configMapIn(state, name).data!;
  data[key] = stringify({ ...parseMapping(data[key]), ...changes });
  return state;
}

export const configure = (state: Cluster, changes: object) =>
  merge(state, 'kubeadm-config', 'ClusterConfiguration', changes);
export const configureKubelets = (state: Cluster, changes: object) =>
  merge(state, 'kubelet-config', 'kubelet', changes);
export const configureProxy = (state: Cluster, changes: object) => merge(state, 'kube-proxy', 'config.conf', changes);

export function addKubeletFlag(state: Cluster, node: string, flag: string, file = '/etc/default/kubelet'): Cluster {
  const host = state.hosts[node]!;
  host.kubeletArgs!.push(flag);
  (host.kubeletFlagFiles![file] ??= []).push(flag.slice(2).split('=')[0]!);
  return state;
}

/** Runs a check, and gives each finding as `severity: message` beside the findings themselves. */
export function judge(check: Check, state: Snapshot, overrides?: ContextOverrides) {
  const outcome = runCheck(check, state, overrides);
  return {
    ...outcome,
    said: outcome.drafts.map(({ severity, message }) => `${severity}: ${message}`),
    first: outcome.drafts[0] as Draft,
  };
}
