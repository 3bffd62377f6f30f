/** One page that needs no network and no scripts. */
import { clean } from '../clean.ts';
import { type Bar, type Block, blocksOf, clusterLine, type Content, passagesOf, type Report } from '../document.ts';
import { type Mark, MARKS } from '../style.ts';
import { alignTabs } from './text.ts';

const MOST_ROWS = 60;
const MOST_EVIDENCE = 15;

/** Markup that we wrote. Any other value is escaped on its way into a page. */
type Html = { source: string } | string | number | false | undefined | Html[];

function sourceOf(html: Html): string {
  if (html === false || html === undefined) return '';
  if (typeof html === 'object') return Array.isArray(html) ? html.map(sourceOf).join('') : html.source;
  return clean(String(html)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Not named `html`, which would have Prettier put white space into the markup. */
const markup = (parts: TemplateStringsArray, ...values: Html[]): Html => ({
  source: String.raw({ raw: parts }, ...values.map(sourceOf)),
});

const inline = (text: string): Html =>
  text.split(/`([^`]+)`/).map((part, index) => (index % 2 === 1 ? markup`<code>${part}</code>` : part));

const codeBlock = (text: string): Html => markup`<pre tabindex="0"><code>${text}</code></pre>\n`;
const symbol = (mark: Mark): Html => markup`<span class="symbol ${mark}">${MARKS[mark].symbol}</span> `;
const folded = (summary: Html, body: Html): Html => markup`<details><summary>${summary}</summary>${body}</details>\n`;

/** Shows the first items, and folds the rest. */
function firstOf<Item>(most: number, items: Item[], show: (items: Item[]) => Html): Html {
  const rest = items.slice(most);
  return [show(items.slice(0, most)), rest.length > 0 && folded(`${rest.length} more`, show(rest))];
}

function track(bars: Bar[]): Html {
  const percent = (fraction: number): string => `${(fraction * 100).toFixed(2)}%`;
  const shapes = bars.map(
    ({ style, from, to }) =>
      markup`<span class="${style}" style="left:${percent(from)};width:${percent(to - from)}"></span>`,
  );
  return markup`<td class="track" aria-hidden="true">${shapes}</td>`;
}

function tableOf({ columns, rows, bars }: Extract<Block, { type: 'table' }>): Html {
  const head = markup`<tr>${columns.map((name) => markup`<th>${name}</th>`)}</tr>`;
  const body = rows.map((row, index) => {
    const cells = row.map((cell) => markup`<td>${inline(cell)}</td>`);
    return markup`<tr>${cells}${bars && track(bars[index] ?? [])}</tr>\n`;
  });
  return firstOf(
    MOST_ROWS,
    body,
    (some) => markup`<div class="scroll"><table><thead>${head}</thead><tbody>${some}</tbody></table></div>\n`,
  );
}

function htmlOf(block: Block, level: number): Html {
  const inner = 'content' in block && asHtml(block.content, level + 1);
  switch (block.type) {
    case 'prose': {
      const lead = [block.mark && symbol(block.mark), block.label && markup`<b>${block.label}</b> `];
      return passagesOf(block).map(({ isCode, text }, index) =>
        isCode ? codeBlock(text) : markup`<p class="${block.tone}">${index === 0 && lead}${inline(text)}</p>\n`,
      );
    }
    case 'list':
      return markup`<ul>${block.items.map((item) => markup`<li>${inline(item)}</li>`)}</ul>\n`;
    case 'table':
      return tableOf(block);
    case 'code':
      return codeBlock(block.text);
    case 'evidence':
      return firstOf(MOST_EVIDENCE, alignTabs(block.lines), (lines) => codeBlock(lines.join('\n')));
    case 'quote':
      return markup`<div class="quote"><p class="dim">${block.source}</p>${codeBlock(block.text)}</div>\n`;
    case 'section':
      return markup`<section><h${level}>${block.title}</h${level}>\n${inner}</section>\n`;
    case 'card':
      return markup`<article class="card ${block.mark}">
<p class="dim">${symbol(block.mark)}<b class="toned">${block.kind}</b> <code>${block.id}</code></p>
<h${level}>${inline(block.title)}</h${level}>\n${inner}</article>\n`;
    case 'step':
      return markup`<div class="step">${folded(markup`${block.number}. ${block.title} <span class="dim">${block.place}</span>`, inner)}</div>`;
    case 'verdict':
      return markup`<div class="banner ${block.mark}"><p class="headline">${symbol(block.mark)}${block.title}</p>${inner}</div>\n`;
  }
}

const asHtml = (content: Content, level: number): Html => blocksOf(content).map((block) => htmlOf(block, level));

const STYLESHEET = `
:root {
  color-scheme: light dark;
  --page: #fff; --panel: #f5f6f8; --line: #d8dce2; --text: #1c2127; --muted: #59626e;
  --good: #17753a; --bad: #c4262e; --warning: #8f6200; --info: #0b62c4;
  --pods: #2f74d0; --services: #8a55cf; --nodes: #15897b; --route: #7b8490;
  --mono: ui-monospace, SFMono-Regular, Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #12151a; --panel: #1b2027; --line: #333b46; --text: #e4e8ee; --muted: #9aa5b3;
    --good: #56c878; --bad: #ff7d79; --warning: #e2b341; --info: #6db1ff;
    --pods: #5c9ded; --services: #b28af0; --nodes: #3fbfae; --route: #8c96a3;
  }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--text); font: 16px/1.5 system-ui, sans-serif; }
main { max-width: 60rem; margin: 0 auto; padding: 1.5rem 1rem 4rem; overflow-wrap: anywhere; }
h1 { margin: 0 0 1rem; font-size: 1.7rem; line-height: 1.2; }
h2 { margin: 2.5rem 0 .75rem; padding-bottom: .25rem; border-bottom: 1px solid var(--line); font-size: 1.25rem; }
h3, h4 { margin: 1.5rem 0 .5rem; font-size: 1rem; }
p, ul { margin: .5rem 0; }
ul { padding-left: 1.25rem; }
code { font: .875em var(--mono); }
pre { margin: .5rem 0; padding: .6rem .8rem; overflow-x: auto; background: var(--panel); border-radius: 6px; line-height: 1.35; }
summary { padding: .25rem 0; cursor: pointer; }
.dim { color: var(--muted); font-size: .875rem; font-weight: normal; }
.good { --tone: var(--good); } .bad { --tone: var(--bad); } .info { --tone: var(--info); }
.warning, .absent { --tone: var(--warning); }
.pods { --tone: var(--pods); } .services { --tone: var(--services); }
.nodes { --tone: var(--nodes); } .route { --tone: var(--route); }
.yellow { color: var(--warning); }
.symbol, .toned { color: var(--tone); }
.banner, .card { margin: 1rem 0; padding: .5rem 1rem; border: 1px solid var(--line); border-left: 4px solid var(--tone); border-radius: 6px; }
.banner { background: color-mix(in srgb, var(--tone) 9%, var(--page)); }
.headline { font-size: 1.15rem; font-weight: 600; }
.card :is(h2, h3, h4) { padding: 0; border: 0; margin: .25rem 0 .5rem; font-size: 1.05rem; }
.card > .dim:first-child { margin-bottom: 0; }
.quote pre { white-space: pre-wrap; }
.scroll { overflow-x: auto; }
table { margin: .5rem 0; border-collapse: collapse; font-size: .925rem; overflow-wrap: normal; }
th, td { padding: .3rem 1.5rem .3rem 0; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top; }
th { color: var(--muted); font-weight: 600; }
td:first-child { white-space: nowrap; }
.step { border-bottom: 1px solid var(--line); }
.step details > :not(summary) { margin-left: 1.1rem; }
.track { position: relative; width: 34%; min-width: 12rem; }
.bar, .clash { position: absolute; print-color-adjust: exact; }
.bar { top: calc(50% - .4rem); height: .8rem; min-width: 3px; background: var(--tone); border-radius: 2px; }
.clash { top: 0; bottom: -1px; background: color-mix(in srgb, var(--bad) 20%, transparent); border-inline: 1px dashed var(--bad); }
@media (max-width: 40rem) {
  .banner, .card { padding: .5rem .7rem; }
  .card pre { white-space: pre-wrap; }
  th, td { padding-right: .75rem; }
}
@media print { html, body { font-size: 12px; } pre { white-space: pre-wrap; } .card, tr { break-inside: avoid; } }
`;

export function renderHtml({ title, cluster, summary, verdict, body }: Report): string {
  return sourceOf(markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}</title>
<style>${{ source: STYLESHEET }}</style>
</head>
<body>
<main>
<header><p class="dim">kubeadm-upgrade</p><h1>${title}</h1></header>
${asHtml([cluster && clusterLine(cluster), summary, verdict, body], 2)}
</main>
</body>
</html>
`);
}
