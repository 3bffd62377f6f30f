import type { RunEvent } from '../../model/events.ts';
import type { Plan } from '../../model/plan.ts';
import { timelineOf } from '../timeline.ts';
import { NODE_COLUMNS, nodeRows, sizeOf, titleOf, verdictOf, worstFirst } from '../wording.ts';
import { checkList, findingCards } from './findings.ts';
import { firstOf, list, prose, section, table, type Content } from './markup.ts';
import { banner, page } from './page.ts';
import { rangePicture } from './ranges.ts';
import { runParts } from './run.ts';
import { stepList } from './steps.ts';

const MOST_NODES = 25;

/** One page that needs no network and no scripts. With a run's events, that run comes first. */
export function renderHtml(plan: Plan, events: readonly RunEvent[] = []): string {
  const timeline = timelineOf(events);
  const verdict = banner(verdictOf(plan), prose(sizeOf(plan).join(' ')));
  return page(titleOf(plan), [
    timeline ? [runParts(timeline), section('The plan', verdict)] : verdict,
    section('Findings', findingCards(worstFirst(plan))),
    section('Address ranges', rangePicture(plan.ranges)),
    section('Checks', checkList(plan)),
    section('Assumed', bullets(plan.assumptions)),
    section('What to expect', bullets(plan.notes)),
    section(
      'Nodes, in order',
      firstOf(nodeRows(plan), MOST_NODES, (rows) => table(NODE_COLUMNS, rows)),
    ),
    section('Steps', stepList(plan)),
  ]);
}

const bullets = (texts: string[]): Content => list(texts.map((text) => prose(text)));
