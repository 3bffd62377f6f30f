import type { ContainerdFacts } from '../model/maintenance.ts';
import type { Node } from '../model/objects/node.ts';
import table from './containerd.json' with { type: 'json' };
import { atLeast, compareVersions, minorOf, nextMinor, parseVersion } from './versions.ts';

/** For each Kubernetes minor, the oldest recommended version in each minor of containerd. */
const FLOORS: Record<string, string[]> = table.recommended;
const END_OF_LIFE: Record<string, string> = table.endOfLife;
export const NEWEST_FOR_CONTAINERD = '1.36';

/** Empty for a Kubernetes that is older than the table. */
export const containerdFloors = (kubernetes: string): string[] =>
  FLOORS[atLeast(kubernetes, NEWEST_FOR_CONTAINERD) ? NEWEST_FOR_CONTAINERD : minorOf(kubernetes)] ?? [];

/** A minor that is newer than the table's counts as recommended. */
export function isRecommended(version: string, kubernetes: string): boolean {
  const floors = containerdFloors(kubernetes);
  return atLeast(version, floors.find((floor) => minorOf(floor) === minorOf(version)) ?? floors.at(-1) ?? '0.0');
}

export const runtimeOf = (node: Node): string => node.status?.nodeInfo?.containerRuntimeVersion ?? '';

/** Undefined on a node with another runtime. */
export const runningContainerd = (node: Node): string | undefined =>
  runtimeOf(node).startsWith('containerd:') ? parseVersion(runtimeOf(node)) : undefined;

/** `1.6.20` from `1:1.6.20~ds1-1+b1`. */
export const versionOfRelease = (release: string): string => parseVersion(release.replace(/^\d+:/, '')) ?? '0.0.0';

/** `wanted` is a minor, such as 2.1, or one version. */
export const isWanted = (version: string, wanted: string): boolean => `${version}.`.startsWith(`${wanted}.`);

const natural = new Intl.Collator('en', { numeric: true }).compare;
const compareReleases = (one: string, other: string): number =>
  compareVersions(versionOfRelease(one), versionOfRelease(other)) || natural(one, other);

/** The day on which this version's minor stopped getting fixes, if that is before `now`. */
export function endedOn(version: string, now: string): string | undefined {
  const day = END_OF_LIFE[minorOf(version)];
  return day && day < now ? day : undefined;
}

export function isSupportedMove(from: string, to: string): boolean {
  const [old, next] = [minorOf(from), minorOf(to)];
  return [old, nextMinor(old)].includes(next) || table.supportedSkips.includes(`${old} to ${next}`);
}

/** The known faults that `to` has and `from` does not. */
export function newFaults(from: string, to: string): typeof table.faults {
  return table.faults.filter((fault) => {
    const affects = (version: string): boolean => atLeast(version, fault.from) && !atLeast(version, fault.fixedIn);
    return affects(to) && !affects(from);
  });
}

/** The release to move to, if one is newer and better than the installed one. */
export function chooseRelease(
  { installed = '', offers }: ContainerdFacts,
  wanted: true | string,
  kubernetes: string,
  now: string,
): string | undefined {
  type Rule = (version: string) => boolean;
  const current = versionOfRelease(installed);
  const newer = offers
    .filter((release) => compareReleases(release, installed) > 0 && !/alpha|beta|(?<![a-z])rc/.test(release))
    .toSorted(compareReleases);
  const newest = (...rules: Rule[]): string | undefined =>
    newer.findLast((release) => rules.every((rule) => rule(versionOfRelease(release))));
  const faultless: Rule = (version) => newFaults(current, version).length === 0;
  if (wanted !== true) {
    const asked: Rule = (version) => isWanted(version, wanted);
    return newest(asked, faultless) ?? newest(asked);
  }

  const floors = containerdFloors(kubernetes);
  const ownMinor: Rule = (version) => minorOf(version) === minorOf(current);
  const listed: Rule = (version) => ownMinor(version) || floors.map(minorOf).includes(minorOf(version));
  const maintained: Rule = (version) => !endedOn(version, now);
  const supported: Rule = (version) => isSupportedMove(current, version);
  const recommended: Rule = (version) => isRecommended(version, kubernetes);
  // containerd 2 is not tested with a Kubernetes that lists only 1.x.
  const suits: Rule = (version) => recommended(version) && (listed(version) || atLeast(floors.at(-1) ?? '0', '2.0'));
  const best = newest(suits, faultless, supported, maintained, listed);
  if (best || (recommended(current) && maintained(current))) return best;
  const good = newest(suits, faultless, supported, maintained) ?? newest(suits, faultless, ownMinor);
  if (good || recommended(current)) return good;
  // The target needs a newer one, so take the best of the rest. The plan warns about it.
  return (
    newest(suits, faultless, supported) ??
    newest(suits, faultless, maintained) ??
    newest(suits, faultless) ??
    newest(faultless, supported) ??
    newest(recommended)
  );
}
