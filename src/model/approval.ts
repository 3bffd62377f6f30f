import type { ClusterName } from './plan.ts';
import type { Settings } from './settings.ts';

export const APPROVAL_KIND = 'kubeadm-upgrade/plan';
export const APPROVAL_FORMAT = 1;

/** These may hold secrets, so a saved plan has only their digests. */
export const DIGESTED_SETTINGS = ['hooks', 'gates', 'cniManifest'] as const;
type Digested = (typeof DIGESTED_SETTINGS)[number];

/** Each run says these for itself: they are true of a moment, of the machine that runs, or of `upgrade fix` alone. */
export const UNSAVED_SETTINGS = ['externalEtcdBackedUp', 'calicoManifests', 'podRange'] as const;
export type SavedSettings = Omit<Settings, Digested | (typeof UNSAVED_SETTINGS)[number]>;

/** What `plan --save` writes, and `apply FILE` keeps within. */
export interface Approval {
  kind: typeof APPROVAL_KIND;
  formatVersion: typeof APPROVAL_FORMAT;
  cluster: ClusterName & { id?: string };
  from: string;
  to: string;
  hops: string[];
  nodes?: readonly string[];
  selector?: string;
  settings: SavedSettings;
  /** The settings that flags gave, and that a config therefore does not replace. */
  fromFlags: string[];
  digests: Partial<Record<Digested, string>>;
  /** As `CHECK`, or `CHECK OBJECT` for each object or node that it names. */
  ignoredBlockers: string[];
  /** `commands` are what one would type, for a step that runs one of our scripts. */
  steps: { id: string; node?: string; title: string; commands: string[] }[];
}
