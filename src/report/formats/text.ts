/** The only way in which text reaches a terminal. It cleans all that it is given. */
import { clean, cleanLine } from '../clean.ts';
import { type Block, blocksOf, clusterLine, type Content, passagesOf, type Prose, type Report } from '../document.ts';
import { type Mark, MARKS, paint, type Style, type Tone } from '../style.ts';

interface Wrapping {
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

export function wrap(style: Style, text: string, indent: number, options: Wrapping = {}): string[] {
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
  const first = spaces(indent) + paint(style, options.labelTone, label);
  return [...lines, line].map((each, index) => (index ? spaces(hang) : first) + paint(style, options.tone, each));
}

function labelled(mark: Mark | undefined, label: string | undefined): Wrapping {
  const parts = [mark && MARKS[mark].symbol, label].filter(Boolean);
  return { label: parts.map((part) => `${part} `).join(''), labelTone: mark ? MARKS[mark].tone : 'bold' };
}

/** Indenting changes a here-document, a YAML document marker, and a word or quoted string that spans lines. */
function survivesIndenting(text: string): boolean {
  if (!text.includes('\n')) return true;
  const unquoted = text.replace(/\\.|'[^'\n]*'|"(?:\\.|[^"\\\n])*"|(?<!\S)#.*/g, '_');
  return !/['"]|(?<!<)<<(?!<)|^---$|\S\\$/m.test(unquoted);
}

/** Text to paste, never wrapped or cut. */
function verbatim(style: Style, text: string, indent: number): string[] {
  const margin = survivesIndenting(text) ? spaces(indent) : '';
  const lines = clean(text).trimEnd().split('\n');
  return lines.map((line) => line && margin + paint(style, 'cyan', line));
}

function proseLines(block: Prose, style: Style, indent: number): string[] {
  const { tone } = block;
  const first = { ...labelled(block.mark, block.label), tone };
  const hang = indent + (first.label?.length ?? 0);
  return passagesOf(block).flatMap(({ isCode, text }, index) => {
    if (isCode) return verbatim(style, text, hang + 2);
    return index === 0 ? wrap(style, text, indent, first) : wrap(style, text, hang, { tone });
  });
}

/** A row's last cell widens no column, so a plain line can be among the rows. */
function aligned(rows: readonly (readonly string[])[], indent: number): string[] {
  const cleaned = rows.map((row) => row.map(cleanLine));
  const widths: number[] = [];
  for (const row of cleaned) {
    row.slice(0, -1).forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, cell.length)));
  }
  const pad = (row: string[]): string => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('   ');
  return cleaned.map((row) => (spaces(indent) + pad(row)).trimEnd());
}

export function alignTabs(lines: readonly string[], indent = 0): string[] {
  const rows = lines.map((line) => line.split('\t'));
  return aligned(rows, indent);
}

function blockLines(block: Block, style: Style, indent: number): string[] {
  const inner = (content: Block[], depth = 2): string[] => textLines(content, style, indent + depth);
  switch (block.type) {
    case 'prose':
      return proseLines(block, style, indent);
    case 'list':
      return block.items.flatMap((item) => wrap(style, item, Math.max(indent, 2), { label: '- ' }));
    case 'table':
      return aligned([block.columns, ...block.rows], indent).map((line, row) =>
        row ? line : paint(style, 'dim', line),
      );
    case 'code':
      return verbatim(style, block.text, indent + 2);
    case 'evidence':
      return alignTabs(block.lines, indent + 2);
    case 'quote':
      return [
        ...(block.source ? wrap(style, block.source, indent + 2, { tone: 'dim' }) : []),
        ...block.text.split('\n').flatMap((line) => wrap(style, line, indent + 2, { label: '> ', labelTone: 'dim' })),
      ];
    case 'section':
      return [...(block.title ? wrap(style, block.title, indent, { tone: 'bold' }) : []), ...inner(block.content)];
    case 'card':
    case 'verdict': {
      const head = labelled(block.mark, block.type === 'card' && block.id ? `${block.id} ` : undefined);
      return [...wrap(style, block.title, indent, { ...head, tone: 'bold' }), ...inner(block.content)];
    }
    case 'step': {
      const label = `${block.number}. `.padStart(4);
      const title = block.place ? `${block.title} (${block.place})` : block.title;
      const typed = block.typed?.map(
        (line, index) =>
          spaces(indent) + (index ? spaces(label.length) : label) + paint(style, 'cyan', cleanLine(line)),
      );
      return [...(typed ?? wrap(style, title, indent, { label })), ...inner(block.content, label.length)];
    }
  }
}

const hasBlankLines = (block: Block | undefined): boolean => ['section', 'card', 'verdict'].includes(block?.type ?? '');

export function textLines(content: Content, style: Style, indent = 0): string[] {
  return blocksOf(content).flatMap((block, index, all) => {
    const lines = blockLines(block, style, indent);
    return index > 0 && (hasBlankLines(block) || hasBlankLines(all[index - 1])) ? ['', ...lines] : lines;
  });
}

export const asText = (content: Content, style: Style): string => `${textLines(content, style).join('\n')}\n`;

/** Cuts rendered text before each step's first line. */
export const beforeEachStep = (text: string): string[] => text.split(/^(?= {2,3}\d+\. )/m);

export function renderText({ title, cluster, summary, body, verdict }: Report, style: Style): string {
  const head = textLines([cluster && clusterLine(cluster), summary], style);
  return [...wrap(style, title, 0, { tone: 'bold' }), ...head, '', asText([body, verdict], style)].join('\n');
}
