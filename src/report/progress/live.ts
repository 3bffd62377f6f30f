import { PassThrough } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import { Listr } from 'listr2';
import type { RunEvent } from '../../model/events.ts';
import type { Progress } from '../progress.ts';
import type { Style } from '../style.ts';
import { wrap } from '../text/layout.ts';
import { Board, BoardRenderer } from './board.ts';
import { createNarrator } from './narrator.ts';

interface RunningStep {
  /** Each line written here becomes the task's output. Ending it ends the task. */
  activity: PassThrough;
  ended: Promise<unknown>;
}

/** Progress for a terminal. Running steps are listr2 tasks at the foot of the screen; finished ones scroll away. */
export function createLive(stream: NodeJS.WriteStream, style: Style, explain: boolean): Progress {
  const narrator = createNarrator(style);
  const board = new Board(stream, style, narrator.position);
  const running = new Map<string, RunningStep>();

  function start(step: string): void {
    const activity = new PassThrough({ objectMode: true });
    const task = new Listr(
      { title: narrator.label(step), task: () => activity },
      // Ctrl-C belongs to the run, which stops at a safe point. listr2's own handler would exit at once.
      { renderer: BoardRenderer, rendererOptions: { board }, registerSignalListeners: false },
    );
    running.set(step, { activity, ended: task.run() });
    if (explain) board.print([...wrap(style, narrator.label(step), { label: '› ' }), ...narrator.why(step)]);
  }

  function stop(step: string): void {
    running.get(step)?.activity.end();
    running.delete(step);
  }

  function show(step: string, text: string | undefined): void {
    if (text) running.get(step)?.activity.write(text);
  }

  function onEvent(event: RunEvent): void {
    board.print(narrator.tell(event));
    if (event.type === 'step-started' || event.type === 'step-finished') stop(event.step);
    if (event.type === 'step-started') start(event.step);
    if (event.type === 'step-waiting') show(event.step, event.reason);
    if (event.type === 'step-output') show(event.step, lastLine(event.text));
    if (event.type === 'evicted') show(event.step, `Evicted ${event.pod}`);
  }

  return {
    onEvent,
    pause: (during) => board.pause(during),
    async close() {
      const endings = [...running.values()].map((step) => step.ended);
      [...running.keys()].forEach(stop);
      board.close();
      await Promise.all(endings);
    },
  };
}

/** Progress bars redraw themselves after a carriage return, so that starts a line too. */
function lastLine(output: string): string | undefined {
  return stripVTControlCharacters(output)
    .split(/[\r\n]/)
    .findLast((line) => line.trim() !== '');
}
