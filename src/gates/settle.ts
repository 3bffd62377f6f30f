import { ApiError, type Query } from '../kube/kube.ts';
import { waitFor, WaitTimeout } from '../kube/wait.ts';
import { redactText } from '../model/redact.ts';
import type { GateContext, WaitOptions } from './context.ts';
import { CannotProbe } from './probes/home.ts';
import { headline } from './verdict.ts';

export interface Watched<Look> {
  /** `last` is set on the look that follows the time-out, whose findings are reported. */
  look(last: boolean): Promise<Look>;
  problemsOf(look: Look): string[];
  wakeOn: { path: string; query?: Query }[];
}

export type Settled<Look> = { look: Look } | { couldNotRun: string };

/** Looks until nothing is wrong or time is up. The API being away is one more thing to wait for. */
export async function settle<Look>(
  context: GateContext,
  watched: Watched<Look>,
  options: WaitOptions,
): Promise<Settled<Look>> {
  const { kube, history, settings } = context;
  const { timeoutSeconds: seconds = settings.gateTimeoutSeconds, signal, onWait } = options;

  const attempt = async (last: boolean): Promise<Settled<Look>> => {
    try {
      return { look: await watched.look(last) };
    } catch (error) {
      signal?.throwIfAborted();
      if (!(error instanceof ApiError)) throw error;
      const away = error.status === 0 || error.status >= 500;
      if (away) history.noteOutage(performance.now());
      return { couldNotRun: `the API ${away ? 'does not answer' : 'refused a request'}: ${redactText(error.message)}` };
    }
  };

  let passed: Settled<Look> | undefined;
  const look = async (): Promise<string | undefined> => {
    const outcome = await attempt(false);
    const reason = 'look' in outcome ? headline(watched.problemsOf(outcome.look)) : outcome.couldNotRun;
    if (reason === undefined) passed = outcome;
    return reason;
  };

  try {
    const wakeOn = watched.wakeOn.map((each) => ({ kube, ...each }));
    await waitFor(look, { seconds, signal, onWait, wakeOn, pollSeconds: 1 }).catch((error: unknown) => {
      if (!(error instanceof WaitTimeout)) throw error;
    });
    return passed ?? (await attempt(true));
  } catch (error) {
    if (error instanceof CannotProbe) return { couldNotRun: error.message };
    throw error;
  }
}
