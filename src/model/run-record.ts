import type { GateId } from './gate.ts';
import type { HookPoint, KubeadmOptions } from './settings.ts';

export const RUN_RECORD_FORMAT = 1;

/** The settings that shape an upgrade's result, and so must hold for all of its runs. */
export interface RecordedSettings extends KubeadmOptions {
  binaries?: string;
  /** Only the points that have hooks, since a hook's text may hold a secret. */
  hooks?: HookPoint[];
  /** The names that `--with` gave. A later run is reminded of them, and has to ask for them itself. */
  with?: string[];
}

/** By a stage's name, the most seconds that one node has taken in it. */
export type MeasuredPace = Record<string, number>;

/** What the cluster remembers of an upgrade until every node has it. How far it got is read from the nodes instead. */
export interface RunRecord {
  formatVersion: typeof RUN_RECORD_FORMAT;
  from: string;
  to: string;
  startedAt: string;
  /** `partial`: the last run ended well, and nodes outside its `--node` remain. */
  state: 'running' | 'stopped' | 'partial';
  /** Why it stopped. */
  message?: string;
  /** The gates that failed before anything had moved. Absent until the first gates have run. */
  failedAtFirst?: GateId[];
  /** Something has restarted, so `failedAtFirst` is final. */
  moved: boolean;
  settings?: RecordedSettings;
  pace?: MeasuredPace;
}

export interface LockHolder {
  /** `user@host (pid 123)`. */
  identity: string;
  since?: string;
  /** It has renewed the lock in time, and is not known to be dead. */
  alive: boolean;
}
