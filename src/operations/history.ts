import { randomBytes } from 'node:crypto';
import { isDefined } from '../base/collections.ts';
import { EXIT, messageOf, UpgradeError } from '../base/errors.ts';
import { redactText } from '../base/redact.ts';
import { count } from '../base/words.ts';
import { nodeVersionsOf } from '../cluster/node-versions.ts';
import { readState } from '../collect/state.ts';
import { readVersions } from '../collect/versions.ts';
import type { HostAddress } from '../host/host.ts';
import { objectsOnce } from '../kube/objects.ts';
import type { Emit } from '../model/events.ts';
import { HISTORY_FORMAT, type RunSummary, type UpgradeHistory } from '../model/history.ts';
import { beginSummary, summarising } from '../report/summarise.ts';
import { readHere, readOnHost, saveHere, saveOnHost } from '../state/history.ts';
import { describeThisProcess } from '../state/process-identity.ts';
import { unlessAborted } from '../system/abort.ts';
import { type RunUi, warn } from './run-ui.ts';
import type { HostSession, Session } from './session.ts';

/** The run may be ending because the API or a host is away, and its summary is not worth a long wait. */
const PATIENCE_MS = 8000;
const SAVE_EVERY_MS = 2000;

const named = ({ fallbackHost }: Session): HostAddress[] =>
  fallbackHost ? [{ name: fallbackHost, address: fallbackHost }] : [];

/** Keeps a summary of a run that begins a step: here as it goes, and on the control planes at its end. */
export async function keepingHistory(
  session: HostSession,
  ui: RunUi,
  command: string,
  work: (ui: RunUi) => Promise<string>,
): Promise<string> {
  const { kube, hosts } = session;
  const began = new Date().toISOString();
  const id = `${began.slice(0, 19).replaceAll(':', '')}Z-${randomBytes(3).toString('hex')}`;
  let run: { summary: RunSummary; add: ReturnType<typeof summarising> } | undefined;
  let planes = named(session);
  let savedAt = 0;

  async function look(summary: RunSummary, when: 'before' | 'after'): Promise<void> {
    const found = await unlessAborted(readState(kube), AbortSignal.timeout(PATIENCE_MS)).catch(() => undefined);
    summary[when] = found?.state;
    planes = found?.planes ?? planes;
  }

  function save(summary: RunSummary): boolean {
    savedAt = Date.now();
    try {
      saveHere(kube.server, summary);
      return true;
    } catch {
      return false;
    }
  }

  const emit: Emit = (body) => {
    ui.emit(body);
    if (body.type === 'plan' && !run) {
      const summary = beginSummary(body.plan, {
        formatVersion: HISTORY_FORMAT,
        id,
        by: describeThisProcess(),
        command,
        began,
      });
      run = { summary, add: summarising(summary) };
      void look(summary, 'before');
    }
    run?.add({ ...body, time: new Date().toISOString() });
    if (run?.summary.stages.length && Date.now() - savedAt > SAVE_EVERY_MS) save(run.summary);
  };

  async function end(exitCode: number, message: string): Promise<void> {
    if (!run?.summary.stages.length) return;
    const { summary } = run;
    Object.assign(summary, { exitCode, message: redactText(message), ended: new Date().toISOString() });
    await look(summary, 'after');
    const isHere = save(summary);
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const copies = await Promise.allSettled(planes.map((plane) => saveOnHost(hosts.get(plane), summary, signal)));
    if (!copies.some(({ status }) => status === 'fulfilled'))
      warn(
        ui,
        `No control plane took this run's summary, so upgrade report ${isHere ? 'shows it only on this machine' : 'will lack it'}.`,
      );
  }

  try {
    const message = await work({ ...ui, emit });
    await end(EXIT.ok, message);
    return message;
  } catch (error) {
    await end(error instanceof UpgradeError ? error.exitCode : EXIT.failed, messageOf(error));
    throw error;
  }
}

/** The runs towards one target, and the rollbacks that followed them. */
export function runsTowards(all: readonly RunSummary[], target?: string): Omit<UpgradeHistory, 'notes'> | undefined {
  // Of two copies of a run, the later knows more.
  const byId = new Map(all.toSorted((one, other) => one.ended.localeCompare(other.ended)).map((run) => [run.id, run]));
  const inOrder = [...byId.values()].toSorted((one, other) => one.began.localeCompare(other.began));
  const isWanted = ({ to, purpose }: RunSummary): boolean =>
    (purpose === 'upgrade' || purpose === 'stage') && (!target || to === target || to.startsWith(`${target}.`));
  const to = inOrder.findLast(isWanted)?.to;
  if (!to) return undefined;
  let last: string | undefined;
  const runs = inOrder.filter((run) => {
    if (run.purpose !== 'rollback' && run.purpose !== 'undo') last = run.to;
    // An offline or early fix may know only the minor.
    return last === to || to.startsWith(`${last}.`);
  });
  return { to, runs };
}

/** Reads only. Without the API, --host or this machine's own summaries will do. */
export async function readHistory(session: Session, target?: string): Promise<UpgradeHistory> {
  const { kube, hosts } = session;
  const notes: string[] = [];
  const noting =
    (what: string) =>
    (error: unknown): undefined =>
      void notes.push(`${what} was not read: ${messageOf(error)}`);
  const live = await Promise.all([
    readVersions(kube),
    objectsOnce(kube).get({ resource: 'namespaces', name: 'kube-system' }),
  ]).catch(noting('The API'));
  const planes = live ? nodeVersionsOf(live[0]).filter(({ controlPlane }) => controlPlane) : named(session);
  const stored = await Promise.all(
    hosts ? planes.map((plane) => readOnHost(hosts.get(plane)).catch(noting(plane.name))) : [],
  );
  if (!stored.some(isDefined)) notes.push('Runs from other machines are missing, since no control plane was read.');

  const all = [...(await readHere(kube.server)), ...stored.filter(isDefined).flat()];
  const unread = all.length - all.filter(isDefined).length;
  if (unread > 0)
    notes.push(`${count(unread, 'summary', 'summaries')} of runs could not be read: damaged, or from a newer release.`);
  // A cluster that was built anew may have the old one's address.
  const uid = live?.[1]?.metadata.uid;
  const found = runsTowards(
    all.filter(isDefined).filter(({ clusterId }) => !uid || !clusterId || clusterId === uid),
    target,
  );
  if (!found)
    throw new UpgradeError(
      [`No run${target ? ` towards ${target}` : ''} is on record for this cluster.`, ...notes].join('\n'),
    );
  return { ...found, notes };
}
