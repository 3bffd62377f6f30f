import { once } from 'node:events';
import { clean, toJson } from '../report/clean.ts';
import type { Report } from '../report/document.ts';
import { type Format, render } from '../report/formats/index.ts';
import { styleFor } from '../report/style.ts';

/** A read that ends within this time prints no progress. */
const QUIET_MS = 1500;
const REPEAT_MS = 15_000;

export const canAsk = (): boolean => process.stdin.isTTY === true && process.stderr.isTTY === true;

const withNewline = (text: string): string => (text === '' || text.endsWith('\n') ? text : `${text}\n`);

/** Writes a result, and waits until a slow pipe has taken it. */
export async function print(text: string): Promise<void> {
  if (process.stdout.write(withNewline(text)) || process.stdout.destroyed) return;
  await once(process.stdout, 'drain').catch(() => undefined);
}

export function printResult(format: Format, json: unknown, report: Report): Promise<void> {
  return print(format === 'json' ? toJson(json, 2) : render(report, format, styleFor(process.stdout)));
}

export function say(text: string): void {
  process.stderr.write(withNewline(text));
}

/** Progress of a slow read or wait, as plain lines that do not fill a log or disturb a prompt. */
export function statusLine(write: (text: string) => void = (text) => say(clean(text))): (text: string) => void {
  let last = { text: '', time: Date.now() };
  return (text) => {
    if (Date.now() - last.time < (text === last.text ? REPEAT_MS : QUIET_MS)) return;
    last = { text, time: Date.now() };
    write(text);
  };
}
