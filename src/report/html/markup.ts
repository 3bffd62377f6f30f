import { clean } from '../clean.ts';
import { passagesOf } from '../prose.ts';
import { MARKS, type Mark } from '../style.ts';

/** Markup that we wrote. Any other value is escaped on its way into a page. */
export class Html {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

export type Content = Html | string | number | false | undefined | readonly Content[];

function render(content: Content): string {
  if (content instanceof Html) return content.source;
  if (content === false || content === undefined) return '';
  if (typeof content === 'object') return content.map(render).join('');
  return clean(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Not named `html`, which would have Prettier put white space into the markup. */
export function markup(parts: TemplateStringsArray, ...values: Content[]): Html {
  return new Html(String.raw({ raw: parts }, ...values.map(render)));
}

/** A line of prose, with its `code` marked. */
export function inline(text: string): Content {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 === 1 ? markup`<code>${part}</code>` : part));
}

export const codeBlock = (text: string): Html => markup`<pre tabindex="0"><code>${text}</code></pre>`;

/** Prose with blocks to paste in it, after a bold label if one is given. */
export function prose(text: string | undefined, label?: string): Content {
  const passages = passagesOf(text ?? '');
  if (label && passages[0]?.kind === 'code') passages.unshift({ kind: 'prose', text: '' });
  return passages.map((passage, index) => {
    if (passage.kind === 'code') return codeBlock(passage.text);
    return markup`<p>${index === 0 && label && markup`<b>${label}</b> `}${inline(passage.text)}</p>`;
  });
}

export const symbol = (mark: Mark): Html => markup`<span class="symbol ${mark}">${MARKS[mark].symbol}</span>`;

export function list(items: readonly Content[]): Content {
  return items.length > 0 && markup`<ul>${items.map((item) => markup`<li>${item}</li>`)}</ul>`;
}

export function table(columns: readonly string[], rows: readonly (readonly Content[])[]): Content {
  if (rows.length === 0) return false;
  const head = columns.length > 0 && markup`<thead><tr>${columns.map((name) => markup`<th>${name}</th>`)}</tr></thead>`;
  const body = rows.map((row) => markup`<tr>${row.map((cell) => markup`<td>${cell}</td>`)}</tr>\n`);
  return markup`<div class="scroll"><table>${head}<tbody>${body}</tbody></table></div>`;
}

export function folded(summary: Content, content: Content): Html {
  return markup`<details><summary>${summary}</summary>${content}</details>\n`;
}

/** Shows the first items, and keeps the rest a click away. */
export function firstOf<Item>(items: readonly Item[], most: number, show: (items: Item[]) => Content): Content {
  const rest = items.slice(most);
  return [show(items.slice(0, most)), rest.length > 0 && folded(`${rest.length} more`, show(rest))];
}

/** A heading and its content, or nothing when there is no content. */
export function section(title: string, content: Content): Content {
  const source = render(content);
  return source !== '' && markup`<section><h2>${title}</h2>\n${new Html(source)}</section>\n`;
}
