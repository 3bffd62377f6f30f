import { setMaxListeners } from 'node:events';

/** Stops waiting for the work when the signal fires. The work itself goes on: others may share it. */
export async function unlessAborted<Result>(work: Promise<Result>, signal: AbortSignal | undefined): Promise<Result> {
  if (!signal) return work;
  // One signal serves every node of a run.
  setMaxListeners(0, signal);
  let onAbort = (): void => undefined;
  const aborted = new Promise<never>((_resolve, reject) => {
    onAbort = () => reject(signal.reason);
    if (signal.aborted) onAbort();
    else signal.addEventListener('abort', onAbort);
  });
  try {
    return await Promise.race([aborted, work]);
  } finally {
    signal.removeEventListener('abort', onAbort);
  }
}

/** A time limit for the other machine. It does not run while the user is thinking about a question. */
export class Deadline {
  private readonly seconds: number;
  private readonly onExpiry: () => void;
  private timer?: NodeJS.Timeout;
  private cancelled = false;
  /** What the user is being asked just now. */
  question?: Promise<unknown>;

  constructor(seconds: number, onExpiry: () => void) {
    this.seconds = seconds;
    this.onExpiry = onExpiry;
    this.restart();
  }

  async pausedFor<Answer>(question: Promise<Answer>): Promise<Answer> {
    clearTimeout(this.timer);
    this.question = question;
    try {
      return await question;
    } finally {
      this.question = undefined;
      this.restart();
    }
  }

  cancel(): void {
    this.cancelled = true;
    clearTimeout(this.timer);
  }

  private restart(): void {
    clearTimeout(this.timer);
    if (!this.cancelled) this.timer = setTimeout(this.onExpiry, this.seconds * 1000);
  }
}
