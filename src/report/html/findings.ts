import type { Finding } from '../../model/finding.ts';
import type { Plan } from '../../model/plan.ts';
import { gapsOf } from '../gaps.ts';
import { capitalise } from '../prose.ts';
import { tabbed } from '../text/table.ts';
import { qualifiersOf, SEVERITY_MARKS } from '../wording.ts';
import { codeBlock, firstOf, inline, list, markup, prose, symbol, type Content } from './markup.ts';

const MOST_FINDINGS = 30;
const MOST_EVIDENCE = 15;

export function findingCards(findings: Finding[]): Content {
  return firstOf(findings, MOST_FINDINGS, (some) => some.map(card));
}

function card(finding: Finding): Content {
  const mark = SEVERITY_MARKS[finding.severity];
  const evidence = tabbed(finding.evidence);
  return markup`<article class="card ${mark}">
<p class="muted">${symbol(mark)} <b class="toned">${capitalise(finding.severity)}</b> · <code>${finding.check}</code></p>
<h3>${inline(finding.message)}</h3>
${evidence.length > 0 && firstOf(evidence, MOST_EVIDENCE, evidenceBlock)}
${prose(finding.impact)}
${qualifiersOf(finding).map((text) => markup`<p class="toned">${text}</p>`)}
${prose(finding.fix, 'Fix:')}
<p class="muted">More: <code>upgrade explain ${finding.check}</code></p>
</article>\n`;
}

const evidenceBlock = (lines: string[]): Content => markup`<div class="evidence">${codeBlock(lines.join('\n'))}</div>`;

export function checkList(plan: Plan): Content {
  return [
    plan.passed.length > 0 && markup`<p>${symbol('good')} <b>Passed:</b> ${plan.passed.join(', ')}</p>\n`,
    gapsOf(plan).map(({ reason, effects }) => [
      prose(reason, 'Incomplete:'),
      markup`<div class="muted">${list(effects)}</div>\n`,
    ]),
  ];
}
