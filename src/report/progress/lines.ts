import type { RunEvent } from '../../model/events.ts';
import type { Progress } from '../progress.ts';
import type { Style } from '../style.ts';
import { wrap } from '../text/layout.ts';
import { createNarrator } from './narrator.ts';

/** A step's reason for waiting is told at most this often... */
const NEW_REASON_MS = 5_000;
/** ...and an unchanged one this often, which shows a CI system that the job is alive. */
const SAME_REASON_MS = 60_000;

/** Progress for a pipe: lines that are only ever added. */
export function createLines(stream: NodeJS.WriteStream, style: Style, explain: boolean): Progress {
  const narrator = createNarrator(style);
  const toldWaits = new Map<string, { reason: string; at: number }>();
  let held: string[] = [];
  let pauses = 0;

  function isNews(step: string, reason: string, at: number): boolean {
    const told = toldWaits.get(step);
    if (told && at - told.at < (told.reason === reason ? SAME_REASON_MS : NEW_REASON_MS)) return false;
    toldWaits.set(step, { reason, at });
    return true;
  }

  function linesFor(event: RunEvent): string[] {
    const lasting = narrator.tell(event);
    if (event.type === 'step-started') {
      toldWaits.delete(event.step);
      return [
        ...wrap(style, narrator.label(event.step), { label: '› ' }),
        ...(explain ? narrator.why(event.step) : []),
      ];
    }
    if (event.type === 'step-waiting' && isNews(event.step, event.reason, Date.parse(event.time))) {
      return wrap(style, `${narrator.label(event.step)}: ${event.reason}`, { label: '… ', tone: 'dim' });
    }
    return lasting;
  }

  function write(lines: string[]): void {
    held.push(...lines);
    if (pauses > 0 || held.length === 0) return;
    stream.write(`${held.join('\n')}\n`);
    held = [];
  }

  return {
    onEvent: (event) => write(linesFor(event)),
    async pause(during) {
      pauses += 1;
      try {
        return await during();
      } finally {
        pauses -= 1;
        write([]);
      }
    },
    async close() {
      pauses = 0;
      write([]);
    },
  };
}
