import { randomBytes } from 'node:crypto';
import { EXIT, messageOf, UpgradeError } from '../base/errors.ts';
import { redactText } from '../base/redact.ts';
import { readState } from '../collect/state.ts';
import type { Host, HostAddress } from '../host/host.ts';
import { type RunEvent, warn } from '../model/events.ts';
import { HISTORY_FORMAT, type RunSummary } from '../model/history.ts';
import type { Plan } from '../model/plan.ts';
import { beginSummary, summarising } from '../report/summarise.ts';
import { saveHere, saveOnHost } from '../state/history.ts';
import { describeThisProcess } from '../state/process-identity.ts';
import { unlessAborted } from '../system/abort.ts';
import type { RunUi } from './run-ui.ts';
import { fallbackAddresses, type HostSession } from './session.ts';

/** The API or a host may be down, and a summary is not worth a long wait. */
const WAIT_MS = 8000;
const SAVE_EVERY_MS = 10_000;

/** One run's summary. It is saved before the first step and as the run goes on, so that a killed run is on record too. */
class Summary {
  readonly #session: HostSession;
  readonly #summary: RunSummary;
  readonly #add: (event: RunEvent) => void;
  #planes: HostAddress[];
  /** Each read or save waits for the one before it, so that an older copy never replaces a newer. */
  #queue: Promise<unknown>;
  #firstSave?: Promise<unknown>;
  #timer?: NodeJS.Timeout;
  #hasChanged = false;

  constructor(session: HostSession, plan: Plan, command: string, began: string) {
    const id = `${began.slice(0, 19).replaceAll(':', '')}Z-${randomBytes(3).toString('hex')}`;
    this.#session = session;
    this.#planes = fallbackAddresses(session);
    this.#summary = beginSummary(plan, {
      formatVersion: HISTORY_FORMAT,
      id,
      by: describeThisProcess(),
      command,
      began,
    });
    this.#add = summarising(this.#summary);
    this.#queue = this.#readCluster('before');
  }

  add(event: RunEvent): void {
    this.#add(event);
    this.#hasChanged ||= event.type !== 'step-output' && event.type !== 'step-waiting';
  }

  async beforeStep(): Promise<void> {
    this.#timer ??= setInterval(() => this.#saveChanges(), SAVE_EVERY_MS).unref();
    await (this.#firstSave ??= this.#save());
  }

  /** Returns a warning if no control plane has the whole summary. */
  async end(exitCode: number, message: string): Promise<string | undefined> {
    if (!this.#timer) return undefined;
    clearInterval(this.#timer);
    Object.assign(this.#summary, { exitCode, message: redactText(message), ended: new Date().toISOString() });
    await this.#readCluster('after');
    const [isHere, ...onPlanes] = await this.#save();
    if (onPlanes.includes(true)) return undefined;
    return `This run's summary could not be saved on any control plane, so upgrade report ${isHere ? 'is complete only on this machine' : 'will be incomplete'}.`;
  }

  async #readCluster(when: 'before' | 'after'): Promise<void> {
    const reading = unlessAborted(readState(this.#session.kube), AbortSignal.timeout(WAIT_MS));
    const found = await reading.catch(() => undefined);
    this.#summary[when] = found?.state;
    this.#planes = found?.planes ?? this.#planes;
  }

  #saveChanges(): void {
    // A login that failed is not repeated every few seconds: that could lock the account.
    if (this.#hasChanged) void this.#save((host) => host.reached === true);
  }

  /** Says whether it was saved here, and then on each control plane. */
  #save(isWanted: (host: Host) => boolean = () => true): Promise<boolean[]> {
    const { kube, hosts } = this.#session;
    this.#hasChanged = false;
    const saved = this.#queue.then(async () => {
      const signal = AbortSignal.timeout(WAIT_MS);
      const planes = this.#planes.map((plane) => hosts.get(plane)).filter(isWanted);
      const results = await Promise.allSettled([
        saveHere(kube.server, this.#summary),
        ...planes.map((plane) => saveOnHost(plane, this.#summary, signal)),
      ]);
      return results.map(({ status }) => status === 'fulfilled');
    });
    this.#queue = saved;
    return saved;
  }
}

/** Keeps a summary of any run that begins a step, on this machine and on the control planes. */
export async function keepingHistory(
  session: HostSession,
  ui: RunUi,
  command: string,
  work: (ui: RunUi) => Promise<string>,
): Promise<string> {
  const began = new Date().toISOString();
  let summary: Summary | undefined;
  const end = async (exitCode: number, message: string): Promise<void> => {
    const warning = await summary?.end(exitCode, message);
    if (warning) warn(ui, warning);
  };
  try {
    const message = await work({
      ...ui,
      emit(body) {
        ui.emit(body);
        if (body.type === 'plan') summary ??= new Summary(session, body.plan, command, began);
        summary?.add({ ...body, time: new Date().toISOString() });
      },
      async beforeStep(step) {
        await ui.beforeStep(step);
        await summary?.beforeStep();
      },
    });
    await end(EXIT.ok, message);
    return message;
  } catch (error) {
    await end(error instanceof UpgradeError ? error.exitCode : EXIT.failed, messageOf(error));
    throw error;
  }
}
