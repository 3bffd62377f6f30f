/** What the parsers share: their listener, their limits and their errors. */
import { UsageError } from '../../base/errors.ts';
import type { RawObject } from '../trim/raw.ts';

/** Receives a file's documents. The long lists of a document may come ahead of it, an item at a time. */
export interface Listener {
  /** `list` is the key of the item's list, and `head` what its document has said so far. */
  item(value: unknown, list: string, head: RawObject): void;
  /** A whole document, less the items that were given already. */
  document(value: unknown): void;
}

export const MIB = 2 ** 20;

/** A pretty-printed dump of 5,000 nodes and 150,000 pods is about 2 GiB, and etcd holds no object above 1.5 MiB. */
export const LIMITS = {
  fileBytes: 16 * 1024 * MIB,
  objectBytes: 32 * MIB,
  /** All of a snapshot but its objects: mostly the facts of every host. */
  snapshotFactsBytes: 480 * MIB,
  /** Warnings and blank lines before or between documents. */
  strayBytes: MIB,
  objects: 1_000_000,
  depth: 200,
  /** Of one folder or archive. A support bundle has some 25 files for each namespace, and its logs. */
  files: 200_000,
  folderDepth: 8,
};

/** What is wrong with a file, worded to follow "Cannot read FILE: ". */
export class BadInput extends UsageError {}

/** The file is something else altogether, rather than a damaged dump. */
export class ForeignInput extends BadInput {
  readonly what: string;

  constructor(
    what: string,
    advice = 'Give a snapshot, a manifest, or the output of `kubectl get -o json` or `-o yaml`',
  ) {
    super(`${what}. ${advice}.`);
    this.what = what;
  }
}

/** Valid JSON or YAML about something else. */
export class NoObjects extends ForeignInput {
  constructor() {
    super('it holds no Kubernetes objects');
  }
}

export class KindMissing extends BadInput {
  constructor() {
    super('neither its objects nor their list say what kind they are. Save the whole output of `kubectl get`.');
  }
}

export const truncated = (where: string): BadInput => new BadInput(`it is truncated ${where}. Save or copy it again.`);

export const beyondLimit = (what: string): BadInput =>
  new BadInput(`${what}, more than any cluster's dump. Check that it is the right file.`);

export const tooDeep = (): BadInput => beyondLimit(`it nests more than ${LIMITS.depth} levels deep`);

export const objectTooLarge = (limit: number): BadInput => beyondLimit(`one object in it is over ${limit / MIB} MiB`);
