import type { Plan } from '../../model/plan.ts';
import { repeatsOf, sectionsOf, turnFolder, type NumberedStep } from '../sections.ts';
import { movesOf, placeOf } from '../wording.ts';
import { codeBlock, folded, markup, prose, type Content } from './markup.ts';

export function stepList(plan: Plan): Content {
  const fold = turnFolder(plan);
  return sectionsOf(plan).map(({ title, steps }) => [
    markup`<h3>${title}</h3>\n`,
    fold(steps).map((turn) => [
      turn.steps.map(stepItem),
      turn.alike.length > 0 && markup`<p class="toned info">${repeatsOf(turn)}</p>\n`,
    ]),
  ]);
}

function stepItem(step: NumberedStep): Content {
  const summary = markup`${step.number}. ${step.title} <span class="muted">${placeOf(step)}</span>`;
  const body = [prose(step.why), codeBlock(step.command), prose(step.moves && movesOf(step.moves))];
  return markup`<div class="step">${folded(summary, body)}</div>`;
}
