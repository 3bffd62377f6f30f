import type { Plan } from '../model/plan.ts';
import { toJson } from './clean.ts';
import { reviewBlocks } from './findings.ts';
import type { Format } from './format.ts';
import { toPlanJson } from './json.ts';
import type { Style } from './style.ts';
import { page } from './text/layout.ts';
import { titleBlock, verdictBlock } from './text/overview.ts';
import { stepBlocks } from './text/steps.ts';

/** Like every renderer here, it returns text that ends with a line break. */
export async function renderPlan(
  plan: Plan,
  format: Format,
  style: Style,
  { explain = false }: { explain?: boolean } = {},
): Promise<string> {
  switch (format) {
    case 'json':
      return `${toJson(toPlanJson(plan), 2)}\n`;
    case 'markdown':
      return (await import('./markdown.ts')).renderMarkdown(plan);
    case 'html':
      return (await import('./html/index.ts')).renderHtml(plan);
    case 'text':
      return page([
        titleBlock(plan, style),
        ...reviewBlocks(plan, style),
        ...stepBlocks(plan, style, explain),
        verdictBlock(plan, style),
      ]);
  }
}
