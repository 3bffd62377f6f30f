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
  /** Why this blocker was lowered to a warning. */
  lowered?: string;
  /** The later hop that this concerns, in an upgrade across several minors. */
  hop?: string;
}

export interface SkippedCheck {
  check: string;
  reason: string;
}

export interface PreflightResult {
  findings: Finding[];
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
