import type { RawObject } from '../trim/raw.ts';

/** Hears a file's documents. The long lists of a document may come ahead of it, an item at a time. */
export interface Listener {
  /** `list` is the key of the item's list, and `head` what its document has said so far. */
  item(value: unknown, list: string, head: RawObject): void;
  /** A whole document, less the items that were given already. */
  document(value: unknown): void;
}
