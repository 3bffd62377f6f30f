import type { RunEvent } from '../model/events.ts';
import { redactText } from '../base/redact.ts';

interface EventRedactor {
  /** The events to pass on in this one's place: none while a line of output is unfinished. */
  accept(event: RunEvent): RunEvent[];
  /** The output that is still held back. */
  flush(): RunEvent[];
}

type Output = Extract<RunEvent, { type: 'step-output' }>;

const KEY_BEGINS = /-----BEGIN [A-Z ]*PRIVATE KEY-----/;
const KEY_ENDS = /-----END [A-Z ]*PRIVATE KEY-----/;
/** Far above any key's size. Output that never ends its line must not be held for ever. */
const MOST_HELD = 64 * 1024;

/** Output arrives in pieces that can split a secret, so it is redacted a whole line, or a whole key, at a time. */
export function createEventRedactor(): EventRedactor {
  const held = new Map<string, Output>();
  const redacted = (output: Output): RunEvent[] => (output.text ? [{ ...output, text: redactText(output.text) }] : []);

  function release(step: string): RunEvent[] {
    const output = held.get(step);
    held.delete(step);
    return output ? redacted(output) : [];
  }

  return {
    accept(event) {
      if (event.type === 'step-finished') return [...release(event.step), redactEvent(event)];
      if (event.type !== 'step-output') return [redactEvent(event)];
      const text = (held.get(event.step)?.text ?? '') + event.text;
      const cut = wholeLength(text);
      held.set(event.step, { ...event, text: text.slice(cut) });
      return redacted({ ...event, text: text.slice(0, cut) });
    },
    flush: () => [...held.keys()].flatMap(release),
  };
}

function wholeLength(text: string): number {
  if (text.length > MOST_HELD && !/[\r\n]/.test(text)) return text.length;
  const lines = text.slice(0, Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r')) + 1);
  const isInKey = KEY_BEGINS.test(lines.split(KEY_ENDS).at(-1) ?? '');
  return isInKey && text.length <= MOST_HELD ? 0 : lines.length;
}

/** Errors and messages can quote a command's output. */
export function redactEvent(event: RunEvent): RunEvent {
  if (event.type === 'step-finished' && event.error) return { ...event, error: redactText(event.error) };
  if (event.type === 'step-waiting') return { ...event, reason: redactText(event.reason) };
  if (event.type === 'notice' || event.type === 'finished') return { ...event, message: redactText(event.message) };
  return event;
}
