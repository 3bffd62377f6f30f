import type { AppliedFix } from './remedy.ts';
import type { LockHolder, RunRecord } from './run-record.ts';

export interface NodeStatus {
  name: string;
  role: 'control-plane' | 'worker';
  ready: boolean;
  /** Who cordoned it, if anyone. */
  cordonedBy?: 'upgrade' | 'user';
  kubelet?: string;
  kubeProxy?: string;
  apiServer?: string;
  controllerManager?: string;
  scheduler?: string;
  etcd?: string;
}

export interface BackupStatus {
  node: string;
  path: string;
  from: string;
  to: string;
  takenAt: string;
  kilobytes: number;
  state: 'ready' | 'rollback-unfinished' | 'rolled-back';
}

/** Something that a run has changed, and that must still be finished or undone. */
export interface OpenChange {
  kind: string;
  /** As findings name them: `Node/worker`. */
  objects: string[];
  description: string;
  /** The commands that do so. */
  finish?: string;
  undo?: string;
}

export interface Status {
  formatVersion: 1;
  nodes: NodeStatus[];
  /** The version that an unfinished upgrade leads to, whether this tool or a person began it. */
  unfinished?: string;
  /** Each breach of the version skew policy. Absent when there is none. */
  skew?: string[];
  /** Each node or component that is down or not Ready. */
  problems: string[];
  openChanges: OpenChange[];
  run?: RunRecord;
  lock?: LockHolder;
  backups: BackupStatus[];
  /** What `upgrade fix` has changed and not undone. Absent when there is nothing. */
  fixes?: Omit<AppliedFix, 'changes'>[];
  /** What could not be read. */
  notes: string[];
}
