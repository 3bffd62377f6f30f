/** What a rollback says at its end. Every version in it is read from the node that it is said of. */
import pLimit from 'p-limit';
import { isDefined } from '../base/collections.ts';
import { messageOf, UpgradeError } from '../base/errors.ts';
import { lines, sh } from '../base/shell.ts';
import { listOf } from '../base/words.ts';
import { isBehind, type NodeVersions, versionsByNode } from '../cluster/node-versions.ts';
import { minorNumber, minorOf, newest, oldest } from '../cluster/versions.ts';
import { type FoundBackup, HOSTS_AT_ONCE, movedComponents, readRunning } from './find-backup.ts';
import type { HostSession } from './session.ts';

/** A worker that did not go back. */
export interface Failure {
  reason: string;
  /** Its backup failed its checksums, so no later rollback can use it. */
  isDamaged?: boolean;
}

export interface Outcome {
  /** The oldest API server's. */
  version: string;
  message: string;
  /** The workers that the gates cannot answer for. */
  leftOut: string[];
  /** A worker that could be reached is not where it should be. */
  hasFailed: boolean;
}

type Versions = Map<string, string>;

/** Asks each host what it runs now. A worker that is not back is added to `failed`; a control plane throws. */
async function readBack(
  { hosts }: HostSession,
  { manifest, nodes, unreachable }: FoundBackup,
  failed: Map<string, Failure>,
): Promise<{ apiServers: Versions; kubelets: Versions }> {
  const asked = manifest.nodes.filter(({ name }) => !unreachable.has(name) && !failed.has(name));
  const read = await pLimit(HOSTS_AT_ONCE).map(asked, async (node) => {
    const { name, controlPlane } = node;
    const { backup, kubelet } = nodes.find((each) => each.name === name) ?? {};
    try {
      const running = await readRunning(hosts.get(node));
      if (kubelet && running.kubelet !== kubelet) {
        const state = running.kubelet ? `runs ${running.kubelet}, not ${kubelet}` : 'is not running';
        throw new UpgradeError(`The kubelet on ${name} ${state}.`);
      }
      const [component] = backup ? movedComponents(backup, running) : [];
      if (component) {
        throw new UpgradeError(
          `The backup was restored, yet the manifest of ${component} on ${name} names ${running.images[component] ?? 'no image'}, not ${backup?.images[component]}.`,
        );
      }
      return { name, kubelet: running.kubelet, apiServer: running.apiServer ?? backup?.manifest?.from };
    } catch (error) {
      if (controlPlane) throw error;
      failed.set(name, { reason: messageOf(error) });
      return { name };
    }
  });
  const versionsOf = (part: 'kubelet' | 'apiServer'): Versions =>
    new Map(read.flatMap(({ name, [part]: version }) => (version ? [[name, version]] : [])));
  return { apiServers: versionsOf('apiServer'), kubelets: versionsOf('kubelet') };
}

const installByHand = (names: readonly string[], version: string): string =>
  `No backup can take ${listOf(names)} back. Drain each, and install kubeadm and the kubelet ${minorOf(version)} there by hand.`;

/** Names `rollback --node` only for a worker that has moved, and may have a backup to return to. */
function leftOver(workers: ReadonlyMap<string, Failure>, version: string, before?: readonly NodeVersions[]): string[] {
  if (workers.size === 0) return [];
  const names = [...workers.keys()];
  const hasMoved = (name: string): boolean => {
    const { kubelet, leftAt } = before?.find((each) => each.name === name) ?? {};
    return !kubelet || leftAt !== undefined || isBehind(version, kubelet);
  };
  const damaged = names.filter((name) => hasMoved(name) && workers.get(name)?.isDamaged);
  const others = names.filter((name) => hasMoved(name) && !damaged.includes(name));
  return [
    `Left over: ${listOf(names)}.`,
    ...[...workers].slice(0, 5).map(([name, { reason }]) => `  ${name}: ${reason.split('\n').slice(0, 2).join(' ')}`),
    ...(damaged.length > 0 ? [installByHand(damaged, version)] : []),
    ...(others.length > 0 ? ['Fix the cause, and finish with:', sh`  upgrade rollback --node ${others.join()}`] : []),
  ];
}

/** `before` is what the API showed before the rollback, if it answered. */
export async function readOutcome(
  session: HostSession,
  found: FoundBackup,
  failed: Map<string, Failure>,
  before?: readonly NodeVersions[],
): Promise<Outcome> {
  const { apiServers, kubelets } = await readBack(session, found, failed);
  const { manifest, nodes, unreachable } = found;
  const version = oldest([...apiServers.values()]) ?? manifest.from;
  const isMixed = newest([...apiServers.values()]) !== version;
  const isAhead = (kubelet: string): boolean => minorNumber(kubelet) > minorNumber(version);
  const wasRestored = (name: string): boolean => nodes.some((node) => node.name === name);
  const hasFailed = failed.size > 0 || [...kubelets].some(([name, kubelet]) => isAhead(kubelet) && !wasRestored(name));

  const joined = before?.filter(({ name }) => !manifest.nodes.some((node) => node.name === name)) ?? [];
  for (const { name, kubelet } of joined) if (kubelet) kubelets.set(name, kubelet);
  const others = [...kubelets].filter(([, kubelet]) => kubelet !== version);
  const ahead = others.filter(([, kubelet]) => isAhead(kubelet)).map(([name]) => name);
  const left = new Map([...[...unreachable].map(([name, reason]): [string, Failure] => [name, { reason }]), ...failed]);
  const level = isMixed || ahead.length > 0 ? manifest.to : version;
  const isUneven = isMixed || ahead.length > 0 || others.some(([, kubelet]) => isBehind(kubelet, minorOf(version)));
  const notes = [
    others.length > 0 ? `The kubelet is ${versionsByNode(others)}.` : undefined,
    ahead.length > 0 ? `A kubelet may not be newer than an API server. ${installByHand(ahead, version)}` : undefined,
    isUneven
      ? lines(`${ahead.length > 0 ? 'Or, to' : 'To'} bring every node to ${level}:`, sh`  upgrade apply --to ${level}`)
      : undefined,
    ...leftOver(left, version, before),
  ].filter(isDefined);
  const headline = isMixed
    ? `The backup is restored. It was taken during an upgrade, so the control plane is ${versionsByNode([...apiServers])}.`
    : `The ${notes.length > 0 ? 'control plane' : 'cluster'} is back at ${version}.`;
  const leftOut = [...left.keys(), ...ahead.filter((name) => !wasRestored(name))];
  return { version, message: lines(headline, ...notes), leftOut, hasFailed };
}
