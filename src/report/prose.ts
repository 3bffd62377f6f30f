import { clean } from './clean.ts';

export interface Passage {
  kind: 'prose' | 'code';
  text: string;
}

const CODE_INDENT = '  ';

/** Splits text into its lines of prose and its blocks to paste, which are the lines indented by two spaces. */
export function passagesOf(text: string): Passage[] {
  const passages: Passage[] = [];
  for (const line of clean(text).split('\n')) {
    const last = passages.at(-1);
    const isCode = line.startsWith(CODE_INDENT);
    const isBlank = line.trim() === '';
    if (last?.kind === 'code' && (isCode || isBlank)) last.text += `\n${line.slice(CODE_INDENT.length)}`;
    else if (isBlank) continue;
    else passages.push(isCode ? { kind: 'code', text: line.slice(CODE_INDENT.length) } : { kind: 'prose', text: line });
  }
  return passages.map((passage) => ({ ...passage, text: passage.text.trimEnd() }));
}

export interface Excerpt<Item> {
  shown: Item[];
  /** Says how many were left out, if any were. */
  rest?: string;
}

/** The first of many items. One item is never left out alone, as saying so takes a line too. */
export function excerpt<Item>(items: readonly Item[], most: number): Excerpt<Item> {
  if (items.length <= most + 1) return { shown: [...items] };
  return { shown: items.slice(0, most), rest: `… and ${items.length - most} more` };
}

export const capitalise = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
