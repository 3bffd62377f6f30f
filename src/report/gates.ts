import type { GateResult } from '../model/gate.ts';
import { toJson } from './clean.ts';
import type { Format } from './format.ts';
import { gatesVerdict } from './gate-wording.ts';
import { renderGatesHtml } from './html/gates.ts';
import { renderGatesMarkdown } from './markdown/gates.ts';
import type { Style } from './style.ts';
import { gateBlocks } from './text/gates.ts';
import { marked, page, wrap } from './text/layout.ts';

export function renderGates(results: GateResult[], format: Format, style: Style): string {
  const { mark, headline, caveat } = gatesVerdict(results);
  switch (format) {
    case 'json':
      return `${toJson({ formatVersion: 1, verdict: overall(results), complete: !caveat, gates: results }, 2)}\n`;
    case 'markdown':
      return renderGatesMarkdown(results);
    case 'html':
      return renderGatesHtml(results);
    case 'text':
      return page([
        ...gateBlocks(results, style),
        [
          ...marked(style, mark, headline, { tone: 'bold' }),
          ...(caveat ? wrap(style, caveat, { indent: 2, tone: 'yellow' }) : []),
        ],
      ]);
  }
}

function overall(results: GateResult[]): GateResult['status'] {
  if (results.some((result) => result.status === 'failed')) return 'failed';
  return results.some((result) => result.status === 'passed') ? 'passed' : 'skipped';
}
