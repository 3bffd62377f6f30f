import { UsageError } from '../base/errors.ts';
import type { Settings } from '../settings/index.ts';
import { SNAPSHOT_FORMAT, type Gap, type Snapshot } from '../model/snapshot.ts';
import { listOf } from '../base/words.ts';
import { displayName } from '../system/decode.ts';
import { dumpGaps, DumpReader, latestTime, undefinedKinds } from './dump.ts';
import { walkPath } from './folder.ts';
import { SavedReader, type SavedFacts } from './saved.ts';
import { Store } from './store.ts';
import { cniObjectsOf } from './trim/index.ts';
import type { Visitor } from './walk.ts';

const NO_METRICS: Gap = {
  input: 'apiUses',
  reason: "a dump shows only its own objects, and not the API server's record of what clients ask for",
};

/**
 * One Snapshot from any mix of a saved snapshot, kubectl's output, manifests, folders and tar archives. `-` is standard
 * input. `onSkipped` gets a line for each reason that files of a folder or an archive were left unread.
 */
export async function readSnapshot(
  paths: string[],
  settings: Pick<Settings, 'cniManifest'> = {},
  onSkipped?: (line: string) => void,
): Promise<Snapshot> {
  if (paths.filter((path) => path === '-').length > 1) throw new UsageError('Give `--from -` only once.');
  const store = new Store();
  const dump = new DumpReader(store, cniObjectsOf(settings));
  const saved = new SavedReader(store);
  const visitor: Visitor = {
    object: (object) => dump.object(object),
    typedList: (...list) => dump.typedList(...list),
    version: (version) => dump.version(version),
    gap: (gap) => dump.gaps.push(gap),
    snapshot: saved,
  };
  for (const path of paths) {
    for (const line of await walkPath(path, visitor)) onSkipped?.(line);
  }

  if (!saved.facts && dump.seen.size === 0) {
    throw new UsageError(
      `Nothing in ${listOf(paths.map(displayName))} describes a cluster. ` +
        'Start with the output of `kubectl get nodes,pods,pdb -A -o json`.',
    );
  }
  return assemble(store, dump, saved.facts);
}

function assemble(store: Store, dump: DumpReader, saved: SavedFacts | undefined): Snapshot {
  const resources = store.resources();
  if (dump.seen.has('crds')) for (const name of undefinedKinds(resources)) resources[name] ??= [];
  const snapshot: Snapshot = {
    kind: 'UpgradeSnapshot',
    formatVersion: SNAPSHOT_FORMAT,
    takenAt: saved?.takenAt ?? latestTime(resources) ?? new Date().toISOString(),
    ...saved,
    resources,
    gaps: [...(saved?.gaps ?? []), ...dump.gaps, ...dumpGaps(resources, dump.seen)],
  };
  if (dump.serverVersion) snapshot.serverVersion = dump.serverVersion;
  if (dump.sightings.hadEvidence) {
    const { apiUses, gaps } = dump.sightings.result();
    snapshot.gaps.push(...gaps, ...(saved?.apiUses ? [] : [NO_METRICS]));
    snapshot.apiUses = [...(saved?.apiUses ?? []), ...apiUses];
  }
  return snapshot;
}
