import type { Finding, SkippedCheck } from '../../model/finding.ts';
import type { Plan } from '../../model/plan.ts';
import { capitalise, excerpt } from '../prose.ts';
import { MARKS } from '../style.ts';
import { tabbed } from '../text/table.ts';
import { byReason, qualifiersOf, SEVERITY_MARKS, type Verdict } from '../wording.ts';
import { code, fence, inline, prose } from './syntax.ts';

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

export function checkBlocks({ passed, skipped, partial }: Plan): string[] {
  const gaps = (label: string, entries: SkippedCheck[]): string[] =>
    byReason(entries).flatMap(({ checks, reason }) => prose(`${checks}. ${reason}`, label));
  return [...prose(passed.join(', '), 'Passed:'), ...gaps('Skipped:', skipped), ...gaps('Partly checked:', partial)];
}
