import { messageOf, UsageError } from '../base/errors.ts';
import { clusterRunner } from '../actions/index.ts';
import type { RunContext } from '../actions/context.ts';
import { apiVersions, nodeVersionsOf } from '../cluster/node-versions.ts';
import { readVersions } from '../collect/versions.ts';
import { execute, type Execution, type StepRunner } from '../executor/execute.ts';
import type { GatesOptions } from '../gates/context.ts';
import { createGates, type Gates } from '../gates/index.ts';
import type { Host, HostAddress } from '../host/host.ts';
import type { Kube } from '../kube/kube.ts';
import { mirroring } from '../kube/mirror.ts';
import { RETRY_SECONDS } from '../kube/objects.ts';
import { isTransient } from '../kube/retry.ts';
import { WaitTimeout } from '../kube/wait.ts';
import type { Consent } from '../model/consent.ts';
import { type Emit, inform, warn } from '../model/events.ts';
import type { KnownFaults } from '../model/gate.ts';
import type { Rehearsal } from '../model/rehearsal.ts';
import { limitFor, withSlowness } from '../model/slowness.ts';
import type { Stage, Step } from '../model/stage.ts';
import { undoOpenChanges } from '../open-changes/index.ts';
import type { Moment } from '../open-changes/kind.ts';
import type { Settings } from '../settings/index.ts';
import { Lock } from '../state/lock.ts';
import { BACKUP_PASSPHRASE_VARIABLE } from '../system/environment.ts';
import { Lifecycle } from './lifecycle/index.ts';
import type { RunUi } from './run-ui.ts';
import { type HostSession, hostsByName } from './session.ts';
import { apiOutageSeconds } from './settle.ts';

/** The cluster as the gates first see it, and the nodes that they check. */
type GateScope = () => Promise<Pick<GatesOptions, 'snapshot' | 'chosen' | 'absentPlanes'>>;

export interface StageOptions
  extends Pick<RunContext, 'history'>, Pick<Execution, 'beforeStep' | 'onLeftOver' | 'timer'> {
  nodes: readonly HostAddress[];
  gateScope: GateScope;
  maxParallel?: number;
}

type Work<Value> = (run: Run) => Promise<Value>;

/** The lifecycle of every command that changes a cluster: its lock, its gates and stages, and its clean-up. */
export class Run {
  /** The nodes that the gates leave out. */
  readonly outOfService = new Set<string>();
  /** What the user accepted with the plan. No drain does other harm, whatever the flags. */
  consent?: readonly Consent[];
  readonly knownFaults: KnownFaults = {};
  readonly lifecycle: Lifecycle;
  readonly #session: HostSession;
  readonly #ui: RunUi;
  readonly #lock: Lock;
  readonly #ended = new AbortController();
  /** For the gates and the drains, which read the same long lists before every node. */
  readonly #kube: Kube;
  readonly #rehearsals = new Map<string, Rehearsal>();
  /** The hosts that this run's steps have used. */
  readonly #hosts = new Set<Host>();
  readonly #emit: Emit = (event) => {
    this.lifecycle.onEvent(event);
    this.#ui.emit(event);
  };
  #holdsLock = false;
  #saidApiIsDown = false;
  #gates?: Gates;
  #passphrase?: string;

  private constructor(session: HostSession, ui: RunUi, restartsNothing: boolean) {
    this.#session = session;
    this.#ui = ui;
    this.#kube = mirroring(session.kube, this.#ended.signal);
    this.#lock = new Lock(session.kube, {
      signal: ui.stop.signal,
      onLost: (error) => ui.stop.demand(error),
      onNotice: (message) => inform(ui, message),
    });
    const runner = this.#runner({ nodes: [], gateScope: () => Promise.reject(new Error('A hook runs no gate.')) });
    this.lifecycle = new Lifecycle(session, ui, { runner, nodes: [] }, restartsNothing);
  }

  /** Calls `work` with a run. However that ends, the run cleans up and releases its lock. */
  static during<Value>(session: HostSession, ui: RunUi, work: Work<Value>): Promise<Value> {
    return new Run(session, ui, false).#perform(work);
  }

  /** The same, for work that takes no node down. */
  static withoutRestarts<Value>(session: HostSession, ui: RunUi, work: Work<Value>): Promise<Value> {
    return new Run(session, ui, true).#perform(work);
  }

  async #perform<Value>(work: Work<Value>): Promise<Value> {
    const { stop } = this.#ui;
    try {
      const result = await work(this);
      await this.lifecycle.succeeded(typeof result === 'string' ? result : '');
      return result;
    } catch (error) {
      const cause: unknown = stop.requested ? stop.cause : error;
      await this.lifecycle.stopped(cause);
      throw cause;
    } finally {
      this.#ended.abort();
      await this.cleanUp();
      if (this.#holdsLock) await this.#attempt('release the lock', () => this.#lock.release());
      await this.lifecycle.close();
    }
  }

  get #settings(): Settings {
    return withSlowness(this.#session.settings, this.#session.hosts.slowness);
  }

  get holdsLock(): boolean {
    return this.#holdsLock;
  }

  async takeLock(): Promise<void> {
    await this.#lock.acquire();
    this.#holdsLock = true;
  }

  async gates(scope: GateScope): Promise<Gates> {
    if (this.#gates) return this.#gates;
    const options = await scope();
    return (this.#gates ??= createGates(this.#kube, {
      settings: this.#settings,
      knownFaults: this.knownFaults,
      ...options,
    }));
  }

  /** Call it before the first step, so that no prompt stops a run half-way. */
  async passphrase({ isNew = false } = {}): Promise<string> {
    const ask = this.#ui.askSecret;
    this.#passphrase ||= process.env[BACKUP_PASSPHRASE_VARIABLE];
    if (this.#passphrase) return this.#passphrase;
    const typed = await ask?.('Passphrase for the copy of the backup:');
    if (!typed)
      throw new UsageError(`--backup-copy needs a passphrase; type one, or set ${BACKUP_PASSPHRASE_VARIABLE}.`);
    if (isNew && typed !== (await ask?.('Type it again:'))) throw new UsageError('The two passphrases differ.');
    return (this.#passphrase = typed);
  }

  #runner({ nodes, gateScope, history }: StageOptions): StepRunner {
    const settings = { ...this.#settings, consent: this.consent };
    const [{ stop }, emit] = [this.#ui, this.#emit];
    const hostOf = hostsByName(this.#session.hosts, nodes);
    return clusterRunner({
      ...{ kube: this.#kube, settings, emit, history, signal: stop.signal, outOfService: this.outOfService },
      interrupt: stop.interrupt,
      rehearsals: this.#rehearsals,
      host: (name) => {
        this.#hosts.add(hostOf(name));
        return hostOf(name);
      },
      gates: () => this.gates(gateScope),
      takeLock: () => this.takeLock(),
      undoAfterRollback: () => this.undoOpenChanges('rollback'),
      passphrase: () => this.passphrase(),
    });
  }

  async execute(stages: readonly Stage[], options: StageOptions): Promise<void> {
    const { nodes, onLeftOver, timer, maxParallel = 1 } = options;
    const { onProgress } = this.#session;
    const { stop, stepwise, display } = this.#ui;
    const emit = this.#emit;
    const plain = this.#runner(options);
    const runner: StepRunner = { ...plain, run: (step) => this.lifecycle.runStep(plain, step) };
    const beforeStep = async (step: Step, stage: Stage): Promise<void> => {
      await this.#ui.beforeStep(step);
      // A restore replaces our Lease along with everything else, which is no loss of the lock.
      if (stage.kind === 'restore' && step.script) await this.#abandonLock();
      // A rollback must not wait for an API that may be what is broken.
      if (stage.kind !== 'rollback')
        await this.#lock.confirm(apiOutageSeconds(this.#session), (reason) =>
          onProgress(`Confirming the lock: ${reason}`),
        );
      await this.lifecycle.beforeStep(step, stage, { runner: plain, nodes });
      await options.beforeStep?.(step, stage);
    };
    await execute(stages, { runner, stop, emit, maxParallel, stepwise, display, beforeStep, onLeftOver, timer });
  }

  /** For writes as a run ends. A run without the lock must leave the holder's record, probes and taints alone. */
  async tidy(what: string, action: () => Promise<unknown> | undefined): Promise<void> {
    if (this.#holdsLock && !this.#ui.stop.atOnce) await this.#attempt(what, action);
  }

  async cleanUp(): Promise<void> {
    const gates = this.#gates;
    this.#gates = undefined;
    await this.lifecycle.stopHolding();
    await this.tidy('remove the probe pods', () => gates?.close());
    await this.tidy('clean up', () => this.undoOpenChanges('run-end'));
  }

  async undoOpenChanges(moment: Moment): Promise<void> {
    const { kube, onProgress } = this.#session;
    const settings = this.#settings;
    const reached = [...this.#hosts].filter((host) => host.reached);
    const atRunEnd = this.#ui.stop.requested ? 5 : 30;
    await undoOpenChanges(
      moment,
      { kube, hosts: reached },
      {
        settings,
        seconds: moment === 'run-end' ? atRunEnd : limitFor(RETRY_SECONDS, settings.slowness),
        onWait: (reason) => onProgress(`Waiting: ${reason}`),
        warn: (message) => warn(this.#ui, message),
        couldNot: (what, error) => this.#couldNot(what, error),
        runStages: async (stagesAt) => {
          const snapshot = await readVersions(kube);
          const nodes = nodeVersionsOf(snapshot);
          const gateScope: GateScope = () => Promise.resolve({ snapshot, chosen: new Set() });
          await this.execute(stagesAt(apiVersions(snapshot, nodes)?.oldest ?? 'unknown'), { nodes, gateScope });
        },
      },
    );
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
      this.#couldNot(what, error);
    }
  }

  /** Without the API, nothing shows whether there was anything to undo. */
  #couldNot(what: string, error: unknown): void {
    if (!isTransient(error instanceof WaitTimeout ? error.cause : error))
      return warn(this.#ui, `Could not ${what}; the next run will. ${messageOf(error)}`);
    const advice = 'When it does, "upgrade status" lists anything that is left.';
    if (!this.#saidApiIsDown)
      warn(this.#ui, `This run could not clean up, because the API does not answer. ${advice} ${messageOf(error)}`);
    this.#saidApiIsDown = true;
  }
}
