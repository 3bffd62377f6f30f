/** Which image each container gets in a new release. */
import type { NewObject } from '../../model/remedy.ts';
import { compareVersions, imageVersion } from '../versions.ts';
import { containersOf, counterpart, type WholeContainer } from './objects.ts';

const STOCK = /^((docker|quay)\.io\/)?(calico|tigera|coreos|flannel)\/[\w-]+$/;
const VERSION = /\d+\.\d+\.\d+/;

function parse(image: string): { repository: string; tag?: string; digest?: string } {
  const [, repository = image, tag, digest] = /^([^@]+?)(?::([\w.-]+))?(?:@(.+))?$/.exec(image) ?? [];
  return { repository, tag, digest };
}

const shortened = (repository: string): string => repository.replace(/^docker\.io\//, '');
const lastName = (image: string): string => parse(image).repository.split('/').at(-1) ?? '';

export const isPinned = (image: string): boolean => parse(image).digest !== undefined;

/** The release's version, from the user's registry and with the user's way of writing a tag. A digest cannot follow. */
export function imageAfter(base: string | undefined, live: string, next: string): string {
  if (base === next) return live;
  if (isPinned(next)) return next;
  const [ours, theirs] = [parse(live), parse(next)];
  const [now, wanted] = [imageVersion(live), imageVersion(next)];
  if (now && wanted && compareVersions(now, wanted) >= 0) return live;
  // Whoever chose quay.io when the release named docker.io has made an edit like any other.
  const isUnedited = shortened(parse(base ?? live).repository) === shortened(ours.repository);
  const follows = isUnedited && (STOCK.test(ours.repository) || (base !== undefined && !STOCK.test(theirs.repository)));
  const tag = wanted && VERSION.test(ours.tag ?? '') ? ours.tag?.replace(VERSION, wanted) : theirs.tag;
  return `${follows ? theirs.repository : ours.repository}${tag ? `:${tag}` : ''}`;
}

interface Known {
  base?: string;
  live: string;
  next: string;
}

/** For a container that is new: the image of its like, or else its own name in the registry that the others use. */
function imageOfNew(next: string, known: readonly Known[]): string {
  const like = known.find((each) => each.next === next);
  if (like) return imageAfter(like.base, like.live, next);
  const folderOf = (image: string): string => parse(image).repository.slice(0, -lastName(image).length);
  const neighbour = known.find((each) => folderOf(each.next) === folderOf(next));
  if (!neighbour) return next;
  return folderOf(imageAfter(neighbour.base, neighbour.live, neighbour.next)) + next.slice(folderOf(next).length);
}

/**
 * Writes the coming image into every container of all three copies, which leaves the merge nothing to decide. A
 * container of the user's that runs one of Calico's images moves with it.
 */
export function settleImages(
  base: readonly NewObject[] | undefined,
  live: readonly NewObject[],
  next: readonly NewObject[],
): void {
  const named = (object: NewObject | undefined, { name }: WholeContainer): WholeContainer | undefined =>
    containersOf(object).find((each) => each.name === name);
  const places = next.flatMap((object) =>
    containersOf(object).map((theirs) => ({
      theirs,
      ours: named(counterpart(object, live), theirs),
      old: named(counterpart(object, base), theirs),
    })),
  );
  const known = places.flatMap(({ theirs, ours, old }) =>
    ours ? { base: old?.image, live: ours.image, next: theirs.image } : [],
  );
  const stock = new Set(places.map(({ ours }) => ours));
  for (const object of live) {
    for (const extra of containersOf(object).filter((each) => !stock.has(each))) {
      // One that the release drops must stay as it is in `base`, or it would pass for edited.
      const old = named(counterpart(object, base), extra);
      const like = known.find((each) => parse(each.live).repository === parse(extra.image).repository);
      if (old) old.image = extra.image;
      else if (like) extra.image = imageAfter(like.base, like.live, like.next);
    }
  }
  for (const { theirs, ours, old } of places) {
    const image = ours ? imageAfter(old?.image, ours.image, theirs.image) : imageOfNew(theirs.image, known);
    for (const each of [theirs, ours, old]) if (each) each.image = image;
  }
}
