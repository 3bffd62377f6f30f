import { messageOf } from '../base/errors.ts';
import { ApiError, TLS_FAILURE, hasStatus } from './kube.ts';

export interface RetryOptions {
  seconds: number;
  signal?: AbortSignal;
  onWait?: (reason: string) => void;
}

/** What a 500 says when the server, etcd or something that they call is restarting. `[-]` marks a failed health check. */
const RESTARTING =
  /etcd|leader|rpc error|time(d )?out|deadline exceeded|context canceled|connection (refused|reset)|EOF|shutting down|not (yet )?ready|(re)?initializing|error dialing backend|no endpoints available|\[-\]/i;

/** A server that has just started refuses valid requests until it has loaded its RBAC rules. */
const REFUSAL_MS = 5_000;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 1_000;

/** Whether the same request may well succeed in a moment. */
export function isTransient(error: unknown): boolean {
  if (!(error instanceof ApiError)) return false;
  const { status, details, message } = error;
  if (status === 0) return details.reason !== TLS_FAILURE;
  if (status === 401 || status === 403) return details.afterOutage === true;
  if (status === 429) return !isBudgetRefusal(error);
  if (status === 500) return details.reason === 'ServerTimeout' || RESTARTING.test(message);
  return status === 502 || status === 503 || status === 504;
}

function isBudgetRefusal({ details, message }: ApiError): boolean {
  return details.causes?.some((cause) => cause.reason === 'DisruptionBudget') || /disruption budget/i.test(message);
}

/** Judges the errors of one wait: as `isTransient`, but a few seconds of 401 or 403 in a row are retryable too. */
export function createRetryPolicy(): { isRetryable(error: unknown): boolean; reset(): void } {
  let refusedSince: number | undefined;
  return {
    isRetryable(error) {
      refusedSince = hasStatus(error, 401, 403) ? (refusedSince ?? Date.now()) : undefined;
      return isTransient(error) || (refusedSince !== undefined && Date.now() - refusedSince < REFUSAL_MS);
    },
    reset() {
      refusedSince = undefined;
    },
  };
}

/** Repeats `attempt` while it fails transiently, for at most `seconds`; then throws its last error. */
export async function retrying<Result>(attempt: () => Promise<Result>, options: RetryOptions): Promise<Result> {
  const deadline = Date.now() + options.seconds * 1000;
  const policy = createRetryPolicy();
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
    options.signal?.throwIfAborted();
    try {
      return await attempt();
    } catch (error) {
      if (!policy.isRetryable(error) || Date.now() >= deadline) throw error;
      options.onWait?.(messageOf(error));
      const askedMs = error instanceof ApiError ? (error.details.retryAfterSeconds ?? 0) * 1000 : 0;
      await pause(Math.min(Math.max(pauseMs, askedMs), deadline - Date.now()), options.signal);
    }
  }
}

/** Ends early, and quietly, when the signal aborts. */
export function pause(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const timer = setTimeout(end, Math.max(0, milliseconds));
    signal?.addEventListener('abort', end);
    function end(): void {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    }
  });
}
