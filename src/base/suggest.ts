import { distance } from 'fastest-levenshtein';

/** `max-parallel`, `max_parallel` and `maxParallel` are all one word. */
const plain = (word: string): string => word.toLowerCase().replace(/[-_.\s]/g, '');

/** ` Did you mean X?`, or nothing when no known word is close. */
export function didYouMean(word: string, known: readonly string[]): string {
  const typed = plain(word);
  const nearest = known.toSorted((left, right) => distance(typed, plain(left)) - distance(typed, plain(right)));
  // Two swapped letters count as two edits.
  const mostEdits = typed.length < 4 ? 1 : Math.max(2, Math.floor(typed.length / 3));
  const meant =
    nearest.find((candidate) => distance(typed, plain(candidate)) <= mostEdits) ??
    nearest.find((candidate) => typed.length >= 3 && plain(candidate).includes(typed));
  return meant === undefined ? '' : ` Did you mean ${meant}?`;
}
