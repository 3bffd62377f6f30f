import type { ScriptCall } from '../base/script.ts';
import type { HookCall } from '../settings/hooks.ts';
import type { AddonAction } from './addon.ts';
import type { ChartAction } from './chart.ts';
import type { GateId } from './gate.ts';
import { MAINTENANCE_ONLY } from './marks.ts';
import type { PoolAction } from './pool-move.ts';
import type { AppliedFix, CreateChange, EditChange, FieldPath, ObjectRef, RecordedChange } from './remedy.ts';
import type { RollbackAction } from './rollback.ts';

export type Phase = 'prepare' | 'stage' | 'backup' | 'control-plane' | 'node' | 'finish' | 'rollback' | 'fix';

/** Runs the step's `command` as root on its node. */
export interface ShellAction {
  type: 'shell';
  /** A script that exits 0 when the step has nothing left to do. */
  doneWhen?: string;
  /** Runs on even if the connection drops, and holds the host's lock. */
  detached?: boolean;
  timeoutSeconds: number;
  /** The command needs the API server, so errors that only say it is down are retried. */
  needsApi?: boolean;
  /** Its output shows the addresses of package mirrors, whose paths can hold a token. */
  printsMirrors?: boolean;
  /** A hook as it runs. The step's own command, which plans and logs show, lacks its secrets. */
  hook?: string;
  hookCall?: HookCall;
  /** The check that a failure counts against: it then blocks, as in preflight, and `--ignore` lifts it. */
  check?: string;
  /** The run can do without it, so a failure of the command is a warning. */
  optional?: boolean;
}

export interface LocalAction extends Pick<ShellAction, 'timeoutSeconds' | 'hook' | 'hookCall'> {
  type: 'local';
}

export interface GatesAction {
  type: 'gates';
  gates: GateId[];
  /** Nothing has moved yet, so the result is the upgrade's baseline. */
  first?: boolean;
  /** Ends the sentence "The gate failed, so". */
  consequence?: string;
  /** Nodes that the gates do not answer for. */
  leaveOut?: string[];
}

export type Action =
  | ShellAction
  | LocalAction
  | GatesAction
  | AddonAction
  | ChartAction
  | { type: 'soak'; gates: GateId[]; seconds: number }
  | { type: 'node-gate'; version: string; consequence?: string }
  | { type: 'drain'; version: string }
  | { type: 'cordon'; version: string }
  | { type: 'uncordon' }
  /** Runs the step's `command` on its node and, if that reboots it, waits for the new boot. */
  | { type: 'reboot'; timeoutSeconds: number }
  | { type: 'rehearse' | 'rehearse-rollback'; hops: string[]; script: ScriptCall; timeoutSeconds: number }
  /** Null removes the annotation. */
  | { type: 'annotate'; key: string; value: string | null }
  | { type: 'steer'; nodes: string[] }
  /** `path` is a backup's folder, on the step's node and on `from`. */
  | { type: 'copy'; from: string; path: string; optional?: boolean }
  | { type: 'rebuild-backup'; from: string; path: string }
  | { type: 'save-copy'; path: string; folder: string; optional?: boolean }
  | { type: 'load-copy'; folder: string }
  | { type: 'save-fields'; object: ObjectRef; paths: FieldPath[] }
  | { type: 'restore-fields'; object: ObjectRef }
  /** `id` is the fix's. Without `fix`, it is removed from the record. */
  | { type: 'record-fix'; id: string; fix?: AppliedFix }
  | { type: 'change'; id: string; change: CreateChange | EditChange }
  | PoolAction
  | RollbackAction
  | { type: 'undo'; id: string; change: RecordedChange }
  | { type: 'forget-run'; controlPlanes: string[]; hooksDue: string[]; version: string };

export type StepResult = 'done' | 'already-done';

export interface Step {
  /** Unique within a plan, and the same each time that the plan is made. */
  id: string;
  node?: string;
  title: string;
  /** For a shell step, exactly what runs on the node. For any other, what a person would run beside kubectl. */
  command: string;
  /** The file and the values that `command` is made of, unless it is a plain command. */
  script?: ScriptCall;
  /** What a student would type, as in the official guide. Empty where the guide has no such step. */
  guide: string[];
  why: string;
  /** Prose to follow the error: what state a failure leaves, and the ways out. */
  ifItFails?: string;
  phase: Phase;
  /** The version that this step's hop leads to. */
  hop: string;
  action: Action;
  restarts?: 'control-plane' | 'kubelet';
  /**
   * What it installs beside Kubernetes, in the version that the plan chose. An add-on's `digest` is of its new
   * manifests or chart, and after a slash, of the old manifest or the values that it begins with.
   */
  installs?: { name: string; version: string; digest?: string };
  /** A guess at its time, for work that the estimate does not know by its kind. */
  expectedSeconds?: number;
  /** Its node is out of service, so a run that is stopping still does this step. */
  restoresService?: boolean;
  /** The ID of an earlier step. A run that stops after that one began still does this one, if its node is in service. */
  cleansUp?: string;
  /** For a drain: the pods that it would move, as `namespace/name`. */
  moves?: string[];
}

/** Each kind of stage, with the phase that its steps report. */
export const PHASES = {
  recover: 'prepare',
  'first-gates': 'prepare',
  'before-run': 'prepare',
  'before-hop': 'prepare',
  download: 'stage',
  /** The part of a backup that does not get out of date. */
  copies: 'stage',
  rehearsal: 'stage',
  addon: 'prepare',
  backup: 'backup',
  'control-plane': 'control-plane',
  kubelets: 'node',
  care: 'control-plane',
  'last-gates': 'finish',
  'after-hop': 'finish',
  'after-run': 'finish',
  rollback: 'rollback',
  /** The part of a rollback that works through the API, under the lock. */
  revert: 'rollback',
  /** The part of a rollback that replaces etcd's data, and so the lock. */
  restore: 'rollback',
  fix: 'fix',
} as const satisfies Record<string, Phase>;
export type StageKind = keyof typeof PHASES;

/**
 * How a stage's steps share time; a node's own always run in order. `serial`: one step at a time. `together`: many
 * nodes at once. `window`: a canary, then as many nodes as --max-parallel and the budgets allow.
 */
export type Pace = 'serial' | 'together' | 'window';

/** A barrier follows each stage: the next begins only when all of this one has succeeded. */
export interface Stage {
  /** Unique within its hop. */
  name: string;
  title: string;
  kind: StageKind;
  hop: string;
  pace: Pace;
  /** The kinds of later stage that need not wait for this one. Its barrier is before the first of any other kind. */
  overlaps?: StageKind[];
  /** A node that fails is left over, and stops neither the others nor the run. */
  toleratesFailure?: boolean;
  steps: Step[];
}

export const hookOf = ({ action }: Step): HookCall | undefined => ('hookCall' in action ? action.hookCall : undefined);

export const stepsOf = (stages: readonly Stage[]): Step[] => stages.flatMap((stage) => stage.steps);

export const isCare = ({ script }: Step): boolean => script?.name.startsWith('care/') === true;

/** Nodes are drained or get routine care, and Kubernetes stays as it is. */
export const onlyMaintains = (steps: readonly Step[]): boolean =>
  steps.some((step) => isCare(step) || (step.action.type === 'drain' && step.action.version === MAINTENANCE_ONLY)) &&
  !steps.some(({ restarts }) => restarts);
