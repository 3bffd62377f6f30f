import type { Diagnosis, GateResult } from '../../model/gate.ts';
import { diagnosedUnder, GATE_MARKS, historyOf, PATH_COLUMNS, pathRows, problemsOf } from '../gate-wording.ts';
import type { Style } from '../style.ts';
import { marked, prose, wrap } from './layout.ts';
import { headedTable } from './table.ts';

const indent = 2;

/** A line for each gate that did not fail, then each failure in full. */
export function gateBlocks(results: GateResult[], style: Style): string[][] {
  const failed = results.filter((result) => result.status === 'failed');
  const others = results.filter((result) => result.status !== 'failed');
  const nameWidth = Math.max(...others.map((result) => result.gate.length));
  return [
    others.flatMap((result) => [
      ...marked(style, GATE_MARKS[result.status], result.summary, { label: `${result.gate.padEnd(nameWidth)}  ` }),
      ...result.notes.flatMap((note) => wrap(style, note, { indent: nameWidth + 4, tone: 'dim' })),
    ]),
    ...failed.map((result) => failureBlock(result, diagnosedUnder(result, failed), style)),
  ];
}

function failureBlock(result: GateResult, sameCauseAs: string | undefined, style: Style): string[] {
  const history = historyOf(result);
  return [
    ...marked(style, 'bad', result.summary, { label: `${result.gate}  `, tone: 'bold' }),
    ...problemsOf(result).flatMap((problem) => wrap(style, problem, { indent: indent + 2, label: '- ' })),
    ...headedTable(style, PATH_COLUMNS, pathRows(result), indent + 2),
    ...result.notes.flatMap((note) => wrap(style, note, { indent, tone: 'dim' })),
    ...(history ? wrap(style, history, { indent, tone: 'yellow' }) : []),
    ...(sameCauseAs ? wrap(style, `Cause: as for ${sameCauseAs}, above.`, { indent }) : []),
    ...(result.diagnosis && !sameCauseAs ? diagnosisLines(result.diagnosis, style) : []),
    ...wrap(style, `More: upgrade explain ${result.gate}`, { indent, tone: 'dim' }),
  ];
}

function diagnosisLines({ summary, quotes, advice }: Diagnosis, style: Style): string[] {
  return [
    ...prose(style, summary, { indent, label: 'Cause: ', labelTone: 'bold' }),
    ...quotes.flatMap(({ source, text }, index) => [
      ...(source === quotes[index - 1]?.source ? [] : wrap(style, source, { indent: indent + 2, tone: 'dim' })),
      ...text.split('\n').flatMap((line) => wrap(style, line, { indent: indent + 2, label: '> ', labelTone: 'dim' })),
    ]),
    ...(advice ? prose(style, advice, { indent, label: 'Fix: ', labelTone: 'bold' }) : []),
  ];
}
