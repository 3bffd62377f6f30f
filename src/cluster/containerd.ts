import type { ContainerdFacts } from '../model/maintenance.ts';
import type { Node } from '../model/objects/node.ts';
import { atLeast, compareVersions, minorOf, parseVersion } from './versions.ts';

/** The least containerd, in each of its lines, that its project recommends. Source: its RELEASES.md, up to 1.36. */
const FLOORS: Record<string, string[]> = {
  '1.24': ['1.6.4', '1.7.0'],
  '1.25': ['1.6.4', '1.7.0'],
  '1.26': ['1.6.15', '1.7.0'],
  '1.27': ['1.6.15', '1.7.0'],
  '1.28': ['1.6.15', '1.7.0'],
  '1.29': ['1.6.27', '1.7.11'],
  '1.30': ['1.6.28', '1.7.13', '2.0.0'],
  '1.31': ['1.6.34', '1.7.20', '2.0.0'],
  '1.32': ['1.6.36', '1.7.24', '2.0.1', '2.1.0'],
  '1.33': ['1.6.36', '1.7.24', '2.0.4', '2.1.0'],
  '1.34': ['1.6.39', '1.7.28', '2.0.6', '2.1.3'],
  '1.35': ['1.7.28', '2.1.5', '2.2.0'],
  '1.36': ['2.2.0', '2.3.0'],
};
export const NEWEST_FOR_CONTAINERD = '1.36';

/** Empty for a Kubernetes that is older than the table. */
export const containerdFloors = (kubernetes: string): string[] =>
  FLOORS[atLeast(kubernetes, NEWEST_FOR_CONTAINERD) ? NEWEST_FOR_CONTAINERD : minorOf(kubernetes)] ?? [];

/** A line that is newer than the table's counts as recommended. */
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

/** `wanted` is a line, such as 2.1, or one version. */
export const isWanted = (version: string, wanted: string): boolean => `${version}.`.startsWith(`${wanted}.`);

const natural = new Intl.Collator('en', { numeric: true }).compare;
const compareReleases = (one: string, other: string): number =>
  compareVersions(versionOfRelease(one), versionOfRelease(other)) || natural(one, other);

/**
 * The release to move to, if one is newer than the installed one. Left to choose, it keeps to the lines that go with
 * this Kubernetes and to the node's own, unless none of those is good enough.
 */
export function chooseRelease(facts: ContainerdFacts, wanted: true | string, kubernetes: string): string | undefined {
  const { installed = '', offers } = facts;
  const newer = offers
    .filter((release) => compareReleases(release, installed) > 0 && !/alpha|beta|(?<![a-z])rc/.test(release))
    .toSorted(compareReleases);
  if (wanted !== true) return newer.findLast((release) => isWanted(versionOfRelease(release), wanted));
  const lines = [...containerdFloors(kubernetes), versionOfRelease(installed)].map(minorOf);
  const inLine = newer.filter((release) => lines.includes(minorOf(versionOfRelease(release))));
  const isGood = (release: string): boolean => isRecommended(versionOfRelease(release), kubernetes);
  return inLine.findLast(isGood) ?? (isGood(installed) ? undefined : newer.at(-1));
}
