/** Which releases Calico goes through, and when. */
import { atLeast, minorOf, newest } from '../../../src/cluster/versions.ts';
import type { CalicoMove } from '../../../src/model/calico.ts';
import { covers, reaches, type Row, rowsOf } from '../../addons/support-table.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import { releaseBetween, unmetRequirement } from './requirements.ts';
import facts from '../facts/tested-versions.json' with { type: 'json' };

const ROWS = rowsOf(facts.calico.releases);

/** The versions of Kubernetes at the two ends of a hop. */
export interface Ends {
  from: string;
  to: string;
}

export const testedWith = (release: string): Row | undefined => ROWS.find((row) => row.release === minorOf(release));

export function supports(release: string, ...versions: string[]): boolean {
  const row = testedWith(release);
  return row !== undefined && versions.every((version) => covers(row, minorOf(version)));
}

/** `3.31` is the newest of that minor that is on offer. */
export function namedRelease(wanted: string, offered: readonly string[]): string | undefined {
  return wanted === minorOf(wanted) ? newest(offered.filter((each) => minorOf(each) === wanted)) : wanted;
}

/** The last hop that a named release can go before. Failing that it goes first if it is too old, else last of all. */
function placeOf(release: string, hops: readonly Ends[]): number {
  const last = hops.findLastIndex(({ from, to }) => supports(release, from, to));
  if (last >= 0) return last;
  const row = testedWith(release);
  return row && !reaches(row, minorOf(hops.at(-1)?.to ?? '')) ? 0 : hops.length;
}

/**
 * Calico moves before a hop that would outrun it, and before the last, to the newest release that supports both ends.
 * The choice needs no memory, so the plan that is made afresh after each hop comes to the same.
 */
export function calicoRoute(
  running: string | undefined,
  hops: readonly Ends[],
  offered: readonly string[],
  named?: string,
  snapshot?: Snapshot,
): CalicoMove[] {
  const moves: CalicoMove[] = [];
  let current = running;
  const moveTo = (to: string | undefined, hop: string, after?: boolean): void => {
    if (!to || (current && atLeast(current, to))) return;
    const between = snapshot && current && releaseBetween(current, to, offered, snapshot);
    if (between) moves.push({ from: current, to: between.release, hop, after, why: between.why });
    moves.push({ from: between ? between.release : current, to, hop, after });
    current = to;
  };
  const place = named ? placeOf(named, hops) : undefined;
  const isUnmet = (release = ''): boolean => Boolean(snapshot && unmetRequirement(release, snapshot));
  // Only a release that the user names takes the nodes outside Calico's requirements.
  const allowed = offered.filter((release) =>
    named ? atLeast(named, release) : isUnmet(running) || !isUnmet(release),
  );
  for (const [index, { from, to }] of hops.entries()) {
    const row = current ? testedWith(current) : undefined;
    const isDue = !row || !reaches(row, minorOf(to)) || (!named && index === hops.length - 1);
    if (index === place) moveTo(named, to);
    else if (isDue) moveTo(newest(allowed.filter((release) => supports(release, from, to))), to);
  }
  if (place === hops.length) moveTo(named, hops.at(-1)?.to ?? '', true);
  return moves;
}
