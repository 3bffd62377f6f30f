import type { SkippedCheck } from '../../model/finding.ts';
import type { Plan } from '../../model/plan.ts';
import { excerpt } from '../prose.ts';
import type { Style } from '../style.ts';
import { byReason, sizeOf, titleOf, verdictOf, withSeverity } from '../wording.ts';
import { heading, marked, prose, wrap } from './layout.ts';

const MOST_REASONS = 20;
const MOST_RECAPPED = 8;

export function titleBlock(plan: Plan, style: Style): string[] {
  return [...heading(style, titleOf(plan)), ...wrap(style, sizeOf(plan))];
}

export function checksBlock({ passed, skipped, partial }: Plan, style: Style): string[] {
  return [
    ...(passed.length > 0 ? marked(style, 'good', passed.join(', '), { label: 'Passed: ', tone: 'dim' }) : []),
    ...gapLines(skipped, 'Skipped: ', style),
    ...gapLines(partial, 'Partly checked: ', style),
  ];
}

function gapLines(entries: SkippedCheck[], label: string, style: Style): string[] {
  const { shown, rest } = excerpt(byReason(entries), MOST_REASONS);
  const lines = shown.flatMap(({ checks, reason }) => [
    ...marked(style, 'absent', checks, { label }),
    ...prose(style, reason, { indent: 4, tone: 'dim' }),
  ]);
  return rest ? [...lines, ...wrap(style, rest, { indent: 2 })] : lines;
}

export function expectationBlocks({ assumptions, notes }: Plan, style: Style): string[][] {
  return [bullets('Assumed', assumptions, style), bullets('What to expect', notes, style)];
}

function bullets(title: string, items: string[], style: Style): string[] {
  if (items.length === 0) return [];
  return [...heading(style, title), ...items.flatMap((item) => prose(style, item, { indent: 2, label: '- ' }))];
}

/** The last thing on the screen, so it names the blockers again. */
export function verdictBlock(plan: Plan, style: Style): string[] {
  const { mark, headline, caveat } = verdictOf(plan);
  const { shown, rest } = excerpt(withSeverity(plan, 'blocker'), MOST_RECAPPED);
  return [
    ...marked(style, mark, headline, { tone: 'bold' }),
    ...shown.flatMap(({ check, message }) =>
      wrap(style, message, { indent: 4, label: `${check}  `, labelTone: 'red' }),
    ),
    ...(rest ? wrap(style, rest, { indent: 4 }) : []),
    ...(shown.length > 0 ? wrap(style, 'The evidence and the fixes are above.', { indent: 2 }) : []),
    ...(caveat ? wrap(style, caveat, { indent: 2, tone: 'yellow' }) : []),
  ];
}
