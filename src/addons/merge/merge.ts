/** The comparison of two copies of an object, and the merge of three. */
import { isDeepStrictEqual as same } from 'node:util';
import { isRecord, unique } from '../../base/collections.ts';
import type { Conflict, Difference } from '../../model/addon.ts';
import type { Tree } from './objects.ts';

type Parts = Map<string, unknown>;
type Found<Kind> = Omit<Kind, 'object'>;

/** The fields that identify a list's items. Any other list is one value. */
const KEYS = new Map([
  ...['containers', 'initContainers', 'env', 'volumes', 'imagePullSecrets', 'webhooks'].map(
    (list): [string, string[]] => [list, ['name']],
  ),
  ['volumeMounts', ['mountPath']],
  ['ports', ['name']],
  ['plugins', ['type']],
  ['subjects', ['namespace', 'name']],
  ['tolerations', ['key', 'effect']],
]);

/** Half of one side and half of the other would not be valid. */
const isWhole = (path: readonly string[]): boolean =>
  ['strategy', 'updateStrategy', 'ipam', 'selector'].includes(path.at(-1) ?? '') ||
  ['env', 'volumes', 'tolerations'].includes(path.at(-2) ?? '');

const isContainer = (path: readonly string[]): boolean => /^(initC|c)ontainers$/.test(path.at(-2) ?? '');

/** The CNI's configuration is JSON, except for bare words such as __CNI_MTU__, which are filled in on each node. */
function parseJson(text: string): unknown {
  try {
    return JSON.parse(text.replace(/(?<=:\s*)__\w+__(?=\s*[,}])/g, '"<$&>"'));
  } catch {
    return undefined;
  }
}

const printJson = (value: unknown): string => JSON.stringify(value, undefined, 2).replace(/"<(__\w+__)>"/g, '$1');

/** A flag is known by its name, as long as no flag has its value in a word of its own. */
function nameIn(list: string, item: unknown): string | undefined {
  if (list === 'args') return /^--?\w[^=]*/.exec(String(item))?.[0];
  const keys = KEYS.get(list);
  return keys && isRecord(item) ? keys.flatMap((each) => item[each] ?? []).join('/') : undefined;
}

function partsOf(value: unknown, path: readonly string[]): Parts | undefined {
  const tree = typeof value === 'string' && path[0] === 'data' && path.length === 2 ? parseJson(value) : value;
  if (isRecord(tree)) return new Map(Object.entries(tree));
  if (!Array.isArray(tree)) return undefined;
  const parts: Parts = new Map();
  for (const item of tree) {
    const name = nameIn(path.at(-1) ?? '', item);
    if (name === undefined) return undefined;
    let key = `[${name}]`;
    // A variable or a flag can be given twice.
    while (parts.has(key)) key += '+';
    parts.set(key, item);
  }
  return parts;
}

/** The opposite of `partsOf`. Text that means the same as one of the `sides` keeps that side's layout. */
function joined(parts: Parts, sides: unknown[]): unknown {
  if (sides.some(Array.isArray)) return [...parts.values()];
  const tree: Tree = Object.fromEntries(parts);
  const texts = sides.filter((side) => typeof side === 'string');
  return texts.length === 0 ? tree : (texts.find((text) => same(parseJson(text), tree)) ?? printJson(tree));
}

/** The live order, with each new key after the one that it follows in the release. Init containers run in order. */
function keysInOrder(live: Parts, next: Parts): string[] {
  const keys = [...live.keys()];
  let place = 0;
  for (const key of next.keys()) {
    if (!live.has(key)) keys.splice(place, 0, key);
    place = keys.indexOf(key) + 1;
  }
  return keys;
}

/**
 * `live`, with what changed from `base` to `next`. Where both changed a field, the live value stays. So without a
 * `base`, it only adds.
 */
export function merge(
  [base, live, next]: readonly [unknown, unknown, unknown],
  conflicts: Found<Conflict>[] = [],
  path: string[] = [],
): unknown {
  if (same(live, next) || same(base, next)) return live;
  if (same(base, live)) return next;
  if (next === undefined && isContainer(path)) {
    conflicts.push({ path, from: live, dropped: true });
    return undefined;
  }
  const [ours, theirs] = [partsOf(live, path), partsOf(next, path)];
  if (!ours || !theirs || isWhole(path)) {
    conflicts.push({ path, from: live, to: next });
    return live;
  }
  const before = partsOf(base, path);
  const merged = keysInOrder(ours, theirs).map(
    (key) => [key, merge([before?.get(key), ours.get(key), theirs.get(key)], conflicts, [...path, key])] as const,
  );
  return joined(new Map(merged.filter(([, value]) => value !== undefined)), [next, live]);
}

export function differences(from: unknown, to: unknown, path: string[] = []): Found<Difference>[] {
  if (same(from, to)) return [];
  const [before, after] = [partsOf(from, path), partsOf(to, path)];
  // An item that comes or goes is one difference, whereas a map or a list is known by what it holds.
  const isOpen = (parts: Parts | undefined, value: unknown): boolean =>
    parts !== undefined || (value === undefined && path.length > 0 && !path.at(-1)?.startsWith('['));
  const keys = unique([...(before?.keys() ?? []), ...(after?.keys() ?? [])]);
  if (!isOpen(before, from) || !isOpen(after, to) || keys.length === 0) return [{ path, from, to }];
  return keys.flatMap((key) => differences(before?.get(key), after?.get(key), [...path, key]));
}
