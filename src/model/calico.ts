import { STATE_NAME } from './marks.ts';
import type { NewObject } from './remedy.ts';

/** A ConfigMap in kube-system, with Calico's objects before and after a move that is under way. */
export const CALICO_RECORD = `${STATE_NAME}-calico`;

/** A move that a run has begun and not ended. */
export interface UnfinishedMove {
  /** Absent where Calico's version could not be told. */
  from?: string;
  to: string;
  /** It failed, and the old objects were being put back. */
  back: boolean;
}

/** What `--with calico` reads beside the usual lists. It is never saved with a snapshot. */
export interface CalicoInputs {
  unfinished?: UnfinishedMove;
  /** The releases in the user's file or folder. */
  offered?: string[];
  /** The objects of each release that was read, by its version. */
  releases?: Record<string, NewObject[]>;
  /** Why a release could not be read, by its version. */
  unread?: Record<string, string>;
  /** The cluster's objects that those releases name: whole, but for their secrets. Absent offline. */
  live?: NewObject[];
  /** `Kind/name` of each AdminNetworkPolicy and BaselineAdminNetworkPolicy. */
  adminPolicies?: string[];
  /** The names of the operator's lists of digests. */
  imageSets?: string[];
  /** Why the cluster's objects could not be read. */
  refused?: string;
}

/** One place in which two copies of an object differ. */
export interface Difference {
  /** `Kind/name`. */
  object: string;
  /** Keys from the object's root, with a list's item as `[name]`. Empty for the whole object. */
  path: string[];
  from?: unknown;
  to?: unknown;
}

/** The user has made it `from`, and the release makes it `to`. */
export interface Conflict extends Difference {
  /** The release drops the container, so the user's edit goes with it. Otherwise the user's value stays. */
  dropped?: boolean;
}

export interface Comparison {
  /** What the move does to the live objects. */
  changes: Difference[];
  /** How the live objects differ from the running release's manifest. */
  edits: Difference[];
  conflicts: Conflict[];
  /** Images that are pinned by digest now, and would be named by tag. */
  unpinned: string[];
}

/** The manifests that a move goes between. `base` is absent where the running release's could not be had. */
export interface Manifests {
  from?: string;
  to: string;
  base?: NewObject[];
  next: NewObject[];
}

export interface CalicoMove {
  from?: string;
  to: string;
  /** The version of Kubernetes whose hop it comes before, or with `after`, follows. */
  hop: string;
  after?: boolean;
  /** Why the route passes through this release, which was not asked for. */
  why?: string;
  /** Both are absent where the objects were not read. */
  manifests?: Manifests;
  comparison?: Comparison;
}

export interface CalicoInstall {
  by: 'manifest' | 'operator';
  version?: string;
  /** The release's file that is nearest to this install. */
  file: string;
  /** The operator's CRDs are in the group `projectcalico.org`. */
  nativeCrds: boolean;
  /** `Kind/namespace/name` of the workload that a move starts from. */
  workload: string;
  /** What else writes the objects. This tool then leaves them alone. */
  manager?: string;
  helm?: { release: string; namespace: string };
}

export interface CalicoPlan {
  /** Absent where the cluster runs no Calico. */
  install?: CalicoInstall;
  moves: CalicoMove[];
}

export type CalicoAction =
  | { type: 'calico-try' | 'calico-crds' | 'calico-save'; manifests?: Manifests }
  | { type: 'calico-grant' | 'calico-roll' | 'calico-finish' | 'calico-put-back' };
