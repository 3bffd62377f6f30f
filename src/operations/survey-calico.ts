/** Reads what a move of Calico needs: the releases on its route, and the whole of the objects that they name. */
import { calicoInstall } from '../../preflight/network/calico-move/install.ts';
import { isDefined, unique } from '../base/collections.ts';
import { messageOf, UpgradeError } from '../base/errors.ts';
import { isCrd, withoutSecrets } from '../cluster/calico/objects.ts';
import { isUrl } from '../cluster/calico/source.ts';
import { atLeast } from '../cluster/versions.ts';
import { hasStatus, type Kube } from '../kube/kube.ts';
import { type Kind, objectsOnce, customKind, readLiveCopies, unlessForbidden } from '../kube/objects.ts';
import type { CalicoInputs, CalicoInstall, CalicoMove } from '../model/calico.ts';
import type { Settings } from '../model/settings.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { routeFor } from '../plan/calico.ts';
import { withoutIdleHop } from '../plan/skip-minors.ts';
import type { PlanRequest } from '../plan/steps.ts';
import { findUpgradePath } from '../plan/target.ts';
import { openReleases, type ReleaseSource } from '../read/calico-releases.ts';
import { SAVED_MOVE } from '../state/calico.ts';

/** Older releases keep no manifests in their repository. */
const FIRST_WITH_MANIFESTS = '3.24';
const POLICIES = 'policy.networking.k8s.io/v1alpha1';

/** A run has one Settings, and plans afresh before each hop. */
const sources = new WeakMap<Settings, ReleaseSource>();

async function sourceFor(settings: Settings, install: CalicoInstall): Promise<ReleaseSource> {
  const source = sources.get(settings) ?? (await openReleases(settings.calicoManifests, install));
  sources.set(settings, source);
  return source;
}

async function readReleases(source: ReleaseSource, moves: readonly CalicoMove[]): Promise<CalicoInputs> {
  const inputs: Required<Pick<CalicoInputs, 'releases' | 'unread'>> = { releases: {}, unread: {} };
  const running = moves[0]?.from;
  const hasBase = running && atLeast(running, FIRST_WITH_MANIFESTS) && (source.offered?.includes(running) ?? true);
  for (const version of unique([hasBase ? running : undefined, ...moves.map(({ to }) => to)]).filter(isDefined)) {
    try {
      inputs.releases[version] = await source.read(version, { withCrds: version !== running });
    } catch (error) {
      if (!(error instanceof UpgradeError)) throw error;
      inputs.unread[version] = error.message;
    }
  }
  return inputs;
}

async function namesOf(kube: Kube, kind: Kind, prefix = ''): Promise<string[]> {
  return (await objectsOnce(kube).list(kind)).map(({ metadata }) => prefix + metadata.name);
}

async function readCluster(kube: Kube, { releases = {} }: CalicoInputs, { by }: CalicoInstall): Promise<CalicoInputs> {
  const named = Object.values(releases).flatMap((objects) => objects.filter((each) => !isCrd(each)));
  try {
    const [live, admin, baseline, imageSets] = await Promise.all([
      readLiveCopies(objectsOnce(kube), named),
      namesOf(kube, customKind(POLICIES, 'adminnetworkpolicies'), 'AdminNetworkPolicy/'),
      namesOf(kube, customKind(POLICIES, 'baselineadminnetworkpolicies'), 'BaselineAdminNetworkPolicy/'),
      by === 'operator' ? namesOf(kube, customKind('operator.tigera.io/v1', 'imagesets')) : [],
    ]);
    return { live: live.map(withoutSecrets), adminPolicies: [...admin, ...baseline], imageSets };
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return { refused: messageOf(error) };
  }
}

/** Offline there is no `kube`, and nothing is downloaded: a file or a folder only says which releases are on offer. */
export async function withCalico(snapshot: Snapshot, request: PlanRequest, kube?: Kube): Promise<Snapshot> {
  const { settings } = request;
  const install = calicoInstall(snapshot);
  const having = (calico?: CalicoInputs): Snapshot => ({ ...snapshot, calico });
  // A move that was cut short is finished with or without `--with calico`.
  const saved = install && kube && (await unlessForbidden(SAVED_MOVE.read(objectsOnce(kube))));
  const unfinished = saved ? { from: saved.from, to: saved.to, back: saved.back } : undefined;
  const isLocal = settings.calicoManifests !== undefined && !isUrl(settings.calicoManifests);
  if (!install || install.manager || !settings.with?.calico || !(kube || isLocal))
    return having(unfinished && { unfinished });

  const source = await sourceFor(settings, install);
  const known = { unfinished, offered: source.offered };
  if (!kube || unfinished) return having(known);
  const path = withoutIdleHop(findUpgradePath(snapshot, request), settings);
  const moves = routeFor(having(known), path, request, install);
  if (moves.length === 0) return having(known);
  const releases = await readReleases(source, moves);
  return having({ ...known, ...releases, ...(await readCluster(kube, releases, install)) });
}
