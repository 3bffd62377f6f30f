import type { Plan } from '../../model/plan.ts';
import { gapsOf } from '../gaps.ts';
import { excerpt } from '../prose.ts';
import { MARKS, type Style } from '../style.ts';
import { sizeOf, titleOf, verdictOf, withSeverity } from '../wording.ts';
import { heading, marked, prose, wrap } from './layout.ts';

const MOST_REASONS = 20;
const MOST_RECAPPED = 8;

export function titleBlock(plan: Plan, style: Style): string[] {
  return [...heading(style, titleOf(plan)), ...sizeOf(plan).flatMap((sentence) => wrap(style, sentence))];
}

export function checksBlock(plan: Plan, style: Style): string[] {
  const { shown, rest } = excerpt(gapsOf(plan), MOST_REASONS);
  return [
    ...(plan.passed.length > 0 ? marked(style, 'good', plan.passed.join(', '), { label: 'Passed: ' }) : []),
    ...shown.flatMap(({ reason, effects }) => [
      ...prose(style, reason, { label: `${MARKS.absent.symbol} `, labelTone: MARKS.absent.tone }),
      ...effects.flatMap((effect) => wrap(style, effect, { indent: 2, label: '- ', tone: 'dim' })),
    ]),
    ...(rest ? wrap(style, rest, { indent: 2 }) : []),
  ];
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
    ...(shown.length > 0 ? wrap(style, 'The evidence and the fixes are at the top.', { indent: 2 }) : []),
    ...(caveat ? wrap(style, caveat, { indent: 2, tone: 'yellow' }) : []),
  ];
}
