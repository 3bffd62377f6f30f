import type { RunEvent } from '../model/events.ts';
import type { Plan } from '../model/plan.ts';
import { checkBlocks, findingBlocks, verdictLine } from './markdown/overview.ts';
import { outcomeBlocks, timelineBlocks } from './markdown/run.ts';
import { code, document, fence, inline, prose, section, table } from './markdown/syntax.ts';
import { sectionsOf, type NumberedStep } from './sections.ts';
import { timelineOf } from './timeline.ts';
import { hostOf, movesOf, NODE_COLUMNS, nodeRows, sizeOf, titleOf, verdictOf, worstFirst } from './wording.ts';

const HOW_TO_FOLLOW =
  'Take the steps in order, and stop at the first that fails. Each block is a Bash script that must stop at its ' +
  'first error: save it as `step.sh` in the place that the step names, and run `bash -euo pipefail step.sh`, ' +
  'with `sudo` in front on a node.';

/** A runbook to follow by hand. With a run's events, it is the record of that run too. */
export function renderMarkdown(plan: Plan, events: readonly RunEvent[] = []): string {
  const timeline = timelineOf(events);
  const verdict = verdictLine(verdictOf(plan));
  return document([
    `# ${inline(titleOf(plan))}`,
    ...(timeline ? [...outcomeBlocks(timeline), ...timelineBlocks(timeline), '## The plan'] : []),
    verdict,
    inline(sizeOf(plan).join(' ')),
    ...section('## Findings', worstFirst(plan).flatMap(findingBlocks)),
    ...section('## Checks', checkBlocks(plan)),
    ...section('## Assumed', paragraphs(plan.assumptions)),
    ...section('## What to expect', paragraphs(plan.notes)),
    ...section('## Nodes, in order', [table(NODE_COLUMNS, nodeRows(plan))]),
    ...(plan.steps.length > 0 ? stepsPart(plan) : []),
  ]);
}

const paragraphs = (texts: string[]): string[] => texts.flatMap((text) => prose(text));

function stepsPart(plan: Plan): string[] {
  return [
    '## Steps',
    plan.verdict === 'blocked' ? '**Do not start until the blockers above are dealt with.**' : '',
    HOW_TO_FOLLOW,
    ...sectionsOf(plan).flatMap(({ title, steps }) => [`### ${inline(title)}`, ...steps.flatMap(stepBlocks)]),
  ];
}

function stepBlocks(step: NumberedStep): string[] {
  const host = hostOf(step);
  return [
    `#### ${step.number}. ${inline(step.title)}`,
    inline(step.moves ? `${step.why} ${movesOf(step.moves)}` : step.why),
    host === undefined ? 'Where kubectl works:' : `On ${code(host)}, as root:`,
    fence(step.command, 'bash'),
  ];
}
