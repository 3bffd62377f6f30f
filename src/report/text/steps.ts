import type { Plan } from '../../model/plan.ts';
import { cleanLine } from '../clean.ts';
import { repeatsOf, sectionsOf, turnFolder, type NumberedStep } from '../sections.ts';
import { paint, type Style } from '../style.ts';
import { isGate, movesOf, placeOf } from '../wording.ts';
import { heading, verbatim, wrap } from './layout.ts';

export interface StepPrinter {
  /** The column at which a step's text starts. */
  indent: number;
  /** The title and, when asked for, the why. */
  head(step: NumberedStep): string[];
  /** The command, and the pods that it moves. */
  body(step: NumberedStep): string[];
}

/** A script longer than this is printed once, and later steps point back to it. */
const LONGEST_REPEATED = 3;
/** A command that lists thousands of nodes would push all else off the screen, and a part of it is of no use. */
const MOST_CHARACTERS = 20_000;

export function createStepPrinter(plan: Plan, style: Style, explain: boolean): StepPrinter {
  const indent = `${plan.steps.length}. `.length;
  const firstUses = new Map<string, number>();

  function titleLines(step: NumberedStep): string[] {
    const label = `${step.number}. `.padStart(indent);
    const lines = wrap(style, step.title, { label, tone: 'bold' });
    const place = cleanLine(`(${isGate(step) ? 'built in' : placeOf(step)})`);
    const fits = indent + cleanLine(step.title).length + 1 + place.length <= style.width;
    if (fits) return [`${lines.join('')} ${paint(style, 'dim', place)}`];
    return [...lines, ...wrap(style, place, { indent, tone: 'dim' })];
  }

  function commandLines(step: NumberedStep): string[] {
    const { command, number } = step;
    if (command.length > MOST_CHARACTERS) {
      const text = `Too long to show (${command.length} characters); -o markdown and -o json have it whole.`;
      return wrap(style, text, { indent: indent + 2, tone: 'dim' });
    }
    const firstUse = firstUses.get(command);
    if (firstUse) return wrap(style, `The same commands as in step ${firstUse}.`, { indent: indent + 2, tone: 'dim' });
    const lines = verbatim(style, command, indent + 2, 'cyan');
    if (lines.length > LONGEST_REPEATED) firstUses.set(command, number);
    return isGate(step) ? [...wrap(style, `By hand, ${placeOf(step)}:`, { indent, tone: 'dim' }), ...lines] : lines;
  }

  return {
    indent,
    head: (step) => [...titleLines(step), ...(explain ? wrap(style, step.why, { indent, label: 'Why: ' }) : [])],
    body: (step) => [...commandLines(step), ...(step.moves ? wrap(style, movesOf(step.moves), { indent }) : [])],
  };
}

export function sectionHeading(style: Style, title: string): string[] {
  return heading(style, `── ${title} `.padEnd(Math.min(style.width, 60), '─'));
}

export function stepBlocks(plan: Plan, style: Style, explain: boolean): string[][] {
  const printer = createStepPrinter(plan, style, explain);
  const fold = turnFolder(plan);
  return sectionsOf(plan).flatMap((section) => [
    sectionHeading(style, section.title),
    ...fold(section.steps).flatMap((turn) => [
      ...turn.steps.map((step) => [...printer.head(step), ...printer.body(step)]),
      turn.alike.length > 0 ? wrap(style, repeatsOf(turn), { indent: printer.indent, tone: 'yellow' }) : [],
    ]),
  ]);
}
