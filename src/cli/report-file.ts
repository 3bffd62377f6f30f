import { createReadStream, existsSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { extname } from 'node:path';
import { UpgradeError, UsageError } from '../base/errors.ts';
import type { RunEvent } from '../model/events.ts';
import type { Plan } from '../model/plan.ts';
import { clean } from '../report/clean.ts';
import { render } from '../report/formats/index.ts';
import { runReport } from '../report/run.ts';
import { styleFor } from '../report/style.ts';
import { checkWritable, whyNotWritten, writeWhole } from '../system/write-file.ts';
import { say } from './terminal.ts';

export function renderReport(format: 'markdown' | 'html', plan: Plan, events: RunEvent[] = []): string {
  return render(runReport(plan, format, events), format, styleFor({}));
}

const notWritten = (path: string, error: unknown): string =>
  `The report cannot be written to ${path}: ${whyNotWritten(error)}.`;

/** Finds out before a long run, not after it, that its report cannot be written. */
export async function requireWritable(path: string): Promise<void> {
  await checkWritable(path).catch((error: unknown) => {
    throw new UsageError(notWritten(path, error));
  });
}

/** The command that resumes a run has the same --report, and the first report is the one that says why it stopped. */
async function keepEarlier(path: string, number = 1): Promise<void> {
  const kept = `${path.slice(0, path.length - extname(path).length)}.${number}${extname(path)}`;
  if (existsSync(kept)) return keepEarlier(path, number + 1);
  await writeWhole(kept, createReadStream(path));
  say(clean(`The earlier report is kept as ${kept}.`));
}

export async function writeReport(path: string, plan: Plan, events?: RunEvent[]): Promise<void> {
  const text = renderReport(/\.(md|markdown)$/i.test(path) ? 'markdown' : 'html', plan, events);
  const earlier = await stat(path).catch(() => undefined);
  try {
    if (earlier?.isFile() && earlier.size > 0) await keepEarlier(path);
    await writeWhole(path, text);
  } catch (error) {
    throw new UpgradeError(notWritten(path, error));
  }
}
