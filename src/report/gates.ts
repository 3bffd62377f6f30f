import { groupBy } from '../base/collections.ts';
import { lines } from '../base/shell.ts';
import { count, listOf } from '../base/words.ts';
import type { Diagnosis, GateResult } from '../model/gate.ts';
import type { ClusterName } from '../model/plan.ts';
import { aside, atMost, card, type Content, list, prose, type Report, table, verdict } from './document.ts';

const MOST = { problems: 9, failedPaths: 11, workingPaths: 5 };

/** The paths that fail, then a few that work: the contrast shows whether one node or one target is at fault. */
function pathTable({ paths }: GateResult): Content {
  const failing = paths.filter(({ ok }) => !ok).map(({ from, to, detail }) => [from, to, `✖ ${detail ?? 'failed'}`]);
  const reached = groupBy(
    paths.filter(({ ok }) => ok),
    (path) => path.from,
  );
  const working = [...reached].map(([from, all]) => [
    from,
    all.length > 1 ? `${all.length} targets` : `${all[0]?.to}`,
    '✔ ok',
  ]);
  const rows = [
    ...atMost(MOST.failedPaths, failing, (rest) => [rest, '', '✖ failed']),
    ...atMost(MOST.workingPaths, working, (rest) => [rest, '', '✔ ok']),
  ];
  return failing.length > 0 && table(['From', 'To', 'Result'], rows);
}

function diagnosisOf({ summary, quotes, advice }: Diagnosis): Content {
  return [
    prose(summary, { label: 'Cause:' }),
    quotes.map(({ source, text }, index) => ({
      type: 'quote',
      text,
      source: source === quotes[index - 1]?.source ? undefined : source,
    })),
    prose(advice, { label: 'Fix:' }),
  ];
}

function failureCard(result: GateResult, _: number, failed: GateResult[]): Content {
  const { gate, summary, problems, notes, failedBefore, diagnosis } = result;
  const history = `This fault was ${failedBefore ? 'there' : 'not seen'} before the upgrade.`;
  // Several gates often fail for one cause.
  const first = failed.find((other) => JSON.stringify(other.diagnosis) === JSON.stringify(diagnosis));
  return card(
    { mark: 'bad', kind: 'Failed', id: gate, title: summary },
    list(atMost(MOST.problems, problems, String)),
    pathTable(result),
    notes.map(aside),
    failedBefore !== undefined && prose(history, { tone: 'yellow' }),
    diagnosis &&
      (first === result ? diagnosisOf(diagnosis) : prose(`as for ${first?.gate}, above.`, { label: 'Cause:' })),
    aside(`More: \`upgrade explain ${gate}\``),
  );
}

/** A line for each gate that did not fail, then each failure in full. */
export function gateResults(results: readonly GateResult[]): Content {
  const others = results.filter(({ status }) => status !== 'failed');
  const width = Math.max(...others.map(({ gate }) => gate.length)) + 1;
  return [
    others.map(({ gate, status, summary, warning, notes }) => {
      const mark = status === 'skipped' ? 'absent' : warning ? 'warning' : 'good';
      return prose(lines(summary, warning, ...notes), { mark, label: gate.padEnd(width) });
    }),
    results.filter(({ status }) => status === 'failed').map(failureCard),
  ];
}

const withStatus = (results: GateResult[], status: GateResult['status']): string[] =>
  results.filter((result) => result.status === status).map((result) => result.gate);

export function gatesJson(gates: GateResult[], cluster: ClusterName): object {
  const worst = (['failed', 'passed'] as const).find((status) => withStatus(gates, status).length > 0);
  return {
    formatVersion: 1,
    verdict: worst ?? 'skipped',
    complete: withStatus(gates, 'skipped').length === 0,
    cluster,
    gates,
  };
}

function verdictOf(results: GateResult[]): Content {
  const [failed, skipped] = [withStatus(results, 'failed'), withStatus(results, 'skipped')];
  const passed = withStatus(results, 'passed').length;
  const warned = results.filter(({ warning }) => warning).map(({ gate }) => gate);
  const caveat =
    skipped.length > 0 && prose(`Skipped, so the result is unknown: ${listOf(skipped, Infinity)}.`, { tone: 'yellow' });
  if (failed.length > 0)
    return verdict('bad', `${count(failed.length, 'gate')} failed: ${listOf(failed, Infinity)}.`, caveat);
  if (passed === 0) return verdict('absent', 'No gate ran.', caveat);
  if (warned.length === 0) return verdict('good', `${count(passed, 'gate')} passed.`, caveat);
  return verdict(
    'warning',
    `${count(passed, 'gate')} passed, with a warning from ${listOf(warned, Infinity)}.`,
    caveat,
  );
}

export function gatesReport(results: GateResult[], cluster: ClusterName): Report {
  return { title: 'Gates', cluster, body: gateResults(results), verdict: verdictOf(results) };
}
