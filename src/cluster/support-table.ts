import { atLeast, compareVersions, minorOf, nextMinor } from './versions.ts';

/** The newest Kubernetes minor that any of the tables names. */
export const NEWEST_KUBERNETES = '1.36';

/** From one release up to the next row, the Kubernetes minors that a program's project lists. */
export interface Row {
  release: string;
  first: string;
  /** Absent where they set no upper limit. */
  last?: string;
}

/** Oldest first, from `{ '1.9': '1.25 to 1.28', '2.0': '1.27' }`. */
export function rowsOf(releases: Partial<Record<string, string>>): Row[] {
  const rows = Object.entries(releases).map(([release, range = '']) => {
    const [first = '', last] = range.split(' to ');
    return { release, first, last };
  });
  return rows.sort((left, right) => compareVersions(left.release, right.release));
}

export const newestOf = (rows: Row[]): string => minorOf(rows.at(-1)?.release ?? '');

export const rowFor = (rows: Row[], version: string): Row | undefined =>
  rows.findLast(({ release }) => atLeast(version, release));

export const reaches = ({ last }: Row, minor: string): boolean => last === undefined || atLeast(last, minor);

export const covers = (row: Row, minor: string): boolean => atLeast(minor, row.first) && reaches(row, minor);

export const rangeOf = ({ first, last }: Row): string =>
  first === last ? first : `${first} ${last ? `to ${last}` : 'and later'}`;

/** The release to move to: one that covers both sides of the hop if there is one, so that it can be installed first. */
export function bestFor(rows: Row[], from: string, to: string): Row | undefined {
  const fitting = rows.filter((row) => covers(row, to));
  return fitting.findLast((row) => covers(row, from)) ?? fitting[0];
}

/** `1.12, 1.15 to 1.17`: each run of neighbouring rows that cover the minor. */
function releasesFor(rows: Row[], minor: string): string {
  const runs: Row[][] = [[]];
  for (const row of rows) {
    if (covers(row, minor)) runs.at(-1)?.push(row);
    else runs.push([]);
  }
  const ends = runs.filter((run) => run.length > 0).map((run) => new Set([run[0]?.release, run.at(-1)?.release]));
  return ends.map((each) => [...each].join(' to ')).join(', ');
}

/** A line of evidence for this hop and for each that follows it, with the releases that support it. */
export function releasesByHop(
  title: string,
  rows: Row[],
  { to, path }: { to: string; path?: { to: string } },
): string[] {
  const evidence = [];
  for (let minor = minorOf(to); atLeast(path?.to ?? to, minor); minor = nextMinor(minor)) {
    const releases = releasesFor(rows, minor);
    evidence.push(`for Kubernetes ${minor}\t${releases ? `${title} ${releases}` : 'no release in our tables'}`);
  }
  return evidence;
}
