import { script, type ScriptCall } from '../src/base/script.ts';
import type { NodeVersions } from '../src/cluster/node-versions.ts';
import type { Maintenance } from '../src/model/maintenance.ts';
import type { Settings } from '../src/settings/index.ts';
import type { Snapshot } from '../src/model/snapshot.ts';
import { PHASES, type ShellAction, type Stage, type Step } from '../src/model/stage.ts';

export const MINUTES = 60;

/** One move of at most a minor, and the cluster as it is before it. */
export interface Hop {
  snapshot: Snapshot;
  nodeVersions: readonly NodeVersions[];
  chosen: ReadonlySet<string>;
  from: string;
  to: string;
  settings: Settings;
  /** The pods that each node's drain would move. */
  moves: ReadonlyMap<string, string[]>;
  /** The chosen workers whose kubelets stay as they are until a later hop. */
  skipsThisMinor: ReadonlySet<string>;
  /** The earlier minors whose kubeadm has not run yet on some workers, oldest first. */
  skipped: readonly SkippedMinor[];
  /** What `--with` does in this hop, by node. Each of these is drained, whether or not its kubelet moves. */
  maintenance?: ReadonlyMap<string, Maintenance>;
}

/** kubeadm may not skip a minor, so this release of it still runs on these nodes, before the cluster moves on. */
export interface SkippedMinor {
  to: string;
  nodes: ReadonlySet<string>;
  /** As those nodes will be just before. */
  snapshot: Snapshot;
}

/** A step before it has its place in a stage. `name` ends its ID, and `cleansUp` is such a name. */
export interface Task extends Omit<Step, 'id' | 'phase' | 'hop'> {
  name: string;
}

/** Work for root on one node. */
export interface NodeScript extends Partial<Omit<ShellAction, 'type' | 'doneWhen'>> {
  script: ScriptCall;
  doneWhen?: ScriptCall;
  guide?: string[];
}

/** The hops that this node has skipped, each as its own kubeadm will see it. */
export const skippedBy = (hop: Hop, node: string): Hop[] =>
  hop.skipped.filter(({ nodes }) => nodes.has(node)).map(({ to, snapshot }) => ({ ...hop, to, snapshot }));

export const commandOf = ({ name, values }: ScriptCall): string => script(name, values);

/** For a step that a person would do with one or two plain commands. */
export const typed = (...guide: string[]): Pick<Task, 'command' | 'guide'> => ({ command: guide.join('\n'), guide });

export function onNode(node: string, task: Pick<Task, 'name' | 'title' | 'why' | 'ifItFails'> & NodeScript): Task {
  const { name, title, why, ifItFails, script: call, doneWhen, guide = [], ...options } = task;
  const action: ShellAction = {
    type: 'shell',
    timeoutSeconds: 10 * MINUTES,
    doneWhen: doneWhen && commandOf(doneWhen),
    ...options,
  };
  return { name, node, title, why, ifItFails, script: call, command: commandOf(call), guide, action };
}

export const restoringService = (task: Task): Task => ({ ...task, restoresService: true });

export interface StageOptions extends Omit<Stage, 'steps' | 'pace'>, Partial<Pick<Stage, 'pace'>> {
  /** What the steps' IDs begin with, where that is not the hop. */
  prefix?: string;
}

/** A list of one stage, or of none when there is nothing to do. */
export function stage({ prefix, ...options }: StageOptions, tasks: readonly Task[]): Stage[] {
  const idOf = (name: string, node?: string): string => [prefix ?? options.hop, node, name].filter(Boolean).join('/');
  const steps = tasks.map(({ name, ...task }) => ({
    id: idOf(name, task.node),
    ...task,
    ...(task.cleansUp && { cleansUp: idOf(task.cleansUp, task.node) }),
    phase: PHASES[options.kind],
    hop: options.hop,
  }));
  return steps.length > 0 ? [{ pace: 'serial', ...options, steps }] : [];
}
