import type { Diagnosis, GateResult } from '../../model/gate.ts';
import {
  diagnosedUnder,
  GATE_MARKS,
  gatesVerdict,
  historyOf,
  PATH_COLUMNS,
  pathRows,
  problemsOf,
} from '../gate-wording.ts';
import { codeBlock, inline, list, markup, prose, symbol, table, type Content } from './markup.ts';
import { banner, page } from './page.ts';

export function renderGatesHtml(results: GateResult[]): string {
  return page('Gates', [banner(gatesVerdict(results)), gateResults(results)]);
}

export function gateResults(results: GateResult[]): Content {
  const failed = results.filter((result) => result.status === 'failed');
  const rows = results.map(({ gate, status, summary, notes }) => [
    markup`${symbol(GATE_MARKS[status])} ${gate}`,
    status,
    [inline(summary), notes.map((note) => markup`<div class="muted">${inline(note)}</div>`)],
  ]);
  return [
    table(['Gate', 'Result', 'Summary'], rows),
    failed.map((result) => card(result, diagnosedUnder(result, failed))),
  ];
}

function card(result: GateResult, sameCauseAs: string | undefined): Content {
  return markup`<article class="card bad">
<p class="muted">${symbol('bad')} <b class="toned">Failed</b> · <code>${result.gate}</code></p>
<h3>${inline(result.summary)}</h3>
${list(problemsOf(result).map(inline))}
${table(PATH_COLUMNS, pathRows(result))}
${prose(historyOf(result))}
${sameCauseAs ? prose(`as for ${sameCauseAs}, above.`, 'Cause:') : result.diagnosis && diagnosis(result.diagnosis)}
</article>\n`;
}

function diagnosis({ summary, quotes, advice }: Diagnosis): Content {
  return [
    prose(summary, 'Cause:'),
    quotes.map(({ source, text }) => markup`<div class="quote"><p class="muted">${source}</p>${codeBlock(text)}</div>`),
    prose(advice, 'Fix:'),
  ];
}
