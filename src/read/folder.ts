import { stat } from 'node:fs/promises';
import { basename, join, resolve, sep } from 'node:path';
import { groupBy } from '../base/collections.ts';
import { UsageError } from '../base/errors.ts';
import { listOf } from '../base/words.ts';
import type { ResourceName } from '../model/objects/catalog.ts';
import { KINDS, RESOURCE_NAMES } from '../model/objects/kinds.ts';
import { type Bytes, displayName, peek } from '../system/decode.ts';
import { folderMembers, isTar, type Member, TAR_HEAD_BYTES, tarMembers } from './members.ts';
import { naming, openText, parseFile } from './parse/file.ts';
import { BadInput, beyondLimit, ForeignInput, KindMissing, LIMITS, NoObjects } from './parse/limits.ts';
import { type Visitor, walkFile } from './walk.ts';

/** What a file's place in a support bundle or in sonobuoy's results says of it. */
interface BundleFile {
  /** Undefined for a list that no check reads. */
  list?: ResourceName;
  /** It holds the collector's errors for that list, and no objects. */
  isErrors: boolean;
}

/** Where collectors keep each list. Older releases of both, and troubleshoot's CRDs still, leave out the kind. */
const LAYOUTS = [
  // replicatedhq/troubleshoot, pkg/collect/cluster_resources.go
  /(?:^|\/)cluster-resources\/(?<name>[a-z-]+?)(?:(?<errors>-errors)|\/[^/]+)?\.json$/,
  // vmware-tanzu/sonobuoy, as in pkg/client/results/testdata. Later releases write GROUP_VERSION_NAME.json, with kinds.
  /(?:^|\/)resources\/(?:cluster|non-ns|ns\/[^/]+)\/(?<name>[A-Za-z]+)\.json$/,
];

const LIST_BY_NAME = new Map<string, ResourceName>([
  ...RESOURCE_NAMES.filter((name) => !KINDS[name].custom).map((name) => [KINDS[name].plural, name] as const),
  ['pvs', 'persistentVolumes'],
]);

/** The list that a word such as `pods` or `pod-disruption-budgets` names. */
const listNamed = (word: string): ResourceName | undefined => LIST_BY_NAME.get(word.toLowerCase().replaceAll('-', ''));

function bundleFile(path: string): BundleFile | undefined {
  const found = LAYOUTS.map((layout) => layout.exec(path)?.groups).find(Boolean);
  return found && { list: listNamed(found.name ?? ''), isErrors: found.errors !== undefined };
}

const DATA_FILE = /\.(json|ya?ml)(\.gz)?$/i;
/** What shows, in a file that cannot be parsed, that it was meant to hold Kubernetes objects. */
const SIGN_OF_OBJECTS =
  /\bapiVersion["']?\s*:\s*["']?([\w.-]+\/)?v\d|\bkind["']?\s*:\s*["']?(\w*List|UpgradeSnapshot)\b|\bresourceVersion["']?\s*:/;
/** All but a path's last folder. */
const LEADING_FOLDERS = /^.*\/(?=[^/]+\/[^/]+$)/;

const inBundle = (path: string): BundleFile | undefined => bundleFile(resolve(path).replaceAll(sep, '/'));

/** Walks a file, or every file in a folder or a tar archive. Returns a line for each reason to skip files. */
export async function walkPath(path: string, visitor: Visitor): Promise<string[]> {
  const stats = path === '-' ? undefined : await stat(path).catch(() => undefined);
  if (stats?.isDirectory()) return walkMembers(path, folderMembers(path), visitor);
  const { head, whole } = await peek(openText(path), TAR_HEAD_BYTES);
  if (isTar(head)) return walkMembers(displayName(path), tarMembers(path, whole), visitor);
  await walkFile(path, visitor, { text: whole, list: inBundle(path)?.list });
  return [];
}

async function walkMembers(root: string, members: AsyncIterable<Member>, visitor: Visitor): Promise<string[]> {
  const passed: { name: string; why: string }[] = [];
  let files = 0;
  for await (const { name, content, skipped } of members) {
    if (++files > LIMITS.files)
      throw naming(root, beyondLimit(`it has over ${LIMITS.files.toLocaleString('en')} files`));
    const why = skipped ?? (await walkMember(join(root, name), content, visitor));
    if (why) passed.push({ name: name.replace(LEADING_FOLDERS, '…/'), why });
  }
  const notes = [...groupBy(passed, ({ why }) => why)].map(([why, group]) => {
    const names = group.map(({ name }) => name);
    return `Skipped in ${root} (${why}): ${listOf(names, 3)}`;
  });
  if (passed.length < files) return notes;
  const refusal = `Cannot read ${root}: no file in it holds Kubernetes objects. Check the path.`;
  throw new UsageError([refusal, ...notes].join('\n'));
}

/** Returns why the file was skipped, if it was. One that holds objects, or should, is read whole or refused. */
async function walkMember(path: string, content: Bytes | undefined, visitor: Visitor): Promise<string | undefined> {
  const place = inBundle(path);
  const text = openText(path, content);
  let start: Buffer | undefined;
  let hasObjects = false;
  const object: Visitor['object'] = (each) => {
    hasObjects = true;
    visitor.object(each);
  };
  try {
    const { head, whole } = await peek(text, LIMITS.strayBytes);
    start = head;
    if (isTar(head)) return 'an archive, which needs a --from of its own';
    if (place?.isErrors) return await walkErrors(path, whole, place, visitor);
    await walkFile(path, { ...visitor, object }, { text: whole, list: place?.list });
    return undefined;
  } catch (error) {
    const why =
      hasObjects || !(error instanceof UsageError) ? undefined : whyUnrelated(path, start, error.cause, place);
    if (!why) throw error;
    return why;
  } finally {
    await text.return(undefined);
  }
}

/** Undefined if the file that failed may be a part of the dump. `start` is absent if it could not even be opened. */
function whyUnrelated(path: string, start: Buffer | undefined, cause: unknown, place?: BundleFile): string | undefined {
  const isData = DATA_FILE.test(path);
  if (!start) return isData || path.endsWith('.gz') ? undefined : 'cannot be opened, or is too large';
  if (!(cause instanceof BadInput)) return undefined;
  if (cause instanceof NoObjects) return 'no Kubernetes objects';
  if (place && !place.list && (place.isErrors || cause instanceof KindMissing)) return 'no check reads it';
  // An empty pods.json is a command that failed.
  if (place?.list || (isData && listNamed(basename(path).replace(DATA_FILE, '').replace(/^.*_/, '')))) return undefined;
  const holdsObjects = SIGN_OF_OBJECTS.test(start.toString());
  if (cause instanceof ForeignInput) return isData && holdsObjects ? undefined : cause.what.replace(/^it (is )?/, '');
  return holdsObjects ? undefined : 'malformed, with no sign of Kubernetes objects';
}

/** A list that the collector could not read whole is a gap. The errors themselves may quote anything, so they are not read. */
async function walkErrors(
  path: string,
  text: Bytes,
  { list }: BundleFile,
  visitor: Visitor,
): Promise<string | undefined> {
  if (!list) return 'no check reads it';
  let errors = 0;
  const item = (): number => errors++;
  const document = (value: unknown): number => (errors += Object.keys(value ?? {}).length);
  await parseFile(path, { item, document }, text).catch((error: Error) => {
    // Where there was no error, the file is empty or says `null`.
    if (!(error.cause instanceof ForeignInput)) throw error;
  });
  if (errors > 0)
    visitor.gap?.({ input: list, reason: `the bundle's collector reported errors; see ${basename(path)}` });
  return errors > 0 ? undefined : 'no Kubernetes objects';
}
