/** The only ways in which text reaches a terminal. Each cleans what it is given, and returns lines. */
import { clean, cleanLine } from '../clean.ts';
import { passagesOf } from '../prose.ts';
import { MARKS, paint, type Mark, type Style, type Tone } from '../style.ts';

export interface WrapOptions {
  indent?: number;
  /** Starts the first line. The lines after it hang below the text. */
  label?: string;
  labelTone?: Tone;
  tone?: Tone;
}

/** A command in backticks counts as one word, so that it can be copied whole. */
const WORD = /(?:`[^`]*`|\S)+/g;
/** A long label would leave the hanging lines too little room. */
const DEEPEST_HANG = 24;

const spaces = (amount: number): string => ' '.repeat(amount);

export function wrap(style: Style, text: string, options: WrapOptions = {}): string[] {
  const { indent = 0, labelTone, tone } = options;
  const label = cleanLine(options.label ?? '');
  const hang = indent + (label.length > DEEPEST_HANG ? 2 : label.length);
  const lines: string[] = [];
  let line = '';
  for (const word of cleanLine(text).match(WORD) ?? []) {
    const start = lines.length === 0 ? indent + label.length : hang;
    if (line && start + line.length + 1 + word.length > style.width) {
      lines.push(line);
      line = word;
    } else line = line ? `${line} ${word}` : word;
  }
  const first = spaces(indent) + paint(style, labelTone, label);
  return [...lines, line].map((each, index) => (index === 0 ? first : spaces(hang)) + paint(style, tone, each));
}

/** A wrapped line that starts with a state's symbol. */
export function marked(style: Style, mark: Mark, text: string, options: WrapOptions = {}): string[] {
  const { symbol, tone } = MARKS[mark];
  return wrap(style, text, { ...options, label: `${symbol} ${options.label ?? ''}`, labelTone: tone });
}

/** Text to paste, never wrapped or cut. */
export function verbatim(style: Style, text: string, indent: number, tone?: Tone): string[] {
  const margin = survivesIndenting(text) ? spaces(indent) : '';
  return clean(text)
    .trimEnd()
    .split('\n')
    .map((line) => line && margin + paint(style, tone, line));
}

/** Indenting changes a here-document, a YAML document marker, and a word or quoted string that spans lines. */
function survivesIndenting(text: string): boolean {
  if (!text.includes('\n')) return true;
  const unquoted = text.replace(/\\.|'[^'\n]*'|"(?:\\.|[^"\\\n])*"|(?<!\S)#.*/g, '_');
  return !/['"]|(?<!<)<<(?!<)|^---$|\S\\$/m.test(unquoted);
}

/** Prose with blocks to paste in it. */
export function prose(style: Style, text: string, options: WrapOptions = {}): string[] {
  const { indent = 0, label = '' } = options;
  const passages = passagesOf(text);
  if (label && passages[0]?.kind !== 'prose') passages.unshift({ kind: 'prose', text: '' });
  const hang = indent + label.length;
  return passages.flatMap((passage, index) => {
    if (passage.kind === 'code') return verbatim(style, passage.text, hang + 2, 'cyan');
    return wrap(style, passage.text, index === 0 ? options : { indent: hang, tone: options.tone });
  });
}

export const heading = (style: Style, text: string): string[] => wrap(style, text, { tone: 'bold' });

/** Joins blocks of lines with a blank line between them. Empty blocks are left out. */
export function page(blocks: string[][]): string {
  const filled = blocks.filter((block) => block.length > 0);
  return filled.map((block) => `${block.join('\n')}\n`).join('\n');
}
