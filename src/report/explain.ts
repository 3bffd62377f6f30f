import type { Explanation } from '../model/finding.ts';
import type { Style } from './style.ts';
import { heading, page, prose, verbatim, wrap } from './text/layout.ts';

export interface IndexGroup {
  heading: string;
  entries: readonly { id: string; title: string }[];
}

export interface Story {
  id: string;
  title: string;
  story: string;
  provenance: string;
}

export function renderExplanation({ id, title, looksAt, why, fix }: Explanation, style: Style): string {
  return page([
    titleLines(id, title, style),
    part('What it looks at', looksAt, style),
    part('Why it matters', why, style),
    part('How to fix it', fix, style),
  ]);
}

export function renderStory({ id, title, story, provenance }: Story, style: Style): string {
  return page([
    titleLines(id, title, style),
    ...story.split(/\n{2,}/).map((paragraph) => prose(style, paragraph, { indent: 2 })),
    part('Where this example comes from', provenance, style),
    [...heading(style, 'Try it'), ...verbatim(style, `upgrade plan --example ${id}`, 2, 'cyan')],
  ]);
}

export function renderIndex(groups: readonly IndexGroup[], style: Style): string {
  const idWidth = Math.max(...groups.flatMap((group) => group.entries.map((entry) => entry.id.length)));
  const blocks = groups.map((group) => [
    ...heading(style, group.heading),
    ...group.entries.flatMap(({ id, title }) =>
      wrap(style, title, { indent: 2, label: `${id.padEnd(idWidth)}  `, labelTone: 'cyan' }),
    ),
  ]);
  return page([...blocks, wrap(style, 'More: upgrade explain ID', { tone: 'dim' })]);
}

function titleLines(id: string, title: string, style: Style): string[] {
  return wrap(style, title, { label: `${id}  `, labelTone: 'cyan', tone: 'bold' });
}

function part(title: string, text: string, style: Style): string[] {
  return [...heading(style, title), ...prose(style, text, { indent: 2 })];
}
