import { replacedDir, rollBack } from '../../playbooks/rollback.ts';
import { unique } from '../base/collections.ts';
import { EXIT, messageOf, UpgradeError, UsageError } from '../base/errors.ts';
import { lines } from '../base/shell.ts';
import { duration, listOf } from '../base/words.ts';
import { type NodeVersions, nodeVersionsOf, versionsByNode } from '../cluster/node-versions.ts';
import { minorNumber } from '../cluster/versions.ts';
import { collectCluster } from '../collect/cluster.ts';
import { emptySnapshot, readVersions, requireKubeadm } from '../collect/versions.ts';
import { runningJob } from '../host/detached.ts';
import { type HostAddress, HostError } from '../host/host.ts';
import { ApiError } from '../kube/kube.ts';
import { retrying } from '../kube/retry.ts';
import { warn } from '../model/events.ts';
import type { Plan } from '../model/plan.ts';
import { rollbackPlan } from '../plan/rollback.ts';
import { writeHooksDue } from '../state/hooks-due.ts';
import { writeJournal } from '../state/journal.ts';
import { unlessAborted } from '../system/abort.ts';
import { findBackup, type FoundBackup } from './find-backup.ts';
import { type Failure, markedHooksDue, readOutcome } from './rollback-outcome.ts';
import type { RunUi } from './run-ui.ts';
import { Run, type StageOptions } from './run.ts';
import type { HostSession } from './session.ts';
import { API_OUTAGE_SECONDS } from './settle.ts';

/** Rounded from runs in the lab (docs/performance.md). */
const ESTIMATE = { seconds: 80, apiDowntimeSeconds: 50 };

interface RollbackPlan {
  plan: Plan;
  found: FoundBackup;
  /** What the API shows before the rollback. Absent where it does not answer. */
  inApi?: NodeVersions[];
  /** The backup has been restored already, so no more writes are lost. */
  restored: boolean;
}

/** `nodes` is absent where the API does not answer. */
async function findEntry({ kube, fallbackHost }: HostSession): Promise<{ entry: HostAddress; nodes?: NodeVersions[] }> {
  const named = fallbackHost ? { name: fallbackHost, address: fallbackHost } : undefined;
  try {
    await requireKubeadm(kube);
    const nodes = nodeVersionsOf(await readVersions(kube));
    const entry = named ?? nodes.find((each) => each.controlPlane);
    if (!entry) throw new UsageError('No node is a control plane; name one with --host.');
    return { entry, nodes };
  } catch (error) {
    if (named) return { entry: named };
    if (error instanceof UsageError) throw error;
    throw new UpgradeError(
      `${messageOf(error)} To roll back while the API is down, add --host with a control plane's address.`,
    );
  }
}

/** Where the backup was taken during an upgrade, the version of each control plane in it. */
function mixedVersions({ nodes, manifest }: FoundBackup): string | undefined {
  const held = nodes.flatMap(({ name, backup }): [string, string][] =>
    backup.manifest ? [[name, backup.manifest.from]] : [],
  );
  return held.some(([, version]) => version !== manifest.from) ? versionsByNode(held) : undefined;
}

function notesOn(found: FoundBackup, joined: string[], restored: boolean): string[] {
  const { manifest, takenAt, nodes, unreachable, hasMoved } = found;
  const mixed = mixedVersions(found);
  const age = duration(Math.max(0, Date.now() - Date.parse(takenAt)) / 1000);
  const kept = nodes.filter((node) => node.controlPlane).map(({ backup }) => replacedDir(backup));
  const loss =
    manifest.etcd === 'stacked'
      ? `Everything written to the cluster since the backup of ${takenAt} (${age} ago) will be lost. The data that it replaces is kept on each control plane, as in ${kept[0]}.`
      : `etcd is external, so this restores the control planes and kubelets only. Restore etcd to ${takenAt} yourself.`;
  const copied = nodes.filter((node) => node.copy).map(({ name }) => name);
  const about = (names: string[], note: string): string[] => (names.length > 0 ? [`${listOf(names)}: ${note}`] : []);
  return [
    restored ? `The backup of ${takenAt} has been restored already, and is not restored twice.` : loss,
    ...(mixed ? [`The backup was taken during an upgrade. It holds ${mixed}.`] : []),
    ...(hasMoved || restored ? [] : ['No component of the control plane has changed since the backup.']),
    ...nodes.flatMap(({ name, rebuiltFrom }) =>
      rebuiltFrom ? `${name}: the backup there cannot be used, so it is rebuilt from the one on ${rebuiltFrom}.` : [],
    ),
    ...about(copied, 'the backup there is lost, damaged or from during the upgrade, so the copy takes its place.'),
    ...about([...unreachable.keys()], 'cannot be reached, so the kubelet there stays as it is for now.'),
    ...about(joined, `joined after the backup. A kubelet newer than ${manifest.from} must be moved back by hand.`),
  ];
}

/** Reads only. */
export async function planRollback(session: HostSession): Promise<RollbackPlan> {
  const { entry, nodes: inApi } = await findEntry(session);
  const found = await findBackup(
    session,
    entry,
    inApi?.filter(({ controlPlane }) => controlPlane),
  );
  const { manifest, nodes, unreachable } = found;
  const names = inApi?.map(({ name }) => name) ?? [];
  if (names.length > 0 && !manifest.nodes.some(({ name, controlPlane }) => controlPlane && names.includes(name))) {
    throw new UsageError(
      `The backup on ${entry.name} is not of the cluster at ${session.kube.server}; check --context.`,
    );
  }
  const joined = names.filter((name) => !manifest.nodes.some((node) => node.name === name));
  const newPlanes = inApi?.filter(({ name, controlPlane }) => controlPlane && joined.includes(name)) ?? [];
  if (newPlanes.length > 0) {
    throw new UpgradeError(
      `${listOf(newPlanes.map(({ name }) => name))} joined the control plane after the backup, and would keep running beside the restored one. Remove each first, with "kubeadm reset" there and "kubectl delete node".`,
    );
  }
  const restored = nodes.every(({ controlPlane, backup }) => !controlPlane || backup.marks.includes('rolled-back'));
  const marked = markedHooksDue(inApi).filter((name) => !joined.includes(name));
  const hooksDue = unique([...found.hooksDue, ...marked]);
  const stages = rollBack(manifest, nodes, { snapshot: emptySnapshot(), settings: session.settings }, hooksDue);
  const plan: Plan = {
    ...rollbackPlan(manifest.to, manifest.from, nodes, stages),
    complete: unreachable.size === 0,
    notes: notesOn(found, joined, restored),
    estimate: ESTIMATE,
  };
  return { plan, found, inApi, restored };
}

/** With the API down there is no Lease to ask, so the hosts' own locks say whether an upgrade is running. */
async function refuseIfBusy({ hosts }: HostSession, { manifest }: FoundBackup, signal: AbortSignal): Promise<void> {
  for (const node of manifest.nodes.filter(({ controlPlane }) => controlPlane)) {
    const job = await runningJob(hosts.get(node), signal);
    if (job && !job.startsWith('rollback/')) {
      throw new UpgradeError(`${node.name} is still running ${job} for another run; wait for it to end.`, EXIT.locked);
    }
  }
}

async function restore(session: HostSession, planned: RollbackPlan, ui: RunUi, run: Run): Promise<string> {
  const { kube, settings } = session;
  const { plan, found, inApi } = planned;
  const failed = new Map<string, Failure>();
  const options: StageOptions = {
    nodes: found.manifest.nodes,
    onLeftOver({ node = '', script }, error) {
      const isDamaged = script?.name === 'rollback/verify' && !(error instanceof HostError);
      const { kubelet = '' } = found.nodes.find(({ name }) => name === node) ?? {};
      const isTooNew = minorNumber(kubelet) > minorNumber(plan.to);
      failed.set(node, { reason: messageOf(error), isFinal: isDamaged || isTooNew });
    },
    async gateScope() {
      const waiting = { seconds: API_OUTAGE_SECONDS, signal: ui.stop.signal };
      const snapshot = await retrying(() => collectCluster(kube, { settings }), waiting);
      return { snapshot, chosen: new Set(found.nodes.map(({ name }) => name)) };
    },
  };
  // Earlier releases kept this mark in etcd alone, where a rerun after the restore would not find it.
  for (const node of found.nodes.filter(({ name }) => markedHooksDue(inApi).includes(name)))
    await writeHooksDue(session.hosts.get(node), plan.to);
  const restored = plan.stages.findLastIndex(({ kind }) => kind === 'restore') + 1;
  await run.execute(plan.stages.slice(0, restored), options);
  const { version, message, leftOut, hasFailed } = await readOutcome(session, found, failed, inApi);
  await writeJournal({ server: kube.server, to: version, finished: true });

  for (const name of leftOut) run.outOfService.add(name);
  await run.execute(plan.stages.slice(restored), options).catch((error: unknown) => {
    if (error instanceof Error) error.message = lines(message, `The restore itself worked. ${error.message}`);
    throw error;
  });
  if (hasFailed) throw new UpgradeError(message);
  return message;
}

/** With --host, an API that answers and cannot write, as when etcd has lost its quorum, does not stop a rollback. */
async function lockIfPossible({ fallbackHost }: HostSession, ui: RunUi, run: Run): Promise<void> {
  try {
    await run.takeLock();
  } catch (error) {
    if (!fallbackHost || !(error instanceof ApiError)) throw error;
    warn(ui, `The lock cannot be written, so only the hosts' own locks guard this rollback. ${error.message}`);
  }
}

export function runRollback(session: HostSession, etcdRestored: boolean, ui: RunUi): Promise<string> {
  return Run.during(session, ui, async (run) => {
    const planned = await unlessAborted(planRollback(session), ui.stop.signal);
    const { plan, found, inApi, restored } = planned;
    if (found.manifest.etcd === 'external' && !etcdRestored) {
      throw new UsageError(
        `etcd is external: restore it to ${found.takenAt} yourself, then run this again with --external-etcd-restored.`,
      );
    }
    await refuseIfBusy(session, found, ui.stop.signal);
    if (inApi) await lockIfPossible(session, ui, run);
    ui.emit({ type: 'plan', plan });
    await ui.review(plan);
    await ui.consent(restored ? 'Finish that rollback?' : `Return the cluster to ${mixedVersions(found) ?? plan.to}?`);
    if (found.nodes.some((node) => node.copy)) await run.passphrase();
    return restore(session, planned, ui, run);
  });
}
