import { EXIT, messageOf } from '../base/errors.ts';
import { Interrupted, type Stop } from '../executor/stop.ts';
import { unlessAborted } from '../system/abort.ts';
import { say } from './terminal.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** npm and sudo pass a terminal's Ctrl-C on, so one press can arrive twice. */
const ECHO_MS = 200;
const BEFORE_EXIT_MS = 5000;

/**
 * The first signal stops at a safe point. The second prints `lastMessage`, gives `beforeExit` a moment to save its
 * files, and exits. Returns a function that stops listening.
 */
export function stopOnSignals(
  stop: Stop,
  onFirst: () => void,
  lastMessage: string,
  beforeExit = (): Promise<void> => Promise.resolve(),
): () => void {
  let firstAt: number | undefined;
  let isExiting = false;
  const listener = (): void => {
    if (firstAt === undefined) {
      firstAt = Date.now();
      onFirst();
      stop.request(new Interrupted());
    } else if (Date.now() - firstAt > ECHO_MS && !isExiting) {
      isExiting = true;
      say(`\n${lastMessage}`);
      void unlessAborted(beforeExit(), AbortSignal.timeout(BEFORE_EXIT_MS))
        .catch((error: unknown) => say(messageOf(error)))
        .finally(() => process.exit(EXIT.interrupted));
    }
  };
  SIGNALS.forEach((signal) => process.on(signal, listener));
  return () => SIGNALS.forEach((signal) => process.off(signal, listener));
}
