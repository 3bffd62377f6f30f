import facts from './removals.json' with { type: 'json' };
import { pluralOf } from '../../src/model/objects/kinds.ts';

/** One kind in one API version that the API server stops serving. */
export interface Removal {
  apiVersion: string;
  kind: string;
  resource: string;
  /** The first minor without it. */
  removedIn: string;
  replacement?: string;
  note?: string;
  /** Its objects are not stored, or are too short-lived to say who writes them. */
  unlisted?: boolean;
  /** The control plane's own controllers may ask for it, so a request alone shows nothing. */
  ownUse?: boolean;
  /** The new API server cannot read the objects that are stored in this version. */
  deleteFirst?: boolean;
}

export const REMOVALS_COVER = facts.newestCovered;

export const REMOVALS: Removal[] = facts.removals.flatMap(({ kinds, ...removal }) =>
  kinds.map((kind) => ({ ...removal, kind, resource: pluralOf(kind) })),
);
