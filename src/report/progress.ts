import type { RunEvent } from '../model/events.ts';
import { toJson } from './clean.ts';
import { toPlanJson } from './json.ts';
import { createLines } from './progress/lines.ts';
import { createLive } from './progress/live.ts';
import { createEventRedactor } from './redact-events.ts';
import { styleFor } from './style.ts';

export interface Progress {
  onEvent(event: RunEvent): void;
  /** Keeps the terminal free while a prompt is on it. What happens meanwhile is shown afterwards. */
  pause<T>(during: () => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

export interface ProgressOptions {
  mode: 'live' | 'lines' | 'json';
  /** Says why each step is there, as it starts. */
  explain?: boolean;
  /** Standard output for `json`, and standard error otherwise. */
  stream?: NodeJS.WriteStream;
}

export function createProgress(options: ProgressOptions): Progress {
  const display = createDisplay(options);
  const redactor = createEventRedactor();
  return {
    onEvent: (event) => redactor.accept(event).forEach(display.onEvent),
    pause: display.pause,
    close() {
      redactor.flush().forEach(display.onEvent);
      return display.close();
    },
  };
}

function createDisplay({ mode, explain = false, stream }: ProgressOptions): Progress {
  if (mode === 'json') return createJsonLines(stream ?? process.stdout);
  const output = stream ?? process.stderr;
  return (mode === 'live' ? createLive : createLines)(output, styleFor(output), explain);
}

function createJsonLines(stream: NodeJS.WriteStream): Progress {
  return {
    onEvent(event) {
      const body = event.type === 'plan' ? { ...event, plan: toPlanJson(event.plan) } : event;
      stream.write(`${toJson({ formatVersion: 1, ...body })}\n`);
    },
    pause: (during) => during(),
    close: async () => {},
  };
}
