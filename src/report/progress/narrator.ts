import { duration } from '../../base/words.ts';
import type { RunEvent } from '../../model/events.ts';
import type { GateResult } from '../../model/gate.ts';
import { code, prose } from '../document.ts';
import { textLines, wrap } from '../formats/text.ts';
import { gateResults } from '../gates.ts';
import { downtimeInShort } from '../run.ts';
import { labelOf } from '../steps.ts';
import type { Mark, Style } from '../style.ts';

/** A step's reason for waiting is told at most this often... */
const NEW_REASON_MS = 5_000;
/** ...and an unchanged one this often, which shows a CI system that the job is alive. */
const SAME_REASON_MS = 60_000;

/** Words the lines that stay on the screen. Where `live`, the list of stages shows what is running instead. */
export function createNarrator(
  style: Style,
  { explain, live }: { explain: boolean; live: boolean },
): (event: RunEvent) => string[] {
  let whys = new Map<string, string>();
  const running = new Map<string, { label: string; reason?: string; toldAt?: number }>();
  const failures: { label: string; error?: string }[] = [];
  const gateNotes = new Set<string>();
  const marked = (mark: Mark, text: string): string[] => textLines(prose(text, { mark }), style);

  function gateLines(results: GateResult[]): string[] {
    if (results.some((result) => result.status === 'failed'))
      return ['', ...textLines(gateResults(results), style), ''];
    // The gates run before every drain, and would repeat themselves each time.
    const once = (mark: Mark, note: string | undefined): string[] =>
      note && !gateNotes.has(note) && gateNotes.add(note) ? marked(mark, note) : [];
    return results.flatMap(({ gate, status, summary, warning, notes }) => [
      ...once('warning', warning),
      ...(status === 'skipped' ? [`The ${gate} gate is skipped. ${summary}`] : notes).flatMap((note) =>
        once('absent', note),
      ),
    ]);
  }

  return (event) => {
    switch (event.type) {
      case 'plan':
        if (explain) whys = new Map(event.plan.steps.map(({ id, why }) => [id, why]));
        return [];
      case 'step-started': {
        const [label, why] = [labelOf(event), whys.get(event.step)];
        running.set(event.step, { label });
        if (live && !explain) return [];
        return [
          ...wrap(style, label, 0, { label: '› ' }),
          ...(why ? wrap(style, why, 2, { label: 'Why: ', tone: 'dim' }) : []),
        ];
      }
      case 'step-waiting': {
        const [step, now] = [running.get(event.step), Date.parse(event.time)];
        if (live || !step || now - (step.toldAt ?? 0) < (step.reason === event.reason ? SAME_REASON_MS : NEW_REASON_MS))
          return [];
        Object.assign(step, { reason: event.reason, toldAt: now });
        return wrap(style, `${step.label}: ${event.reason}`, 0, { label: '… ', tone: 'dim' });
      }
      case 'step-finished': {
        const label = running.get(event.step)?.label ?? event.step;
        running.delete(event.step);
        const took = event.result === 'already-done' ? 'already done' : duration(event.seconds);
        if (event.result !== 'failed') return marked('good', `${label} (${took})`);
        failures.push({ label, error: event.error });
        return marked('bad', `${label} (failed after ${took})`);
      }
      case 'finished':
        // The run's last message holds the error that stopped it, so only the others are printed here.
        return failures
          .filter(({ error = '' }) => !event.message.includes(error))
          .flatMap(({ label, error }) => [...marked('bad', label), ...textLines(code(error), style, 2)]);
      case 'gates':
        return gateLines(event.results);
      case 'downtime':
        return marked('info', downtimeInShort(event.downtime));
      case 'notice':
        return marked(event.level, event.message);
      default:
        return [];
    }
  };
}
