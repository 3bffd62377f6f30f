/** Decides what `--with containerd,os,reboot` does to each node, and in which of its drains. */
import { UsageError } from '../base/errors.ts';
import { chooseRelease, isRecommended, runningContainerd, versionOfRelease } from '../cluster/containerd.ts';
import { inChosenOrder, isBehind, kubeletsToMove, type NodeVersions } from '../cluster/node-versions.ts';
import { nameOf } from '../cluster/objects.ts';
import { guessPackageManager } from '../cluster/packages/tools.ts';
import { minorOf } from '../cluster/versions.ts';
import { forecastDrains } from '../forecast/forecast.ts';
import type { ContainerdFacts, ContainerdMove, Maintenance, MaintenanceFacts } from '../model/maintenance.ts';
import type { RunRecord } from '../model/run-record.ts';
import { maintainsNodes } from '../settings/with.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { PlannedHop } from './hops.ts';

/** For this long after our reboot or install, the same command counts as a rerun, even if its run had finished. */
export const RERUN_HOURS = 12;

/** What one node still needs. */
interface PendingWork extends Maintenance {
  /** It needs a drain of its own. Otherwise it is done only if the node is drained anyway. */
  needsDrain: boolean;
}

function containerdMove(
  { node }: NodeVersions,
  facts: MaintenanceFacts | undefined,
  wanted: true | string,
  choose: (own: ContainerdFacts) => string | undefined,
): ContainerdMove | undefined {
  const running = runningContainerd(node);
  if (!running) return undefined;
  if (!facts) {
    if (wanted !== true && !isBehind(running, wanted)) return undefined;
    const version = wanted === true ? '*' : wanted === minorOf(wanted) ? `${wanted}.*` : wanted;
    const release = version.endsWith('*') ? version : `${version}*`;
    return {
      program: '/usr/bin/containerd',
      config: '/etc/containerd/config.toml',
      package: 'containerd',
      release,
      version,
    };
  }
  const own = facts.containerd;
  const release = own && (choose(own) ?? (own.unfinished ? own.installed : undefined));
  if (!own?.package || !release) return undefined;
  return {
    program: own.program,
    config: own.config,
    package: own.package,
    release,
    version: versionOfRelease(release),
    isInstalled: release === own.installed,
  };
}

/** A host that was not read is assumed to need everything. */
function pendingWork(
  versions: NodeVersions,
  { snapshot, settings }: PlannedHop,
  to: string,
  since: string,
): PendingWork {
  const { containerd: wanted, os, reboot } = settings.with ?? {};
  const facts = snapshot.hosts?.[versions.name]?.maintenance;
  const guess = guessPackageManager(versions.node);
  const tool = facts ? facts.tool : guess === 'binary' ? undefined : guess;
  // A rerun finishes the move that it began, and does not start the next one: 1.6 to 1.7, and then 1.7 to 2.3.
  function choose(own: ContainerdFacts): string | undefined {
    if (wanted === true && typeof own.unfinished === 'string') return own.unfinished;
    const isDone = (own.movedAt ?? '') >= since && isRecommended(versionOfRelease(own.installed ?? ''), to);
    return !wanted || (wanted === true && isDone) ? undefined : chooseRelease(own, wanted, to, snapshot.takenAt);
  }
  const containerd = wanted && tool ? containerdMove(versions, facts, wanted, choose) : undefined;
  const mustReboot = reboot === 'always' && (facts?.boot?.rebootedAt ?? '') < since;
  const hasUpdates = os && tool !== undefined && facts?.updates?.count !== 0;
  const mayAsk = reboot && (!facts?.boot || facts.boot.reason !== undefined);
  return {
    tool: tool ?? 'apt',
    containerd,
    os: os && tool !== undefined,
    reboot: reboot && { since: mustReboot ? since : undefined },
    needsDrain: Boolean(containerd ?? (mustReboot || hasUpdates || mayAsk)),
  };
}

/** The cluster once these nodes run their new containerd. */
function afterMoves(snapshot: Snapshot, moved: ReadonlyMap<string, string>): Snapshot {
  if (moved.size === 0) return snapshot;
  const nodes = snapshot.resources.nodes?.map((node) => {
    const version = moved.get(nameOf(node));
    const nodeInfo = { ...node.status?.nodeInfo, containerRuntimeVersion: `containerd://${version}` };
    return version ? { ...node, status: { ...node.status, nodeInfo } } : node;
  });
  return { ...snapshot, resources: { ...snapshot.resources, nodes } };
}

function startOfRerunPeriod({ takenAt }: Snapshot, record: RunRecord | undefined): string {
  const lately = Date.parse(takenAt) - RERUN_HOURS * 3600_000;
  return new Date(Math.min(lately, record ? Date.parse(record.startedAt) : lately)).toISOString();
}

/**
 * Gives each hop its maintenance. A node gets it in the first drain that its kubelet needs, and one that is at the
 * target already is drained for it in the last hop. `drainedNodes` are drained now, and get theirs before any hop.
 */
export function withMaintenance(
  hops: readonly PlannedHop[],
  drainedNodes: readonly NodeVersions[],
  record: RunRecord | undefined,
): { hops: readonly PlannedHop[]; recovery?: ReadonlyMap<string, Maintenance> } {
  const [first, last] = [hops[0], hops.at(-1)];
  if (!first || !last || !maintainsNodes(first.settings)) return { hops };
  const { settings, chosen } = first;
  if (settings.drain === false)
    throw new UsageError(
      '--with containerd, os and reboot restart what pods run on, so they cannot go with --no-drain.',
    );

  const since = startOfRerunPeriod(first.snapshot, record);
  const pending = new Map(first.nodeVersions.map((each) => [each.name, pendingWork(each, first, last.to, since)]));
  const runtimes = new Map<string, string>();
  /** Updates and a reboot that the OS asks for stay in every later drain: a fresh plan cannot see that they are done. */
  function take({ name }: NodeVersions): [string, Maintenance][] {
    const { tool, containerd, os, reboot } = pending.get(name) ?? {};
    if (!tool || !(containerd || os || reboot)) return [];
    pending.set(name, { tool, os, reboot: reboot && {}, needsDrain: false });
    if (containerd) runtimes.set(name, containerd.version);
    return [[name, { tool, containerd, os, reboot }]];
  }

  const recovery = new Map(drainedNodes.flatMap(take));
  const withWork = hops.map((hop): PlannedHop => {
    const snapshot = afterMoves(hop.snapshot, runtimes);
    const moving = new Set(
      kubeletsToMove(hop.nodeVersions, chosen, hop.to).filter(({ name }) => !hop.skipsThisMinor.has(name)),
    );
    const isOnlyMaintained = ({ name, kubelet }: NodeVersions): boolean =>
      hop === last && chosen.has(name) && !isBehind(kubelet, hop.to) && pending.get(name)?.needsDrain === true;
    const drained = inChosenOrder(hop.nodeVersions, chosen).filter(
      (each) => moving.has(each) || isOnlyMaintained(each),
    );
    const names = drained.map(({ name }) => name);
    const forecasts =
      drained.length > moving.size && snapshot.resources.pods && forecastDrains(snapshot.resources, names, settings);
    const moves = forecasts ? new Map(forecasts.map((each) => [each.node, each.moves])) : hop.moves;
    return { ...hop, snapshot, moves, maintenance: new Map(drained.flatMap(take)) };
  });
  return { hops: withWork, recovery };
}

/** What each node gets in its next drain, in this hop or a later one. Control planes come first. */
export function maintenanceFrom(hop: PlannedHop, later: readonly PlannedHop[]): Map<string, Maintenance> | undefined {
  if (!hop.maintenance) return undefined;
  const entries = inChosenOrder(hop.nodeVersions, hop.chosen).flatMap(({ name }): [string, Maintenance][] => {
    const work = [hop, ...later].find(({ maintenance }) => maintenance?.has(name))?.maintenance?.get(name);
    return work ? [[name, work]] : [];
  });
  return new Map(entries);
}
