import type { PackageFacts, Repository } from '../../model/package-facts.ts';
import { compareVersions, minorOf } from '../versions.ts';

const OFFICIAL_STEM = 'core:/stable:/v';
export const APT_KEYRING = '/etc/apt/keyrings/kubernetes-apt-keyring.gpg';

export const officialUrl = (minor: string, format: 'deb' | 'rpm'): string =>
  `https://pkgs.k8s.io/${OFFICIAL_STEM}${minor}/${format}/`;

export const isOfficial = (repository: Repository): boolean =>
  /^https?:\/\/(pkgs\.k8s\.io|(pkgs|packages)\.kubernetes\.io)\//.test(repository.url);

/** The repository as kubernetes.io sets it up. */
export function stockRepository(manager: PackageFacts['manager'], minor: string): Repository {
  const perMinor = { stem: OFFICIAL_STEM, minor };
  return manager === 'apt'
    ? {
        file: '/etc/apt/sources.list.d/kubernetes.list',
        url: officialUrl(minor, 'deb'),
        perMinor,
        keyring: APT_KEYRING,
      }
    : { file: '/etc/yum.repos.d/kubernetes.repo', url: officialUrl(minor, 'rpm'), perMinor, id: 'kubernetes' };
}

const minorServed = (repository: Repository): string => repository.perMinor?.minor ?? '0.0';

/** The entry that will serve a version: one that already does, else the one with the newest minor. */
export function repositoryFor<Entry extends Repository>(entries: readonly Entry[], version: string): Entry | undefined {
  const live = entries.filter((entry) => !entry.retired);
  const newestFirst = live.toSorted((left, right) => compareVersions(minorServed(right), minorServed(left)));
  return live.find((entry) => minorServed(entry) === minorOf(version)) ?? newestFirst[0];
}

/** Hosts, stems and minors hold no other character that is special in a pattern. */
const literal = (text: string): string => text.replaceAll('.', '\\.');

function substitution(url: string, stem: string, minor: string): string {
  if (/^(core| )/i.test(stem)) return `s#${literal(stem)}1\\.[0-9]+#${stem}${minor}#g`;
  // A stem as short as `/v` also fits a keyring's name, or another product's address in the same file.
  const site = /\/\/([\w.-]+)/.exec(url)?.[1] ?? '';
  return `/cri-?o/b; s#(${site ? literal(site) : 'file:'}[^ ]*${literal(stem)})1\\.[0-9]+#\\1${minor}#g`;
}

/**
 * The `sed -E` program that points an entry at a version's minor, from whichever it has by then. The file's
 * entries for other minors stay, since apt refuses one address with two keyrings.
 */
export function switchExpression(
  entry: Repository,
  entries: readonly Repository[],
  version: string,
): string | undefined {
  if (!entry.perMinor) return undefined;
  const { stem } = entry.perMinor;
  const others = entries.filter((other) => other.file === entry.file && minorServed(other) !== minorServed(entry));
  const kept = others.flatMap(({ perMinor }) =>
    perMinor ? [`\\#${literal(perMinor.stem + perMinor.minor)}#b; `] : [],
  );
  return kept.join('') + substitution(entry.url, stem, minorOf(version));
}
