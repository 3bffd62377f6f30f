/** The only ways in which text enters Markdown. None lets it become a link, a table cell, a heading or HTML. */
import { clean, cleanLine } from '../clean.ts';
import { passagesOf } from '../prose.ts';

const MARKUP = /[\\`*_[\]<>&|~#$]|:(?=\/\/)|(?<=www)\./gi;
const CODE_SPAN = /((?<!`)`[^`|]+`(?!`))/;

const escaped = (text: string): string => text.replace(MARKUP, '\\$&');

/** A line of prose, in which only `code` keeps its meaning. */
export function inline(text: string): string {
  const parts = cleanLine(text).trim().split(CODE_SPAN);
  return parts
    .map((part, index) => (index % 2 === 1 ? part : escaped(part)))
    .join('')
    .replace(/^(?:[-=]|\+(?=\s|$))/, '\\$&')
    .replace(/^(\d+)([.)])(?=\s|$)/, '$1\\$2');
}

function backticksAround(text: string, fewest: number): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  return '`'.repeat(Math.max(fewest, longest + 1));
}

/** Not for table cells, which a `|` ends even inside code. */
export function code(text: string): string {
  const line = cleanLine(text) || ' ';
  const ticks = backticksAround(line, 1);
  return line.includes('`') ? `${ticks} ${line} ${ticks}` : `${ticks}${line}${ticks}`;
}

/** `bash` is kept for a plan's steps, so that nothing else can be taken for one. */
export function fence(text: string, language: 'bash' | 'text' = 'text'): string {
  const ticks = backticksAround(text, 3);
  return `${ticks}${language}\n${clean(text).trimEnd()}\n${ticks}`;
}

/** Prose with blocks to paste in it, after a bold label if one is given. */
export function prose(text: string | undefined, label?: string): string[] {
  const passages = passagesOf(text ?? '');
  const blocks = passages.map((passage) => (passage.kind === 'code' ? fence(passage.text) : inline(passage.text)));
  if (!label || blocks.length === 0) return blocks;
  return passages[0]?.kind === 'prose'
    ? [`**${label}** ${blocks[0]}`, ...blocks.slice(1)]
    : [`**${label}**`, ...blocks];
}

export function list(items: readonly string[]): string {
  return items.map((item) => `- ${inline(item)}`).join('\n');
}

export function table(columns: readonly string[], rows: readonly (readonly string[])[]): string {
  if (rows.length === 0) return '';
  const line = (cells: readonly string[]): string => `| ${cells.join(' | ')} |`;
  return [line(columns), line(columns.map(() => '---')), ...rows.map((row) => line(row.map(inline)))].join('\n');
}

/** A heading and its blocks, or nothing when they are all empty. */
export function section(heading: string, blocks: string[]): string[] {
  return blocks.some(Boolean) ? [heading, ...blocks] : [];
}

export function document(blocks: string[]): string {
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}
