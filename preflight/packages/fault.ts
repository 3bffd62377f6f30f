import type { PackageFacts } from '../../src/model/package-facts.ts';
import type { Draft } from '../check.ts';

/** One node, as the parts of the check see it. */
export interface Subject {
  facts: PackageFacts;
  to: string;
  now: Date;
  binaries?: string;
}

/** What is wrong on one node. Nodes with the same headline and fix share a finding. */
export interface Fault extends Pick<Draft, 'severity' | 'impact' | 'fix'> {
  /** The message, up to "on 2 nodes". */
  headline: string;
  /** Cells of the node's row of evidence. */
  evidence: string[];
}
