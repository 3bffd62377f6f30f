import type { Status } from '../model/status.ts';
import { toJson } from './clean.ts';
import type { Format } from './format.ts';
import * as html from './html/markup.ts';
import { banner, page as htmlPage } from './html/page.ts';
import { verdictLine } from './markdown/overview.ts';
import * as markdown from './markdown/syntax.ts';
import { statusTables, statusVerdict } from './status-wording.ts';
import type { Style } from './style.ts';
import { heading, marked, page, prose } from './text/layout.ts';
import { headedTable } from './text/table.ts';

export function renderStatus(status: Status, format: Format, style: Style): string {
  const tables = statusTables(status);
  const verdict = statusVerdict(status);
  switch (format) {
    case 'json':
      return `${toJson(status, 2)}\n`;
    case 'markdown':
      return markdown.document([
        '# Status',
        verdictLine(verdict),
        ...markdown.prose(verdict.details),
        markdown.list(status.notes),
        ...tables.flatMap(({ title, columns, rows }) => [`## ${title}`, markdown.table(columns, rows)]),
      ]);
    case 'html':
      return htmlPage('Status', [
        banner(verdict, html.prose(verdict.details)),
        html.list(status.notes),
        tables.map(({ title, columns, rows }) => html.section(title, html.table(columns, rows))),
      ]);
    case 'text':
      return page([
        ...tables.map(({ title, columns, rows }) => [
          ...heading(style, title),
          ...headedTable(style, columns, rows, 2),
        ]),
        status.notes.flatMap((note) => marked(style, 'absent', note)),
        [
          ...marked(style, verdict.mark, verdict.headline, { tone: 'bold' }),
          ...prose(style, verdict.details, { indent: 2 }),
        ],
      ]);
  }
}
