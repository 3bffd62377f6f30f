/** The add-ons' moves: their place among the hops, and what each would change. */
import { moveAddon, recoverAddon } from '../../playbooks/addon.ts';
import { moveChart, recoverChart } from '../../playbooks/chart.ts';
import type { Hop } from '../../playbooks/step.ts';
import { firstGatesStage, lastGatesStage } from '../../playbooks/upgrade.ts';
import type { Addon, AddonPlan, Install } from '../addons/contract.ts';
import type { ChartPlan } from '../addons/helm/contract.ts';
import { titleOf } from '../addons/helm/install.ts';
import { ADDON_BY_NAME, ADDONS } from '../addons/index.ts';
import { compare } from '../addons/merge/carry.ts';
import { isCrd, withoutSecrets } from '../addons/merge/objects.ts';
import { type Ends, namedRelease, routeOf } from '../addons/route.ts';
import { isDefined, unique } from '../base/collections.ts';
import { listOf } from '../base/words.ts';
import { isBehind } from '../cluster/node-versions.ts';
import { minorNumber, minorOf } from '../cluster/versions.ts';
import { type AddonMove, describeUnfinished } from '../model/addon.ts';
import { approvedVersions } from '../model/approval.ts';
import type { NewObject } from '../model/remedy.ts';
import type { Settings } from '../settings/index.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { type Stage, type StageKind, type Step, stepsOf } from '../model/stage.ts';
import type { PlannedHop } from './hops.ts';
import type { Request, UpgradePath } from './target.ts';

type AddonRequest = Request & { settings: Settings };

/** These change nothing, so one that fails leaves the add-ons as they were. The backup follows, and holds the new releases. */
const BEFORE_ADDONS: readonly StageKind[] = ['first-gates', 'download', 'copies', 'rehearsal'];

export function endsOf({ hops, api, nodeVersions }: UpgradePath, { record }: Request): Ends[] {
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

/** The moves that are still to begin. An approved plan limits them to its own releases. */
export function routeFor(
  addon: Addon,
  install: Install,
  snapshot: Snapshot,
  path: UpgradePath,
  request: AddonRequest,
): AddonMove[] {
  const { approval, settings } = request;
  const wanted = settings.with?.[addon.name];
  const { unfinished, offered: found = addon.releases.known } = snapshot.addons?.[addon.name] ?? {};
  const running = unfinished ? (unfinished.back ? unfinished.from : unfinished.to) : install.version;
  const offered = approval && !install.manager ? approvedVersions(approval, addon.name) : found;
  const named = typeof wanted === 'string' ? namedRelease(wanted, offered) : undefined;
  // Without its version, any move might be a downgrade.
  if (!running || !wanted || (wanted !== true && !named)) return [];
  return routeOf(addon, { running, hops: endsOf(path, request), offered, named, snapshot });
}

/** Each move is compared with the objects as the one before it leaves them. */
function withComparisons(addon: Addon, moves: readonly AddonMove[], snapshot: Snapshot): AddonMove[] {
  const { releases = {}, unread = {}, live } = snapshot.addons?.[addon.name] ?? {};
  const shown = (objects: NewObject[]): NewObject[] => objects.filter((each) => !isCrd(each)).map(withoutSecrets);
  let objects = Object.keys(unread).length > 0 ? undefined : live;
  return moves.map((move) => {
    const [base, next] = [releases[move.from], releases[move.to]];
    if (!objects || !next) return move;
    const { after, ...comparison } = compare(addon, { base: base && shown(base), next: shown(next) }, objects);
    objects = after;
    return { ...move, manifests: { from: move.from, to: move.to, base, next }, comparison };
  });
}

/** An add-on that moves by its chart has those moves here too, for its release notes. */
export function planAddons(
  snapshot: Snapshot,
  path: UpgradePath,
  request: AddonRequest,
  charts: readonly ChartPlan[],
): AddonPlan[] {
  return ADDONS.filter(({ name }) => request.settings.with?.[name]).map((addon) => {
    const install = addon.detect(snapshot);
    const chart = charts.find(({ key }) => key === addon.name);
    if (chart) return { addon, install, moves: chart.moves };
    const route = install ? routeFor(addon, install, snapshot, path, request) : [];
    return { addon, install, moves: withComparisons(addon, route, snapshot) };
  });
}

export const recoverAddons = (hop: Hop): Stage[] => [
  ...ADDONS.flatMap((addon) => recoverAddon(addon, hop)),
  ...recoverChart(hop),
];

/** A hop's stages, with those of the add-ons in their place. If nothing else moves, there are still gates before and after. */
export function withAddonMoves(stages: Stage[], hop: PlannedHop): Stage[] {
  function stagesOf(after: boolean): Stage[] {
    const isHere = (move: AddonMove): boolean => move.hop === hop.to && Boolean(move.after) === after;
    return [
      ...hop.addons.flatMap(({ addon, install, moves }) =>
        install && !install.manager ? moves.filter(isHere).flatMap((move) => moveAddon(addon, hop, install, move)) : [],
      ),
      ...hop.charts.flatMap((plan) => plan.moves.filter(isHere).flatMap((move) => moveChart(plan, move))),
    ];
  }
  const [before, after] = [stagesOf(false), stagesOf(true)];
  if (before.length + after.length === 0) return stages;
  if (stages.length === 0) return [...firstGatesStage(hop), ...before, ...after, ...lastGatesStage(hop)];
  const place = stages.findIndex(({ kind }) => !BEFORE_ADDONS.includes(kind));
  return [...stages.slice(0, place), ...before, ...stages.slice(place), ...after];
}

/** The titles of the add-ons that these steps move. */
export const addonsIn = (steps: readonly Step[]): string[] =>
  unique(
    steps.flatMap(({ action }) =>
      action.type === 'addon'
        ? ADDON_BY_NAME[action.addon].title
        : action.type === 'helm'
          ? titleOf(action.job.key)
          : [],
    ),
  );

export function addonNotes({ snapshot, charts }: PlannedHop, stages: readonly Stage[]): string[] {
  const steps = stepsOf(stages.filter(({ kind }) => kind === 'addon'));
  const ofManifests = ADDONS.filter(({ name }) => !charts.some(({ key }) => key === name)).flatMap(
    ({ name, title }) => {
      const { unfinished } = snapshot.addons?.[name] ?? {};
      const releases = steps.flatMap(({ installs }) => (installs?.name === name ? installs.version : []));
      return [
        unfinished && `${describeUnfinished(title, unfinished)} A run finishes that first.`,
        releases.length > 0 &&
          `${title} moves to ${listOf(releases, Infinity)} on every node, with no drain. If the gates fail during that, its old objects are put back. \`upgrade rollback\` leaves a finished move alone; with --restore-snapshot it restores the release that ran when the backup was taken.`,
      ].filter((note) => typeof note === 'string');
    },
  );
  const unfinished = snapshot.charts?.unfinished;
  const moving = addonsIn(steps.filter(({ action }) => action.type === 'helm' && action.part === 'roll'));
  return [
    ...ofManifests,
    unfinished && `${describeUnfinished(titleOf(unfinished.key), unfinished)} A run finishes that first.`,
    moving.length > 0 &&
      `Helm upgrades ${listOf(moving, Infinity)}. If the gates fail during that, the release is rolled back. \`upgrade rollback\` leaves a finished move alone; with --restore-snapshot it restores those that ran when the backup was taken.`,
  ].filter((note) => typeof note === 'string');
}
