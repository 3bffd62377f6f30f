import { Listr, type ListrTask } from 'listr2';
import pLimit from 'p-limit';
import { groupBy } from '../base/collections.ts';
import { messageOf } from '../base/errors.ts';
import type { Emit } from '../model/events.ts';
import { type Stage, type Step, type StepResult, stepsOf } from '../model/stage.ts';
import type { StageDisplay } from '../report/progress/stage-list.ts';
import type { Stop } from './stop.ts';
import { type Admission, slideWindow } from './window.ts';

const NODES_AT_ONCE = 16;

/** All that the executor can do to a cluster. */
export interface StepRunner extends Admission {
  run(step: Step): Promise<StepResult>;
}

/** Is told of each turn: a serial stage, or one node's steps in any other. */
export interface TurnTimer {
  /** May wind the run down, and the turn is then not begun. */
  before(steps: readonly Step[], stage: Stage): void;
  /** Only for a turn that succeeded. */
  after(steps: readonly Step[], stage: Stage, seconds: number): void;
}

export interface Execution {
  runner: StepRunner;
  stop: Stop;
  emit: Emit;
  /** The most workers out of service at once. */
  maxParallel: number;
  /** Runs one step at a time, whatever the pace. */
  stepwise?: boolean;
  /** Without one, nothing is drawn. */
  display?: StageDisplay;
  timer?: TurnTimer;
  /** Awaited before each step. */
  beforeStep?: (step: Step, stage: Stage) => Promise<void>;
  /** Called for each failure in a stage that tolerates them. */
  onLeftOver?: (step: Step, error: unknown) => void;
}

/** Reports whether the step succeeded. A failure stops the run; it is thrown once all work in flight is safe. */
async function runStep(step: Step, stage: Stage, { runner, stop, emit, onLeftOver }: Execution): Promise<boolean> {
  const started = Date.now();
  const seconds = (): number => (Date.now() - started) / 1000;
  emit({ type: 'step-started', step: step.id, node: step.node, title: step.title });
  try {
    const result = await runner.run(step);
    emit({ type: 'step-finished', step: step.id, result, seconds: seconds() });
    return true;
  } catch (error) {
    if (stage.toleratesFailure) onLeftOver?.(step, error);
    else stop.request(error);
    emit({ type: 'step-finished', step: step.id, result: 'failed', seconds: seconds(), error: messageOf(error) });
    return false;
  }
}

/** A stopping run ends at the next safe point: anywhere, except before a step that restores service. */
async function runInOrder(steps: readonly Step[], stage: Stage, execution: Execution): Promise<void> {
  const { stop, beforeStep, timer } = execution;
  timer?.before(steps, stage);
  if (stop.beginsNothing) return;
  const began = Date.now();
  for (const [index, step] of steps.entries()) {
    const mayStart = (): boolean => !stop.requested || (index > 0 && step.restoresService === true && !stop.atOnce);
    if (mayStart()) await beforeStep?.(step, stage).catch((error: unknown) => stop.request(error));
    if (!mayStart() || !(await runStep(step, stage, execution))) return;
  }
  timer?.after(steps, stage, (Date.now() - began) / 1000);
}

function runStage(stage: Stage, execution: Execution): Promise<unknown> {
  const { stop, runner, maxParallel, stepwise } = execution;
  const byNode = groupBy(stage.steps, (step) => step.node ?? '');
  const runNode = (node: string): Promise<void> => runInOrder(byNode.get(node) ?? [], stage, execution);
  switch (stage.pace) {
    case 'serial':
      return runInOrder(stage.steps, stage, execution);
    case 'together':
      return pLimit(stepwise ? 1 : NODES_AT_ONCE).map(byNode.keys(), runNode);
    case 'window':
      return slideWindow([...byNode.keys()], runNode, { size: stepwise ? 1 : maxParallel, admission: runner, stop });
  }
}

function stageTask(stage: Stage, execution: Execution): ListrTask {
  const { stop, display } = execution;
  return {
    title: stage.title,
    enabled: () => !stop.beginsNothing,
    async task(_, task) {
      const ended = { done: 0, 'already-done': 0, failed: 0 };
      const emit: Emit = (event) => {
        if (event.type === 'step-finished') ended[event.result] += 1;
        execution.emit(event);
      };
      const unfollow = display?.follow(stage, task);
      await runStage(stage, { ...execution, emit }).catch((error: unknown) => stop.request(error));
      unfollow?.();
      // These only choose the stage's symbol. `stop` decides whether the run continues.
      if (ended.failed > 0) throw new Error(stage.title);
      if (ended.done + ended['already-done'] < stage.steps.length) task.skip(`${stage.title} (stopped)`);
    },
  };
}

/** One stage after another, except that a stage runs beside those next ones that it overlaps. */
function tasksOf([stage, ...later]: readonly Stage[], execution: Execution): ListrTask[] {
  if (!stage) return [];
  const barrier = later.findIndex(({ kind }) => execution.stepwise || !stage.overlaps?.includes(kind));
  const beside = later.slice(0, barrier < 0 ? undefined : barrier);
  const inTurn: ListrTask = { task: (_, task) => task.newListr(tasksOf(beside, execution), { concurrent: false }) };
  const together: ListrTask = {
    // listr2 shows subtasks only once they have begun, and in the place of a parent that has no title.
    title: [stage, ...beside].map(({ title }) => title).join('\n'),
    enabled: () => !execution.stop.beginsNothing,
    task(_, task) {
      task.task.title = undefined;
      return task.newListr([stageTask(stage, execution), inTurn], { concurrent: true });
    },
  };
  return [
    beside.length > 0 ? together : stageTask(stage, execution),
    ...tasksOf(later.slice(beside.length), execution),
  ];
}

/** After a stop: the steps that clean up after one that has begun. `results` has each step that has run. */
async function cleanUp(stages: readonly Stage[], results: Map<string, string>, execution: Execution): Promise<void> {
  const leftOutOfService = ({ id, restoresService, restarts }: Step): boolean =>
    results.get(id) === 'failed' && Boolean(restoresService ?? restarts);
  for (const stage of stages) {
    for (const step of stage.steps) {
      if (!step.cleansUp || !results.has(step.cleansUp) || results.has(step.id) || execution.stop.atOnce) continue;
      const isInService = !stepsOf(stages).some((each) => each.node === step.node && leftOutOfService(each));
      if (isInService) await runStep(step, stage, execution);
    }
  }
}

export async function execute(stages: readonly Stage[], given: Execution): Promise<void> {
  const { stop, display } = given;
  const results = new Map<string, string>();
  const emit: Emit = (event) => {
    if (event.type === 'step-finished') results.set(event.step, event.result);
    given.emit(event);
  };
  const execution = { ...given, emit };
  await new Listr(tasksOf(stages, execution), {
    ...display?.options,
    silentRendererCondition: !display,
    // listr2 would give up at a failure or at Ctrl-C, whereas a node that is out of service must be finished first.
    exitOnError: false,
    registerSignalListeners: false,
  }).run();
  if (stop.beginsNothing) await cleanUp(stages, results, execution);
  stop.throwIfRequested();
}
