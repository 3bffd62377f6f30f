import { messageOf, UsageError } from '../base/errors.ts';
import { clusterRunner } from '../actions/index.ts';
import type { RunContext } from '../actions/context.ts';
import { clearPending } from '../actions/drain/steer.ts';
import { removeExtraPods } from '../actions/drain/surge.ts';
import { execute, type Execution } from '../executor/execute.ts';
import type { GatesOptions } from '../gates/context.ts';
import { createGates, type Gates } from '../gates/index.ts';
import type { HostAddress } from '../host/host.ts';
import type { Kube } from '../kube/kube.ts';
import { mirroring } from '../kube/mirror.ts';
import type { Rehearsal } from '../model/rehearsal.ts';
import type { Stage, Step } from '../model/stage.ts';
import { Lock } from '../state/lock.ts';
import { BACKUP_PASSPHRASE_VARIABLE } from '../system/environment.ts';
import { inform, type RunUi, warn } from './run-ui.ts';
import { type HostSession, hostsByName } from './session.ts';
import { API_OUTAGE_SECONDS } from './settle.ts';

/** The cluster as the gates first see it, and the nodes that they answer for. */
type GateScope = () => Promise<Pick<GatesOptions, 'snapshot' | 'chosen'>>;

export interface StageOptions
  extends Pick<RunContext, 'history'>, Pick<Execution, 'beforeStep' | 'onLeftOver' | 'timer'> {
  nodes: readonly HostAddress[];
  gateScope: GateScope;
  maxParallel?: number;
}

/** The lifecycle of every command that changes a cluster: its lock, its gates and stages, and its clean-up. */
export class Run {
  /** The nodes that the gates leave out. */
  readonly outOfService = new Set<string>();
  readonly #session: HostSession;
  readonly #ui: RunUi;
  readonly #lock: Lock;
  readonly #ended = new AbortController();
  /** For the gates and the drains, which read the same long lists before every node. */
  readonly #kube: Kube;
  readonly #rehearsals = new Map<string, Rehearsal>();
  #holdsLock = false;
  #gates?: Gates;
  #passphrase?: string;

  private constructor(session: HostSession, ui: RunUi) {
    this.#session = session;
    this.#ui = ui;
    this.#kube = mirroring(session.kube, this.#ended.signal);
    this.#lock = new Lock(session.kube, {
      signal: ui.stop.signal,
      onLost: (error) => ui.stop.demand(error),
      onNotice: (message) => inform(ui, message),
    });
  }

  /** Lends a run to `work`, and leaves neither lock nor probe behind, however that ends. */
  static async during<Value>(session: HostSession, ui: RunUi, work: (run: Run) => Promise<Value>): Promise<Value> {
    const run = new Run(session, ui);
    try {
      return await work(run);
    } catch (error) {
      throw ui.stop.requested ? ui.stop.cause : error;
    } finally {
      run.#ended.abort();
      await run.cleanUp();
      if (run.#holdsLock) await run.#attempt('release the lock', () => run.#lock.release());
    }
  }

  async takeLock(): Promise<void> {
    await this.#lock.acquire();
    this.#holdsLock = true;
  }

  async gates(scope: GateScope): Promise<Gates> {
    const { settings } = this.#session;
    if (this.#gates) return this.#gates;
    const { snapshot, chosen } = await scope();
    return (this.#gates ??= createGates(this.#kube, { settings, snapshot, chosen }));
  }

  /** Best asked for before the first step, so that no prompt holds up a run that is under way. */
  async passphrase({ isNew = false } = {}): Promise<string> {
    const ask = this.#ui.askSecret;
    this.#passphrase ||= process.env[BACKUP_PASSPHRASE_VARIABLE];
    if (this.#passphrase) return this.#passphrase;
    const typed = await ask?.('Passphrase for the copy of the backup:');
    if (!typed)
      throw new UsageError(`--backup-copy needs a passphrase; type one, or set ${BACKUP_PASSPHRASE_VARIABLE}.`);
    if (isNew && typed !== (await ask?.('Once more:'))) throw new UsageError('The two passphrases differ.');
    return (this.#passphrase = typed);
  }

  async execute(stages: readonly Stage[], options: StageOptions): Promise<void> {
    const { nodes, gateScope, history, onLeftOver, timer, maxParallel = 1 } = options;
    const { hosts, settings, onProgress } = this.#session;
    const { emit, stop, stepwise, display } = this.#ui;
    const runner = clusterRunner({
      ...{ kube: this.#kube, settings, emit, history, signal: stop.signal, outOfService: this.outOfService },
      rehearsals: this.#rehearsals,
      host: hostsByName(hosts, nodes),
      gates: () => this.gates(gateScope),
      takeLock: () => this.takeLock(),
      passphrase: () => this.passphrase(),
    });
    const beforeStep = async (step: Step, stage: Stage): Promise<void> => {
      await this.#ui.beforeStep(step);
      // A restore replaces our Lease along with everything else, which is no loss of the lock.
      if (stage.kind === 'restore') await this.#abandonLock();
      // A rollback must not wait for an API that may be the very thing that is broken.
      if (stage.kind !== 'rollback')
        await this.#lock.confirm(API_OUTAGE_SECONDS, (reason) => onProgress(`Confirming the lock: ${reason}`));
      await options.beforeStep?.(step, stage);
    };
    await execute(stages, { runner, stop, emit, maxParallel, stepwise, display, beforeStep, onLeftOver, timer });
  }

  /** Writes on the way out. A run without the lock must leave the holder's record, probes and taints alone. */
  async tidy(what: string, action: () => Promise<unknown> | undefined): Promise<void> {
    if (this.#holdsLock && !this.#ui.stop.atOnce) await this.#attempt(what, action);
  }

  async cleanUp(): Promise<void> {
    const gates = this.#gates;
    this.#gates = undefined;
    await Promise.all([
      this.tidy('remove the probe pods', () => gates?.close()),
      this.tidy('remove the steering taints', () => clearPending(this.#session.kube, undefined, { retrySeconds: 10 })),
      this.tidy('remove the extra pods', () => this.#removeExtraPods()),
    ]);
  }

  /** With or without `--surge`: they may be an earlier run's. */
  async #removeExtraPods(): Promise<void> {
    const { kube, onProgress } = this.#session;
    const onWait = (reason: string): void => onProgress(`Waiting: ${reason}`);
    const left = await removeExtraPods(kube, { seconds: this.#ui.stop.requested ? 5 : 30, onWait });
    if (left) warn(this.#ui, left);
  }

  async #abandonLock(): Promise<void> {
    this.#holdsLock = false;
    await this.#lock.abandon();
  }

  /** Clean-up must not hide why a run ended, so its failures are warnings. */
  async #attempt(what: string, action: () => Promise<unknown> | undefined): Promise<void> {
    try {
      await action();
    } catch (error) {
      warn(this.#ui, `Could not ${what}; the next run will. ${messageOf(error)}`);
    }
  }
}
