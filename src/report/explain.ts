/** What `upgrade explain` prints. */
import type { Explanation } from '../model/finding.ts';
import { code, type Content, prose, section } from './document.ts';

type Entry = Pick<Explanation, 'id' | 'title'>;

export function explanationOf({ id, title, looksAt, why, fix }: Explanation): Content {
  return [
    `${id}: ${title}`,
    section('What it looks at', looksAt),
    section('Why it matters', why),
    section('How to fix it', fix),
  ];
}

export function storyOf({ id, title, story, provenance }: Entry & { story: string; provenance: string }): Content {
  return [
    `${id}: ${title}`,
    story.split(/\n{2,}/).map((paragraph) => section('', paragraph)),
    section('Where this example comes from', provenance),
    section('Try it', code(`upgrade plan --example ${id}`)),
  ];
}

export function indexOf(groups: Record<string, readonly Entry[]>): Content {
  const width = Math.max(...Object.values(groups).flatMap((entries) => entries.map(({ id }) => id.length))) + 1;
  const lineOf = ({ id, title }: Entry): Content => prose(title, { label: id.padEnd(width) });
  return [
    Object.entries(groups).map(([heading, entries]) => section(heading, entries.map(lineOf))),
    'More: `upgrade explain ID`',
  ];
}
