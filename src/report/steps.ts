/** A plan's stages and steps: in outline, as the guide has them, and with their scripts. */
import { groupBy, isDefined, unique } from '../base/collections.ts';
import { count, listOf } from '../base/words.ts';
import type { Plan } from '../model/plan.ts';
import type { Stage, Step } from '../model/stage.ts';
import { aside, blocksOf, code, type Content, list, prose, section } from './document.ts';

export interface Detail {
  /** Says why each step is there. */
  explain?: boolean;
  /** Prints every script whole, and leaves nothing out of the findings. */
  verbose?: boolean;
}

/** A command that lists thousands of nodes would fill the screen, and a part of it is useless. */
const MOST_CHARACTERS = 50_000;

/** The node on which a step's command runs as root. Any other command is typed where kubectl works. */
export const hostOf = (step: Step): string | undefined =>
  ['shell', 'undo', 'reboot'].includes(step.action.type) ? step.node : undefined;

const wordsOf = (text: string): string[] => text.split(/([\s,:'"=()]+)/);

/** A step's title, with its node unless the title names it. */
export function labelOf({ title, node }: Pick<Step, 'title' | 'node'>): string {
  return node === undefined || wordsOf(title).includes(node) ? title : `${node}: ${title}`;
}

export const movesOf = ({ moves }: Step, most = 12): string | undefined =>
  moves && (moves.length === 0 ? 'Moves no pods.' : `Moves ${count(moves.length, 'pod')}: ${listOf(moves, most)}.`);

const titleOf = ({ title, overlaps }: Stage): string => (overlaps ? `${title}, in the background` : title);

/** A line for each stage, however many nodes it has. */
export function outlineOf({ stages, hops }: Plan): Content {
  const lineOf = (stage: Stage): string => {
    const nodes = unique(stage.steps.map((step) => step.node).filter(isDefined));
    return titleOf(stage) + (nodes.length > 0 ? `: ${listOf(nodes, 3)}` : '');
  };
  const parts = [...groupBy(stages, (stage) => stage.hop)].map(([hop, some]) => ({ hop, lines: some.map(lineOf) }));
  return parts.map(({ hop, lines }, index) => {
    const isRepeat = lines.join() === parts[index - 1]?.lines.join();
    return section(hops.length > 1 ? `Stages to ${hop}` : 'Stages', isRepeat ? 'The same again.' : list(lines));
  });
}

/** One node's consecutive steps, and the other nodes of the stage that go through the same. */
interface Turn {
  steps: Step[];
  alike: string[];
}

function turnsOf(steps: readonly Step[], shapeOf?: (step: Step) => string): Turn[] {
  const turns: Turn[] = [];
  for (const step of steps) {
    const last = turns.at(-1);
    if (last && last.steps[0]?.node === step.node) last.steps.push(step);
    else turns.push({ steps: [step], alike: [] });
  }
  const firsts = new Map<string, Turn>();
  return turns.filter((turn) => {
    const node = turn.steps[0]?.node;
    if (node === undefined || !shapeOf) return true;
    const words = wordsOf(turn.steps.map((step) => `${labelOf(step)}\n${shapeOf(step)}`).join('\n'));
    const shape = words.map((word) => (word === node ? '\0' : word)).join('');
    const first = firsts.get(shape);
    if (first) first.alike.push(node);
    else firsts.set(shape, turn);
    return first === undefined;
  });
}

interface StepView {
  bodyOf(step: Step, number: number): Content;
  typed?(step: Step): string[] | undefined;
  /** Nodes whose steps have the same shapes, except for their own name, are shown once. */
  shapeOf?: (step: Step) => string;
}

/** A section for each stage. Every format numbers the steps alike. */
export function stageSections(plan: Plan, view: StepView): Content {
  let before = 0;
  return plan.stages.map((stage) => {
    const numbers = new Map(stage.steps.map((step) => [step, (before += 1)]));
    const numberOf = (step: Step | undefined): number => (step && numbers.get(step)) ?? 0;
    const turns = turnsOf(stage.steps, view.shapeOf).map(({ steps, alike }): Content => {
      const which = unique([steps[0], steps.at(-1)])
        .map(numberOf)
        .join(' to ');
      return [
        steps.map((step) => {
          const [number, place] = [numberOf(step), hostOf(step) && 'as root'];
          return {
            type: 'step',
            number,
            title: labelOf(step),
            place,
            typed: view.typed?.(step),
            content: blocksOf(view.bodyOf(step, number)),
          };
        }),
        alike.length > 0 && prose(`The same as ${which} for ${listOf(alike, 3)}.`, { tone: 'yellow' }),
      ];
    });
    return section(titleOf(stage) + (plan.hops.length > 1 ? ` (${stage.hop})` : ''), turns);
  });
}

/** For a step whose job is to stop the run when something is wrong. */
function conditionOf({ action }: Step): string | undefined {
  if (action.type === 'node-gate') return `The run continues only when the node is Ready with ${action.version}.`;
  if (action.type === 'gates' && action.gates.length > 0) {
    return `The run continues only if ${listOf(action.gates, Infinity)} ${action.gates.length > 1 ? 'pass' : 'passes'}.`;
  }
  if (action.type === 'shell' && action.check)
    return `A failure blocks the run, as a finding of ${action.check} would.`;
  return undefined;
}

/** As the official guide has it. A command that is not the step's real work gets the step's title as a comment. */
function atPrompts(step: Step): string[] | undefined {
  const [host, { guide, action }] = [hostOf(step), step];
  const comment = ['gates', 'soak', 'node-gate', 'local'].includes(action.type) ? `   # ${step.title}` : '';
  return guide.length > 0
    ? guide.flatMap((line, index) => `${host ? `${host}#` : '$'} ${line}${index ? '' : comment}`.split('\n'))
    : undefined;
}

export function stepList(plan: Plan, { explain, verbose }: Detail): Content {
  const guideOf = (step: Step): string => step.guide.join('\n');
  if (!explain && !verbose) {
    return [
      plan.steps.length > 0 &&
        aside('`NODE#` is the prompt of root on that node, and `$` of any shell where kubectl works.'),
      stageSections(plan, { typed: atPrompts, bodyOf: (step) => aside(movesOf(step, 2)), shapeOf: guideOf }),
    ];
  }
  const firstUses = new Map<string, number>();
  const whole = ({ command, script }: Step, number: number): Content => {
    if (command.length > MOST_CHARACTERS) return aside('Too long to show; -o markdown and -o json have it whole.');
    const firstUse = firstUses.get(command);
    if (script && !firstUse) firstUses.set(command, number);
    return firstUse ? aside(`The same script as in step ${firstUse}.`) : code(command);
  };
  return stageSections(plan, {
    bodyOf: (step, number) => [
      explain && aside([step.why, conditionOf(step)].join(' ')),
      verbose ? whole(step, number) : code(guideOf(step)),
      movesOf(step, verbose ? Infinity : 12),
    ],
    shapeOf: verbose ? ({ script, command }) => (script ? JSON.stringify(script) : command) : guideOf,
  });
}
