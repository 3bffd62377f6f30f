/** What a report says, without how it looks. Each of `formats/` can show all of it, so they cannot disagree. */
import type { ClusterName } from '../model/plan.ts';
import { clean } from './clean.ts';
import type { Mark } from './style.ts';

/** Wrapped as needed, except for lines indented by two spaces, which are commands or files to paste. */
export interface Prose {
  type: 'prose';
  text: string;
  label?: string;
  mark?: Mark;
  tone?: 'dim' | 'yellow';
}

/** A part of a chart's width, each end between 0 and 1. `style` is a class of the stylesheet. */
export interface Bar {
  style: string;
  from: number;
  to: number;
}

export type Block =
  | Prose
  | { type: 'list'; items: string[] }
  /** HTML draws each row's `bars` beside it. The cells say the same in words. */
  | { type: 'table'; columns: string[]; rows: string[][]; bars?: Bar[][] }
  /** `bash` marks what a runbook's reader must run, on `nodes` as root or else where kubectl works. */
  | { type: 'code'; text: string; bash?: { nodes: string[] } }
  /** Tabs separate the cells of lines that align. */
  | { type: 'evidence'; lines: string[] }
  | { type: 'quote'; source?: string; text: string }
  | { type: 'section'; title: string; content: Block[] }
  /** A finding or a failure. `kind` says in a word what the mark shows, and `id` is the check's or the gate's. */
  | { type: 'card'; mark: Mark; kind: string; id?: string; title: string; content: Block[] }
  /** In a terminal, the `typed` lines replace the title. */
  | { type: 'step'; number: number; title: string; place?: string; typed?: string[]; content: Block[] }
  | { type: 'verdict'; mark: Mark; title: string; content: Block[] };

/** A string is prose. What is false, absent or empty is left out. */
export type Content = Block | string | false | undefined | readonly Content[];

export interface Report {
  title: string;
  cluster?: ClusterName;
  summary?: Content;
  /** First on a page and last in a terminal, which is where a reader looks first. */
  verdict: Content;
  body: Content;
}

export function blocksOf(content: Content): Block[] {
  if (!content) return [];
  if (typeof content === 'string') return [{ type: 'prose', text: content }];
  return 'type' in content ? [content] : content.flatMap(blocksOf);
}

export const prose = (text: string | undefined, options: Omit<Prose, 'type' | 'text'> = {}): Content =>
  text && { type: 'prose', text, ...options };

export const aside = (text: string | undefined): Content => prose(text, { tone: 'dim' });

export const list = (items: string[]): Content => items.length > 0 && { type: 'list', items };

export const code = (text: string | undefined): Content => text && { type: 'code', text };

export const table = (columns: string[], rows: string[][], bars?: Bar[][]): Content =>
  rows.length > 0 && { type: 'table', columns, rows, bars };

export function section(title: string, ...parts: Content[]): Content {
  const content = blocksOf(parts);
  return content.length > 0 && { type: 'section', title, content };
}

export const card = (head: { mark: Mark; kind: string; id?: string; title: string }, ...parts: Content[]): Block => ({
  type: 'card',
  ...head,
  content: blocksOf(parts),
});

export const verdict = (mark: Mark, title: string, ...parts: Content[]): Block => ({
  type: 'verdict',
  mark,
  title,
  content: blocksOf(parts),
});

/** At most `most` items. If some are left out, the last says how many. */
export function atMost<Item>(most: number, items: readonly Item[], rest: (note: string) => Item): Item[] {
  if (items.length <= most) return [...items];
  return [...items.slice(0, most - 1), rest(`… and ${items.length - most + 1} more`)];
}

/** `2025-03-01 09:30 UTC` from an ISO time in UTC. Any other text stays as it is. */
export const momentOf = (time: string): string => time.replace(/^([\d-]{10})T(\d\d:\d\d)[\d:.]*Z$/, '$1 $2 UTC');

export function clusterLine({ context, server, host, time, offline }: ClusterName): string {
  const name = [context, server && `at ${server}`, host && `(host ${host})`].filter(Boolean).join(' ') || 'not named';
  return `Cluster ${name}, ${offline ? 'offline, as of ' : ''}${momentOf(time)}`;
}

interface Passage {
  isCode: boolean;
  text: string;
}

/** Splits prose into its lines and its blocks to paste. A label needs a line of prose, even an empty one. */
export function passagesOf({ text, label, mark }: Prose): Passage[] {
  const passages: Passage[] = [];
  for (const line of clean(text).split('\n')) {
    const last = passages.at(-1);
    const isCode = line.startsWith('  ');
    const isBlank = line.trim() === '';
    if (last?.isCode && (isCode || isBlank)) last.text += `\n${line.slice(2)}`;
    else if (!isBlank) passages.push({ isCode, text: isCode ? line.slice(2) : line });
  }
  if ((label ?? mark) && passages[0]?.isCode !== false) passages.unshift({ isCode: false, text: '' });
  return passages.map((passage) => ({ ...passage, text: passage.text.trimEnd() }));
}
