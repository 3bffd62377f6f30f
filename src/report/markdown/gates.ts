import type { Diagnosis, GateResult } from '../../model/gate.ts';
import { diagnosedUnder, gatesVerdict, historyOf, PATH_COLUMNS, pathRows, problemsOf } from '../gate-wording.ts';
import { verdictLine } from './overview.ts';
import { code, document, fence, inline, list, prose, table } from './syntax.ts';

export function renderGatesMarkdown(results: GateResult[]): string {
  return document(['# Gates', verdictLine(gatesVerdict(results)), ...gateBlocks(results, '##')]);
}

/** `level` is the heading mark for each failure. */
export function gateBlocks(results: GateResult[], level: string): string[] {
  const rows = results.map(({ gate, status, summary }) => [gate, status, summary]);
  const failed = results.filter((result) => result.status === 'failed');
  return [
    table(['Gate', 'Result', 'Summary'], rows),
    list(results.flatMap(({ gate, notes }) => notes.map((note) => `${gate}: ${note}`))),
    ...failed.flatMap((result) => {
      const sameCauseAs = diagnosedUnder(result, failed);
      return [
        `${level} ✖ ${code(result.gate)}: ${inline(result.summary)}`,
        list(problemsOf(result)),
        table(PATH_COLUMNS, pathRows(result)),
        historyOf(result) ?? '',
        ...(sameCauseAs ? [`**Cause:** as for ${code(sameCauseAs)}, above.`] : diagnosisBlocks(result.diagnosis)),
      ];
    }),
  ];
}

function diagnosisBlocks(diagnosis: Diagnosis | undefined): string[] {
  if (!diagnosis) return [];
  return [
    ...prose(diagnosis.summary, 'Cause:'),
    ...diagnosis.quotes.flatMap(({ source, text }) => [inline(`${source}:`), fence(text)]),
    ...prose(diagnosis.advice, 'Fix:'),
  ];
}
