import { unique } from '../base/collections.ts';
import type { SavedSettings } from '../settings/stored.ts';
import type { Consent } from './consent.ts';
import type { ClusterName, NodeFacts } from './plan.ts';
import type { Step } from './stage.ts';

export const APPROVAL_KIND = 'kubeadm-upgrade/plan';
export const APPROVAL_FORMAT = 2;

export interface ApprovedStep extends Pick<Step, 'id' | 'node' | 'title' | 'installs'> {
  /** What one would type, for a step that runs one of our scripts. */
  commands: string[];
}

/** What `plan --save` writes, and `apply FILE` must stay within. */
export interface Approval {
  kind: typeof APPROVAL_KIND;
  formatVersion: 1 | typeof APPROVAL_FORMAT;
  /** Of all the rest but the time. The reviewer's pages show it too. Format 1 has none. */
  digest?: string;
  cluster: ClusterName & { id?: string };
  from: string;
  to: string;
  hops: string[];
  nodes?: readonly string[];
  selector?: string;
  settings: SavedSettings;
  /** The settings that flags gave, and that a config therefore does not replace. */
  fromFlags: string[];
  /** Of each hook, gate and manifest, since their text may hold a secret. */
  digests: Record<string, string>;
  /** A digest of this tool's own scripts, which tells one release from another. */
  scripts?: string;
  consent: Consent[];
  /** Format 1 has these in place of `consent`: `CHECK`, and `CHECK OBJECT` for each object or node. */
  ignoredBlockers?: string[];
  /** The findings and notes that the reviewer was shown, a line each. */
  reviewed: string[];
  /** For each node that the plan upgrades. */
  nodeFacts: Record<string, NodeFacts>;
  steps: ApprovedStep[];
}

/** The versions of an add-on that the approved plan installs. */
export const approvedVersions = ({ steps }: Approval, name: string): string[] =>
  unique(steps.flatMap(({ installs }) => (installs?.name === name ? installs.version : [])));
