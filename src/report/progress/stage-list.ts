/** Sets listr2 up to draw a run's stages, and says under each what its running steps are doing. */
import { stripVTControlCharacters } from 'node:util';
import { DefaultRenderer, type ListrBaseClassOptions, ListrLogger, PRESET_TIMER, ProcessOutput } from 'listr2';
import { duration } from '../../base/words.ts';
import type { RunEvent } from '../../model/events.ts';
import type { Stage } from '../../model/stage.ts';
import { cleanLine } from '../clean.ts';
import { atMost } from '../document.ts';
import { wrap } from '../formats/text.ts';
import { labelOf } from '../steps.ts';

const REFRESH_MS = 200;
/** For a stage's running steps together. Each has a line for its title, and at least one for its status. */
const MOST_LINES = 10;
const MOST_STATUS_LINES = 3;

export interface StageDisplay {
  options: ListrBaseClassOptions<unknown, typeof DefaultRenderer>;
  /** Keeps a stage's task up to date, until the returned function is called. */
  follow(stage: Stage, task: { output: string }): () => void;
}

interface RunningStep {
  label: string;
  since: number;
  status?: string;
}

const since = (start: number): string => duration((Date.now() - start) / 1000);

/** Progress bars redraw themselves after a carriage return, so that starts a line too. */
const lastLine = (output: string): string | undefined =>
  stripVTControlCharacters(output)
    .split(/[\r\n]/)
    .findLast((line) => line.trim() !== '');

/** Steps are not tasks of their own: listr2 would draw all of them, thousands included, at each change. */
export class StageList implements StageDisplay {
  readonly options: StageDisplay['options'];
  readonly #running = new Map<string, RunningStep>();
  readonly #done = new Set<string>();
  readonly #stream: NodeJS.WriteStream;
  readonly #screen: { hidden: boolean; updater?: { clear(): void; done(): void } } = { hidden: false };

  constructor(stream: NodeJS.WriteStream) {
    const screen = this.#screen;
    this.#stream = stream;
    /** listr2 would hold back all other output until the end, warnings and prompts included. */
    class Output extends ProcessOutput {
      override get stdout(): NodeJS.WriteStream {
        return stream;
      }
      override hijack(): void {}
      override release(): void {}
    }
    class Renderer extends DefaultRenderer {
      /** It draws on standard error, so standard output may be a file. */
      static override nonTTY = true;
      override update(): void {
        screen.updater = this['updater'];
        if (!screen.hidden) super.update();
      }
      /** Lines that scroll off the screen cannot be redrawn, so a low window shows only the running stages. */
      override create(final?: Parameters<DefaultRenderer['create']>[0]): string {
        const [lines, room] = [super.create(final).split('\n'), (stream.rows || 24) - 2];
        const running = lines.filter((line) => !/^[✔◼]/.test(stripVTControlCharacters(line)));
        const shown = final ? [...lines, ''] : lines.length <= room ? lines : running.slice(0, room);
        return ['', ...shown].join('\n');
      }
    }
    const logger = new ListrLogger({ useIcons: true, processOutput: new Output(stream, stream) });
    const rendererOptions = { logger, timer: PRESET_TIMER, formatOutput: 'truncate', showErrorMessage: false } as const;
    this.options = { renderer: Renderer, rendererOptions };
  }

  onEvent(event: RunEvent): void {
    if (event.type === 'step-started')
      this.#running.set(event.step, { label: cleanLine(labelOf(event)), since: Date.now() });
    const step = 'step' in event && this.#running.get(event.step);
    if (!step) return;
    if (event.type === 'step-waiting') step.status = event.reason;
    if (event.type === 'step-output') step.status = lastLine(event.text) ?? step.status;
    if (event.type === 'evicted') step.status = `Evicted ${event.pod}`;
    if (event.type === 'step-finished' && this.#running.delete(event.step) && event.result !== 'failed')
      this.#done.add(event.step);
  }

  follow({ steps }: Stage, task: { output: string }): () => void {
    const began = Date.now();
    const timer = setInterval(() => {
      const done = steps.filter(({ id }) => this.#done.has(id)).length;
      const running = steps.flatMap(({ id }) => this.#running.get(id) ?? []);
      task.output = [`${done} of ${steps.length} steps done, ${since(began)}`, ...this.#linesFor(running)].join('\n');
    }, REFRESH_MS);
    return () => clearInterval(timer);
  }

  /** Makes room for lines that stay. The next refresh draws the list again, below them. */
  erase(): void {
    this.#screen.updater?.clear();
  }

  setHidden(hidden: boolean): void {
    this.#screen.hidden = hidden;
    this.erase();
    // Shows the cursor.
    this.#screen.updater?.done();
  }

  #linesFor(running: RunningStep[]): string[] {
    const statusLines = Math.max(1, Math.min(MOST_STATUS_LINES, Math.floor(MOST_LINES / running.length) - 1));
    // listr2 cuts lines at the width of standard output.
    const style = { width: Math.min(this.#stream.columns || 80, process.stdout.columns || 80) - 8, colour: false };
    const entries = running.map((step) => {
      const status = step.status ? wrap(style, step.status, 2) : [];
      return [
        `${step.label} (${since(step.since)})`,
        ...status
          .slice(0, statusLines)
          .map((line, index) => (index === statusLines - 1 && status[statusLines] ? `${line}…` : line)),
      ];
    });
    return atMost(MOST_LINES / 2, entries, (rest) => [rest]).flat();
  }
}
