import { setMaxListeners } from 'node:events';
import { EXIT, UpgradeError } from '../base/errors.ts';

export class Interrupted extends UpgradeError {
  constructor() {
    super('Stopped at a safe point, as asked.', EXIT.interrupted);
  }
}

/** Asks a run to end. The first cause is the one reported; later ones usually follow from it. */
export class Stop {
  readonly #controller = new AbortController();
  readonly #interrupt = new AbortController();
  #atOnce = false;
  #cause: unknown;
  #windDown?: Error;

  constructor() {
    // Every request in flight listens to the one signal.
    setMaxListeners(0, this.signal);
  }

  /** Aborts the waits that can be given up without harm. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  /** Aborts only at Ctrl-C, which also ends the wait for a node that is down. */
  get interrupt(): AbortSignal {
    return this.#interrupt.signal;
  }

  get requested(): boolean {
    return this.signal.aborted;
  }

  /** Not even a node that is out of service may be finished, since the cluster is no longer ours. */
  get atOnce(): boolean {
    return this.#atOnce;
  }

  /** No further node or stage may begin. */
  get beginsNothing(): boolean {
    return this.requested || this.#windDown !== undefined;
  }

  get cause(): unknown {
    return this.#cause ?? this.#windDown;
  }

  /** Lets the running steps continue to their end, or to a safe point if `abort`. A failure meanwhile is the cause to report. */
  windDown(cause: Error, { abort = false } = {}): void {
    this.#windDown ??= cause;
    if (abort) this.#controller.abort(this.#windDown);
  }

  request(cause: unknown): void {
    if (cause !== this.#windDown) this.#cause ??= cause;
    this.#controller.abort(cause);
    if (cause instanceof Interrupted) this.#interrupt.abort(cause);
  }

  demand(cause: unknown): void {
    this.#atOnce = true;
    this.request(cause);
  }

  throwIfRequested(): void {
    if (this.beginsNothing) throw this.cause;
  }
}
