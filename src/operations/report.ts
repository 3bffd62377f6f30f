import { isDefined } from '../base/collections.ts';
import { messageOf, UpgradeError } from '../base/errors.ts';
import { nodeVersionsOf } from '../cluster/node-versions.ts';
import { readVersions } from '../collect/versions.ts';
import { objectsOnce } from '../kube/objects.ts';
import type { RunSummary, UpgradeHistory } from '../model/history.ts';
import { readHere, readOnHost } from '../state/history.ts';
import { fallbackAddresses, type Session } from './session.ts';

/** The runs towards one target, and the rollbacks that followed them. */
export function runsTowards(all: readonly RunSummary[], target?: string): Omit<UpgradeHistory, 'notes'> | undefined {
  // Of two copies of a run, the later knows more.
  const byId = new Map(all.toSorted((one, other) => one.ended.localeCompare(other.ended)).map((run) => [run.id, run]));
  const inOrder = [...byId.values()].toSorted((one, other) => one.began.localeCompare(other.began));
  const isWanted = ({ to, purpose }: RunSummary): boolean =>
    (purpose === 'upgrade' || purpose === 'stage') && (!target || to === target || to.startsWith(`${target}.`));
  const to = inOrder.findLast(isWanted)?.to;
  if (!to) return undefined;
  let last: string | undefined;
  const runs = inOrder.filter((run) => {
    if (run.purpose !== 'rollback' && run.purpose !== 'undo') last = run.to;
    // An offline or early fix may know only the minor.
    return last === to || to.startsWith(`${last}.`);
  });
  return { to, runs };
}

/** Work by hand has no summary, and shows only as versions that differ from one run to the next. */
function gapsBetween(runs: readonly RunSummary[]): string[] {
  return runs.flatMap(({ after }, index) => {
    const next = runs[index + 1]?.before;
    const differs = (part: string): boolean => after?.versions[part] !== next?.versions[part];
    if (!after || !next || !['kube-apiserver', 'kubelet'].some(differs)) return [];
    return `Versions changed between runs ${index + 1} and ${index + 2}, and this record has no summary of that work.`;
  });
}

/** Reads only. Without the API, --host or this machine's own summaries will do. */
export async function readHistory(session: Session, target?: string): Promise<UpgradeHistory> {
  const { kube, hosts } = session;
  const notes: string[] = [];
  const noting =
    (what: string) =>
    (error: unknown): undefined =>
      void notes.push(`${what} was not read: ${messageOf(error)}`);
  const live = await Promise.all([
    readVersions(kube),
    objectsOnce(kube).get({ resource: 'namespaces', name: 'kube-system' }),
  ]).catch(noting('The API'));
  const planes = live ? nodeVersionsOf(live[0]).filter(({ controlPlane }) => controlPlane) : fallbackAddresses(session);
  const stored = await Promise.all(
    hosts ? planes.map((plane) => readOnHost(hosts.get(plane)).catch(noting(plane.name))) : [],
  );
  if (!stored.some(isDefined)) notes.push('Runs from other machines are missing, since no control plane was read.');

  const here = await readHere(kube.server).catch(noting("This machine's folder of summaries"));
  const all = [here, ...stored].filter(isDefined).flat();
  for (const each of all) if (typeof each === 'string') notes.push(each);
  // A cluster that was built again may have the old one's address.
  const uid = live?.[1]?.metadata.uid;
  const found = runsTowards(
    all.filter((each) => typeof each !== 'string').filter(({ clusterId }) => !uid || !clusterId || clusterId === uid),
    target,
  );
  if (!found)
    throw new UpgradeError(
      [`No run${target ? ` towards ${target}` : ''} is on record for this cluster.`, ...notes].join('\n'),
    );
  return { ...found, notes: [...notes, ...gapsBetween(found.runs)] };
}
