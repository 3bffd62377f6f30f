import type { Consent } from './consent.ts';
import type { Remedy } from './remedy.ts';

export type Severity = 'blocker' | 'warning' | 'info';

export interface Finding {
  check: string;
  severity: Severity;
  message: string;
  nodes: string[];
  /** `Kind/name` or `Kind/namespace/name`. */
  objects: string[];
  /** A line each. Tabs separate the cells of lines that should align as a table. */
  evidence: string[];
  /** What follows if nothing is done. */
  impact?: string;
  /** Prose. Lines indented by two spaces are commands or files to paste, and are never wrapped. */
  fix: string;
  /** What `upgrade fix` would do. `fix` begins with the same, in words. */
  remedy?: Remedy;
  /** Why this blocker was lowered to a warning. */
  lowered?: string;
  /** What the user accepts, where only a flag of theirs keeps this from blocking. */
  consent?: Consent[];
  /** The later hop that this concerns, in an upgrade across several minors. */
  hop?: string;
}

export interface SkippedCheck {
  check: string;
  reason: string;
  /** The parts of `reason`, if it has several. */
  reasons?: string[];
}

/** What a drain can do to an application, worst first. */
export const RISKS = [
  'data-left-behind',
  'not-replaced',
  'stalls-drain',
  'stuck-terminating',
  'job-fails',
  'outage',
  'job-restarts',
  'finalizer',
  'long-grace-period',
] as const;
export type Risk = (typeof RISKS)[number];

/** One row of the table of workloads at risk. The finding of `check` has the fix. */
export interface WorkloadRisk {
  /** `Kind/namespace/name` of the workload, or of the Service for an outage. */
  object: string;
  risk: Risk;
  check: string;
  severity: Severity;
  /** The nodes in whose drain it happens. */
  nodes: string[];
  summary: string;
  /** Roughly how long an outage lasts, or the grace period. */
  seconds?: number;
}

export interface PreflightResult {
  findings: Finding[];
  /** Worst first. Absent where no drain was forecast, as in a rollback. */
  workloads?: WorkloadRisk[];
  passed: string[];
  skipped: SkippedCheck[];
  /** Checks that ran on part of their input, and what was missing. */
  partial: SkippedCheck[];
}

/** What `upgrade explain` says of a check or a gate. */
export interface Explanation {
  id: string;
  title: string;
  looksAt: string;
  why: string;
  fix: string;
}
