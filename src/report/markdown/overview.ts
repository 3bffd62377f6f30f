import type { Finding } from '../../model/finding.ts';
import type { Plan } from '../../model/plan.ts';
import { gapsOf } from '../gaps.ts';
import { capitalise, excerpt } from '../prose.ts';
import { MARKS } from '../style.ts';
import { tabbed } from '../text/table.ts';
import { qualifiersOf, SEVERITY_MARKS, type Verdict } from '../wording.ts';
import { code, fence, inline, list, prose } from './syntax.ts';

const MOST_EVIDENCE = 50;

export function verdictLine({ mark, headline, caveat }: Verdict): string {
  return `**${MARKS[mark].symbol} ${inline(headline)}**${caveat ? ` ${inline(caveat)}` : ''}`;
}

export function findingBlocks(finding: Finding): string[] {
  const { symbol } = MARKS[SEVERITY_MARKS[finding.severity]];
  const { shown, rest } = excerpt(finding.evidence, MOST_EVIDENCE);
  return [
    `### ${symbol} ${capitalise(finding.severity)}: ${inline(finding.message)}`,
    shown.length > 0 ? fence(tabbed(rest ? [...shown, rest] : shown).join('\n')) : '',
    ...prose(finding.impact),
    ...qualifiersOf(finding).map(inline),
    ...prose(finding.fix, 'Fix:'),
    `More: ${code(`upgrade explain ${finding.check}`)}`,
  ];
}

export function checkBlocks(plan: Plan): string[] {
  const gaps = gapsOf(plan).flatMap(({ reason, effects }) => [...prose(reason, 'Incomplete:'), list(effects)]);
  return [...prose(plan.passed.join(', '), 'Passed:'), ...gaps];
}
