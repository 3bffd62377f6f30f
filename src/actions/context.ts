import type { Gates } from '../gates/index.ts';
import type { Host } from '../host/host.ts';
import type { Kube } from '../kube/kube.ts';
import type { Agreed } from '../model/consent.ts';
import type { Emit } from '../model/events.ts';
import type { GateId } from '../model/gate.ts';
import type { Rehearsal } from '../model/rehearsal.ts';
import type { Settings } from '../settings/index.ts';
import type { Step } from '../model/stage.ts';

/** What a run provides to its actions. */
export interface RunContext {
  kube: Kube;
  host: (node: string) => Host;
  gates: () => Promise<Gates>;
  settings: Settings & Agreed;
  emit: Emit;
  /** Aborts the steps that can be given up without harm. */
  signal: AbortSignal;
  /** Aborts only at Ctrl-C. */
  interrupt: AbortSignal;
  /** The nodes that the gates leave out just now. */
  outOfService: Set<string>;
  /** Each control plane's last rehearsal in this run. */
  rehearsals: Map<string, Rehearsal>;
  /** Which gates failed before anything had moved. `first` is a new result of the first gates. */
  history?: (first?: GateId[]) => Promise<GateId[] | undefined>;
  takeLock: () => Promise<void>;
  /** Undoes the open changes that came back with a backup's data. */
  undoAfterRollback: () => Promise<void>;
  /** For the encrypted copy of a backup. */
  passphrase: () => Promise<string>;
}

export interface StepContext extends RunContext {
  step: Step;
  /** Empty for a step of the whole cluster. */
  node: string;
  onOutput: (text: string) => void;
  onWait: (reason: string) => void;
}
