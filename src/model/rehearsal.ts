import { z } from 'zod';
import type { Finding } from './finding.ts';
import { HOST_STATE_DIR } from './marks.ts';
import type { ClusterName } from './plan.ts';

export const REHEARSAL_DIR = `${HOST_STATE_DIR}/rehearsal`;

/** What a control plane keeps of its last rehearsal. The file's name holds the format's version too. */
export const rehearsalRecord = z.object({
  formatVersion: z.literal(1),
  /** `incomplete` found no blocker, but did not get through every hop. It may not even have begun. */
  outcome: z.enum(['passed', 'blocked', 'incomplete']),
  /** A hash of the settings and files that it ran on. */
  fingerprint: z.string().optional(),
  at: z.string(),
  hops: z.array(z.string()),
});
export type RehearsalRecord = z.infer<typeof rehearsalRecord>;

export interface RehearsedHop {
  to: string;
  /** The components that started and became ready. */
  ready: string[];
  /** Absent where the hop was not rehearsed to its end. */
  seconds?: number;
  /** How many kinds of stored object were listed, and how many workloads' pods were tried. */
  kinds?: number;
  workloads?: number;
}

/** One control plane's rehearsal. */
export interface Rehearsal extends RehearsalRecord {
  node: string;
  /** An earlier pass, on the same inputs or in this run's earlier hop, counts for this one, and `at` is its time. */
  reused?: boolean;
  results: RehearsedHop[];
  findings: Finding[];
  /** What it could not try, a sentence each. */
  untried: string[];
  /** With the page cache, which the kernel takes back first. */
  peakMemoryBytes?: number;
}

/** What `rehearse -o json` prints. */
export interface RehearsalResult {
  formatVersion: 1;
  to: string;
  verdict: 'ready' | 'blocked' | 'incomplete';
  /** Whether every control plane got through every hop. */
  complete: boolean;
  cluster: ClusterName;
  findings: Finding[];
  rehearsals: Rehearsal[];
}
