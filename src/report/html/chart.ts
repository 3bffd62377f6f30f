import { markup, type Content, type Html } from './markup.ts';

/** A stretch of a chart's width, each end between 0 and 1. */
export interface Span {
  from: number;
  to: number;
}

const percent = (fraction: number): string => `${(fraction * 100).toFixed(2)}%`;

export function shape(classes: string, { from, to }: Span): Html {
  return markup`<span class="${classes}" style="left:${percent(from)};width:${percent(to - from)}"></span>`;
}

/** The label says in words what the shapes show. */
export function chartRow(label: Content, shapes: Content): Html {
  return markup`<div class="row"><div>${label}</div><div class="track" aria-hidden="true">${shapes}</div></div>\n`;
}

export const chart = (rows: Content): Html => markup`<div class="chart">${rows}</div>\n`;
