/**
 * Approved plans of format 1. They name no workloads, and have what they know of versions and nodes only in the text
 * of their steps. That text is stored data and never changes, so this file alone reads it.
 */
import { split } from 'shlex';
import { groupBy } from '../../base/collections.ts';
import { digestOf } from '../../base/digest.ts';
import { refOf } from '../../cluster/objects.ts';
import { indexWorkloads, workloadRef } from '../../forecast/owners.ts';
import type { Approval, ApprovedStep } from '../../model/approval.ts';
import { type Consent, lastingName } from '../../model/consent.ts';
import type { Finding } from '../../model/finding.ts';
import type { NodeFacts } from '../../model/plan.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { CustomGate } from '../../settings/gates.ts';
import type { Settings } from '../../settings/index.ts';
import { withoutFolder } from './save.ts';

type Format1 = Omit<Approval, 'consent' | 'reviewed' | 'nodeFacts'>;

function installsOf({ id, commands: [command = ''] }: ApprovedStep): ApprovedStep['installs'] {
  const calico = /^calico-([\d.]+)\/roll$/.exec(id)?.[1];
  if (calico) return { name: 'calico', version: calico };
  const containerd =
    id.endsWith('/install-containerd') && /[=-]([\d*][^']*)'?$/.exec(command.slice(command.indexOf('containerd')))?.[1];
  return containerd ? { name: 'containerd', version: containerd } : undefined;
}

function factsOf(steps: readonly ApprovedStep[]): NodeFacts {
  const commands = steps.flatMap((step) => step.commands);
  const install = commands.find((command) => /^(\S+ )?install kube/.test(command));
  const kubeadm = commands.findLast((command) => command.startsWith('kubeadm upgrade'));
  const patches = kubeadm && split(kubeadm).find((word) => word.startsWith('--patches='));
  return {
    packages: install && (install.startsWith('apt-get') ? 'apt' : install.startsWith('install') ? 'binary' : 'rpm'),
    patchFolder: kubeadm && (patches?.slice('--patches='.length) ?? 'none'),
  };
}

export function fromFormat1(stored: Format1): Approval {
  const upgraded = [...groupBy(stored.steps, ({ node }) => node ?? '')].filter(([, steps]) =>
    steps.some(({ id }) => id.endsWith('/uncordon')),
  );
  return {
    ...stored,
    consent: [],
    reviewed: [],
    nodeFacts: Object.fromEntries(upgraded.map(([node, steps]) => [node, factsOf(steps)])),
    steps: stored.steps.map((step) => ({ ...step, installs: installsOf(step) })),
  };
}

/** With more gates than this, none can be added: each choice of them has to be tried. */
const MOST_GATES = 12;

const choicesOf = (gates: readonly CustomGate[]): CustomGate[][] =>
  gates.length > MOST_GATES
    ? [[...gates]]
    : gates.reduce<CustomGate[][]>((all, gate) => [...all, ...all.map((some) => [...some, gate])], [[]]);

/** Format 1 has one digest for all hooks, and one for all gates. The gates that were added since are named apart. */
export function format1Digests(
  { digests }: Approval,
  { hooks, gates = [], cniManifest }: Settings,
): Approval['digests'] {
  const ofHooks = Object.entries(hooks).map(([point, list]) => [
    point,
    list.map(({ name, run, on, timeoutSeconds }) => ({
      name,
      run: on === 'local' ? withoutFolder(run) : run,
      on,
      timeoutSeconds,
    })),
  ]);
  const ofGates = (some: readonly CustomGate[]): string =>
    digestOf(
      some.map(({ name, kind, target, timeoutSeconds }) => ({
        name,
        kind,
        target: kind === 'run' ? withoutFolder(target) : target,
        timeoutSeconds,
      })),
    );
  const approved = digests.gates ? (choicesOf(gates).find((some) => ofGates(some) === digests.gates) ?? gates) : [];
  return {
    ...(ofHooks.length > 0 && { hooks: digestOf(Object.fromEntries(ofHooks)) }),
    ...(approved.length > 0 && { gates: ofGates(approved) }),
    ...Object.fromEntries(gates.filter((gate) => !approved.includes(gate)).map(({ name }) => [`gate ${name}`, 'new'])),
    ...(cniManifest?.length && { cniManifest: digestOf(cniManifest) }),
  };
}

/** Format 1 left such a line out of its digest, so nothing shows that it is the approved one. */
export const unprovableHooks = ({ hooks }: Settings): string[] =>
  Object.entries(hooks)
    .filter(([, list]) => list.some(({ on, run }) => on === 'node' && /^cd .*\n/.test(run)))
    .map(([point]) => `hook ${point}: it begins with "cd", and a plan in format 1 does not record that line`);

/** A flag covers the workloads that existed when the plan was saved, and `--ignore` the objects that the file lists. */
export function format1Consent(approval: Approval, findings: readonly Finding[], { resources }: Snapshot): Consent[] {
  const objects = [
    ...indexWorkloads(resources),
    ...(resources.jobs ?? []).map((job) => [refOf('Job', job), job] as const),
    ...(resources.pods ?? []).map((pod) => [workloadRef(pod), pod] as const),
  ];
  const savedAt = Date.parse(approval.cluster.time);
  const existed = new Set(
    objects.flatMap(([ref, { metadata }]) =>
      Date.parse(metadata.creationTimestamp ?? '') <= savedAt ? lastingName(ref) : [],
    ),
  );
  const listed = new Set(approval.ignoredBlockers);
  return findings.flatMap(({ check, lowered, objects: refs, nodes, consent = [] }) => {
    if (!lowered) return consent.filter(({ object }) => existed.has(object));
    const isListed = (name: string): boolean => listed.has(`${check} ${name}`);
    const unlisted = (refs.length > 0 ? refs : nodes).filter((name) => !isListed(name));
    const isOld = (ref: string): boolean =>
      ref.startsWith('Pod/') && (existed.has(ref) || !consent.some(({ object }) => object === ref));
    return listed.has(check) && unlisted.every(isOld) ? consent : [];
  });
}
