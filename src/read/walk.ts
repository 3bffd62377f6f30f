import { isRecord } from '../base/collections.ts';
import type { ResourceName } from '../model/objects/catalog.ts';
import { KINDS } from '../model/objects/kinds.ts';
import type { Gap } from '../model/snapshot.ts';
import type { Bytes } from '../system/decode.ts';
import { naming, parseFile } from './parse/file.ts';
import { BadInput, KindMissing, NoObjects, truncated } from './parse/limits.ts';
import { fieldOf, type RawObject, textAt } from './trim/raw.ts';

export interface KubeObject extends RawObject {
  kind: string;
  apiVersion?: string;
}

/** Receives what a file holds, with lists taken apart. */
export interface Visitor {
  object(object: KubeObject): void;
  /** A list of one kind, such as a PodList, was there, if perhaps empty. `whole` is false for one page of several. */
  typedList?(kind: string, apiVersion: string | undefined, whole: boolean): void;
  /** The output of `kubectl version`. */
  version?(serverVersion: string | undefined): void;
  gap?(gap: Gap): void;
  snapshot?: { item(value: unknown, list: string, head: RawObject): void; end(document: RawObject): void };
}

const SNAPSHOT_KIND = 'UpgradeSnapshot';

const KNOWN_KINDS = new Set<unknown>(Object.values(KINDS).map(({ kind }) => kind));

interface WalkOptions {
  /** The file's text, if it is open already. */
  text?: Bytes;
  /** What a list holds that does not say so itself. */
  list?: ResourceName;
}

export async function walkFile(path: string, visitor: Visitor, options: WalkOptions = {}): Promise<void> {
  const known = options.list && KINDS[options.list];
  const implied = known && { kind: `${known.kind}List`, apiVersion: known.apiVersions[0] };
  let recognised = false;
  /** Items without a kind, whose list names its own only after them. Kept as text, which is far smaller. */
  let waiting: string[] = [];

  function item(value: unknown, list: string, head: RawObject): void {
    if (head.kind === SNAPSHOT_KIND) return visitor.snapshot?.item(value, list, head);
    if (!isRecord(value)) return;
    const kind = textAt(value, 'kind') || itemKindOf(head);
    const isKnown = kind && (value.apiVersion || head.apiVersion);
    if (!isKnown || waiting.length > 0) waiting.push(JSON.stringify(value));
    else whole(Object.assign(value, { kind, apiVersion: value.apiVersion || head.apiVersion }));
  }

  function list(stated: RawObject, items: unknown[]): void {
    const document: RawObject = stated.kind ? stated : { ...stated, ...implied };
    for (const each of items) item(each, 'items', document);
    const kind = itemKindOf(document);
    const late = waiting;
    waiting = [];
    for (const text of late) {
      const value = JSON.parse(text) as RawObject;
      if (!value.kind && !kind && value.metadata) throw new KindMissing();
      whole({ ...value, kind: value.kind || kind, apiVersion: value.apiVersion || document.apiVersion });
    }
    if (kind) visitor.typedList?.(kind, textAt(document, 'apiVersion'), !fieldOf(document, 'metadata', 'continue'));
    recognised ||= document.kind === 'List' || kind !== undefined;
  }

  function whole(document: unknown): void {
    if (Array.isArray(document)) return list({}, document);
    if (!isRecord(document)) return;
    const { kind, items } = document;
    if (Array.isArray(items) || items === null) return list(document, items ?? []);

    if (kind === SNAPSHOT_KIND && visitor.snapshot) visitor.snapshot.end(document);
    else if (kind === 'Status') throw new BadInput(failedRequest(document));
    else if (isKubeObject(document)) visitor.object(document);
    else if (endsAtKind(document)) throw truncated(`before the metadata of a ${String(kind)}`);
    else if (visitor.version && (document.clientVersion || serverVersionIn(document)))
      visitor.version(serverVersionIn(document));
    else return;
    recognised = true;
  }

  await parseFile(path, { item, document: whole }, options.text);
  if (!recognised) throw naming(path, new NoObjects());
}

/** The output of `kubectl version`, of /version, and a support bundle's cluster_version.json. */
const VERSION_PATHS = [['serverVersion', 'gitVersion'], ['gitVersion'], ['info', 'gitVersion']];

const serverVersionIn = (document: RawObject): string | undefined =>
  VERSION_PATHS.map((path) => textAt(document, ...path)).find((version) => /^v?1\.\d+\.\d/.test(version ?? ''));

/** kubectl writes keys in alphabetical order, so YAML that ends at an object's kind has lost its metadata. */
const endsAtKind = (document: RawObject): boolean =>
  KNOWN_KINDS.has(document.kind) &&
  'apiVersion' in document &&
  Object.keys(document)
    .filter((key) => document[key] !== null)
    .at(-1) === 'kind' &&
  !document.name;

function failedRequest(status: RawObject): string {
  const message = JSON.stringify(textAt(status, 'message') ?? '');
  return `it holds the API server's refusal (${message}) in place of objects. Fix that, and save it again.`;
}

/** `Pod` for a PodList; undefined for kubectl's mixed `List`. */
function itemKindOf(list: RawObject): string | undefined {
  return /^(.+)List$/.exec(textAt(list, 'kind') ?? '')?.[1];
}

function isKubeObject(value: RawObject): value is KubeObject {
  return typeof value.kind === 'string' && isRecord(value.metadata) && typeof (value.apiVersion ?? '') === 'string';
}

/** Every Kubernetes object in a manifest or a dump, as written, with lists taken apart. */
export async function readObjects(path: string): Promise<Record<string, unknown>[]> {
  const objects: Record<string, unknown>[] = [];
  await walkFile(path, { object: (object) => void objects.push(object) });
  return objects;
}
