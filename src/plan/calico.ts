/** Calico's moves: their place among the hops, and what each would change. */
import { approvedReleases, moveCalico } from '../../playbooks/calico.ts';
import { firstGates } from '../../playbooks/gates.ts';
import { stage } from '../../playbooks/step.ts';
import { lastGatesStage } from '../../playbooks/upgrade.ts';
import { calicoInstall } from '../../preflight/network/calico-move/install.ts';
import { calicoRoute, type Ends, namedRelease } from '../../preflight/network/calico-move/route.ts';
import { CALICO_RELEASES, operatorCrdFile } from '../../preflight/network/facts/calico.ts';
import { isDefined } from '../base/collections.ts';
import { listOf } from '../base/words.ts';
import { compare } from '../cluster/calico/carry.ts';
import { isCrd, withoutSecrets } from '../cluster/calico/objects.ts';
import { isBehind } from '../cluster/node-versions.ts';
import { minorNumber, minorOf } from '../cluster/versions.ts';
import type { CalicoInstall, CalicoMove, CalicoPlan } from '../model/calico.ts';
import type { NewObject } from '../model/remedy.ts';
import type { Settings } from '../model/settings.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { Stage, StageKind } from '../model/stage.ts';
import type { PlannedHop } from './hops.ts';
import type { Request, UpgradePath } from './target.ts';

type CalicoRequest = Request & { settings: Settings };

/** These change nothing, so one that fails leaves Calico as it was. The backup follows, and holds the new Calico. */
const BEFORE_CALICO: readonly StageKind[] = ['first-gates', 'download', 'rehearsal'];

function endsOf({ hops, api, nodeVersions }: UpgradePath, { record }: Request): Ends[] {
  // A hop that is under way still has its lower end, although the API server has left it.
  const behind = [
    record?.state === 'partial' ? undefined : record?.from,
    ...nodeVersions.map(({ kubelet }) => kubelet),
  ];
  const isUnderWay = (to: string): boolean =>
    minorOf(to) === minorOf(api.oldest) && behind.filter(isDefined).some((each) => isBehind(each, minorOf(to)));
  return hops.map((to, index) => ({
    from: hops[index - 1] ?? (isUnderWay(to) ? `1.${minorNumber(to) - 1}` : api.oldest),
    to,
  }));
}

/** The moves that are still to begin. An approved plan holds them to its own releases. */
export function routeFor(
  snapshot: Snapshot,
  path: UpgradePath,
  request: CalicoRequest,
  install: CalicoInstall,
): CalicoMove[] {
  const { approval, settings } = request;
  const { calico } = snapshot;
  const wanted = settings.with?.calico;
  const { unfinished } = calico ?? {};
  const running = unfinished ? (unfinished.back ? unfinished.from : unfinished.to) : install.version;
  const offered = approval && !install.manager ? approvedReleases(approval) : (calico?.offered ?? CALICO_RELEASES);
  const named = typeof wanted === 'string' ? namedRelease(wanted, offered) : undefined;
  // Without its version, any move might be a downgrade.
  if (!running || !wanted || (wanted !== true && !named)) return [];
  return calicoRoute(running, endsOf(path, request), offered, named, snapshot);
}

/** Each move is compared with the objects as the one before it leaves them. */
function withComparisons(
  moves: readonly CalicoMove[],
  { calico: { releases = {}, unread = {}, live } = {} }: Snapshot,
): CalicoMove[] {
  const shown = (objects: NewObject[]): NewObject[] => objects.filter((each) => !isCrd(each)).map(withoutSecrets);
  let objects = Object.keys(unread).length > 0 ? undefined : live;
  return moves.map((move) => {
    const [base, next] = [releases[move.from ?? ''], releases[move.to]];
    if (!objects || !next) return move;
    const { after, ...comparison } = compare({ base: base && shown(base), next: shown(next) }, objects);
    objects = after;
    return { ...move, manifests: { from: move.from, to: move.to, base, next }, comparison };
  });
}

export function planCalico(snapshot: Snapshot, path: UpgradePath, request: CalicoRequest): CalicoPlan | undefined {
  if (!request.settings.with?.calico) return undefined;
  const install = calicoInstall(snapshot);
  return { install, moves: install ? withComparisons(routeFor(snapshot, path, request, install), snapshot) : [] };
}

/** The moves that this tool makes itself. */
const ownMoves = (plan: CalicoPlan | undefined): CalicoMove[] => (plan?.install?.manager ? [] : (plan?.moves ?? []));

/** A hop's stages, with Calico's in their place. Where nothing else moves, Calico still has gates before and after. */
export function withCalicoMoves(stages: Stage[], hop: PlannedHop): Stage[] {
  const plan = hop.calico;
  const moves = ownMoves(plan).filter((move) => move.hop === hop.to);
  const install = plan?.install;
  if (!install || moves.length === 0) return stages;
  const crdFileOf = ({ to }: CalicoMove): string | undefined =>
    install.by === 'operator' ? operatorCrdFile(to, install.nativeCrds) : undefined;
  const stagesOf = (after: boolean): Stage[] =>
    moves.filter((move) => !!move.after === after).flatMap((move) => moveCalico(hop, install, move, crdFileOf(move)));
  const opening = stage({ name: 'first-gates', title: 'Run the gates', kind: 'first-gates', hop: hop.to }, [
    firstGates(hop),
  ]);
  const all = stages.length > 0 ? stages : [...opening, ...lastGatesStage(hop)];
  const place = all.findIndex(({ kind }) => !BEFORE_CALICO.includes(kind));
  return [...all.slice(0, place), ...stagesOf(false), ...all.slice(place), ...stagesOf(true)];
}

export function calicoNotes({ snapshot, calico: plan }: PlannedHop, stages: readonly Stage[]): string[] {
  const { unfinished } = snapshot.calico ?? {};
  const fate = unfinished?.back
    ? 'failed; a run first puts the old objects back'
    : 'is unfinished; a run finishes it first';
  const notes = unfinished ? [`Calico's move to ${unfinished.to} ${fate}.`] : [];
  if (!stages.some(({ kind }) => kind === 'calico')) return notes;
  const releases = listOf(
    ownMoves(plan).map(({ to }) => to),
    Infinity,
  );
  return [
    ...notes,
    `Calico moves to ${releases} on every node, with no drain. If the gates fail meanwhile, its old objects go back, but for the CRDs. \`upgrade rollback\` has no step for Calico: it restores etcd, and so the release that ran when the backup was taken.`,
  ];
}
