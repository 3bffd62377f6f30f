import { isDefined } from '../../src/base/collections.ts';
import { lines, sh } from '../../src/base/shell.ts';
import { idOf } from '../../src/cluster/calico/objects.ts';
import { releaseUrl } from '../../src/cluster/calico/source.ts';
import { atLeast, minorOf, newest } from '../../src/cluster/versions.ts';
import type { CalicoInstall, CalicoMove } from '../../src/model/calico.ts';
import { rangeOf } from '../addons/support-table.ts';
import { paste } from '../advice.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { carriedEdits, changeLines, conflictsOf, lostSettings, whenOf } from './calico-move/comparison.ts';
import { releaseNotes } from './calico-move/release-notes.ts';
import { unmetRequirement } from './calico-move/requirements.ts';
import { namedRelease, supports, testedWith } from './calico-move/route.ts';
import { CALICO_RELEASES, operatorCrdFile } from './facts/calico.ts';

/** The oldest release that Calico's guide upgrades from, and the oldest whose manifests can be had. */
const OLDEST = { from: '3.15', to: '3.24' };
const WITHOUT = 'Or leave calico out of --with.';

/** The move cannot be made at all, so there is nothing that `--ignore` could let through. */
const impossible = (message: string, fix: string, evidence: string[] = []): Draft[] => [
  { severity: 'blocker', message, evidence, fix: `${fix} ${WITHOUT}`, needsConsent: true },
];

function wrongRequest({ settings, snapshot }: CheckContext, { version }: CalicoInstall): Draft[] {
  const wanted = settings.with?.calico;
  const offered = snapshot.calico?.offered;
  if (!version)
    return impossible(
      "Calico's version cannot be told",
      'Give its images a tag beside their digests, or let this kubeconfig read ClusterInformation.',
    );
  if (!atLeast(version, OLDEST.from))
    return impossible(`Calico ${version} is too old to be moved`, `Bring it to ${OLDEST.from} or later by hand.`);
  if (typeof wanted !== 'string') return [];
  const isOlder = !atLeast(wanted, wanted === minorOf(wanted) ? minorOf(version) : version);
  if (isOlder)
    return impossible(
      `Calico ${version} runs, and ${wanted} would be a downgrade`,
      'Calico describes no way back; name a later release.',
    );
  if (minorOf(version) === wanted || version === wanted) return [];
  if (!atLeast(wanted, OLDEST.to))
    return impossible(`The manifests of Calico ${wanted} cannot be had`, `Name ${OLDEST.to} or later.`);
  if (namedRelease(wanted, offered ?? CALICO_RELEASES)) return [];
  return offered
    ? impossible(`--calico-manifests holds no release of Calico ${wanted}`, 'Add it there.', [
        `it holds ${offered.join(', ')}`,
      ])
    : impossible(
        `Our tables know no release of Calico ${wanted}`,
        `Name its patch too, as in --with calico=${wanted}.0.`,
      );
}

function helmCommands({ helm, nativeCrds }: CalicoInstall, { to }: CalicoMove): string[] {
  if (!helm) return [];
  const { release, namespace } = helm;
  // Helm upgrades no CRD. --reuse-values would keep the old chart's image tags.
  const crds = releaseUrl(undefined, to, operatorCrdFile(to, nativeCrds) ?? 'operator-crds.yaml');
  return [
    sh`kubectl apply --server-side --force-conflicts -f ${crds}`,
    sh`helm get values ${release} -n ${namespace} -o yaml >calico-values.yaml`,
    sh`helm upgrade ${release} tigera-operator --repo https://docs.tigera.io/calico/charts --version ${`v${to}`} -n ${namespace} -f calico-values.yaml`,
  ];
}

function leftToManager(install: CalicoInstall, move: CalicoMove, when: string): Draft {
  return {
    severity: 'warning',
    message: `Calico is managed by ${install.manager}, so this run leaves it as it is`,
    objects: [install.workload],
    evidence: [],
    fix: install.helm
      ? lines(`Move it to ${move.to} yourself${when}:`, paste(...helmCommands(install, move)))
      : `Move it to ${move.to} there${when}.`,
  };
}

function unreadInputs(
  { snapshot }: CheckContext,
  { file, workload }: CalicoInstall,
  moves: readonly CalicoMove[],
): Draft[] {
  const { unread = {}, refused, live } = snapshot.calico ?? {};
  if (refused) return impossible("Calico's objects could not be read", "Use an administrator's kubeconfig.", [refused]);
  if (Object.keys(unread).length > 0) {
    const fix = `Save ${file} of the running release and of each new one as FOLDER/vVERSION/${file}, and give --calico-manifests FOLDER.`;
    return impossible(`The manifests of Calico ${Object.keys(unread).join(' and ')} could not be read`, fix, [
      ...Object.values(unread),
      ...moves.flatMap(({ to, why }) => (to in unread && why) || []),
    ]);
  }
  const lacks = (objects: typeof live): boolean => !!objects && !objects.some((each) => idOf(each) === workload);
  const other = moves.find(({ manifests }) => manifests && (lacks(manifests.next) || lacks(live)));
  return other
    ? impossible(
        `${file} of Calico ${other.to} does not fit this install`,
        'Give a manifest with the same names and namespace.',
        [`the cluster and the file do not both have ${workload}`],
      )
    : [];
}

function pinnedImages({ to, comparison }: CalicoMove): Draft[] {
  if (!comparison?.unpinned.length) return [];
  return [
    {
      severity: 'blocker',
      message: `Calico's images are pinned by digest, and the digests of ${to} are not known`,
      evidence: comparison.unpinned,
      fix: "Write the new digests into your copy of that release's manifest, and give it with --calico-manifests. To go on with tags, add --ignore calico-upgrade.",
    },
  ];
}

function moveFindings(context: CheckContext, install: CalicoInstall, move: CalicoMove, when: string): Draft[] {
  const { from, to, comparison } = move;
  const tested = testedWith(to);
  if (!comparison)
    context.missing("Calico's live objects were not compared with its manifests, which a real run does first");
  const summary: Draft = {
    severity: 'info',
    message: `Calico moves from ${from} to ${to}${when}, by ${install.file}`,
    objects: [install.workload],
    evidence: comparison ? changeLines(move, comparison, context.snapshot) : [],
    fix: `Nothing is needed. ${move.why ?? (tested ? `Calico tests ${tested.release} with Kubernetes ${rangeOf(tested)}.` : 'That release is newer than our tables.')}`,
  };
  return [
    summary,
    ...(comparison ? [conflictsOf, lostSettings].flatMap((find) => find(move, comparison, install.file)) : []),
    ...pinnedImages(move),
  ];
}

function staying({ snapshot, to }: CheckContext, { version = '' }: CalicoInstall): Draft {
  const offered = snapshot.calico?.offered;
  const fits = supports(version, to);
  return {
    severity: fits ? 'info' : 'warning',
    message: `Calico stays at ${version}`,
    evidence: [
      offered && `--calico-manifests holds ${offered.join(', ')}`,
      unmetRequirement(newest(offered ?? CALICO_RELEASES) ?? '', snapshot),
    ].filter(isDefined),
    fix: `No newer release that was asked for, and is on offer, supports both ends of a hop. ${fits ? 'Nothing is needed.' : 'To take one all the same, name it: --with calico=VERSION.'}`,
  };
}

export const calicoUpgrade: Check = {
  id: 'calico-upgrade',
  title: 'Calico can be moved, with your edits',
  looksAt:
    "Only with --with calico: how Calico was installed, the releases on its way, and the live objects against the manifests of the running release and of the new one. It lists what will change, the edits that are carried over, and the fields that both you and the release have changed. It also looks for what Calico's guide warns of: owners in projectcalico.org/v3 (3.28), AdminNetworkPolicies (3.32) and a missing ImageSet.",
  why: 'Applying a new manifest undoes every edit to the old one, such as the MTU, the address detection or the registry. Some releases also delete objects or stop enforcing policies, which no gate would notice.',
  fix: 'Read the difference with --verbose. For a site with no Internet, give the manifests with --calico-manifests. If Helm or another tool installed Calico, move it with that tool.',
  needs: ['daemonSets'],
  askedFor: (settings) => settings.with?.calico !== undefined,
  run(context) {
    const { calico, snapshot, from } = context;
    const { install, moves = [] } = calico ?? {};
    if (!install) return impossible('This cluster runs no Calico', 'Check the kubeconfig.');
    const wrong = wrongRequest(context, install);
    if (wrong.length > 0) return wrong;
    const [first] = moves;
    if (!first) return snapshot.calico?.unfinished ? [] : [staying(context, install)];
    const when = (move: CalicoMove): string => whenOf(move, atLeast(from, move.hop));
    const notes = moves.flatMap((move) => releaseNotes(context, install, move, move === moves.at(-1)));
    if (install.manager) {
      // This run does not cross those releases, so they are only to be known of.
      const known = notes.map((note): Draft => ({ ...note, severity: 'warning' }));
      return [...moves.map((move) => leftToManager(install, move, when(move))), ...known];
    }
    const unread = unreadInputs(context, install, moves);
    if (unread.length > 0) return unread;
    return [
      ...(first.comparison ? carriedEdits(first.comparison, install.file, first.from) : []),
      ...moves.flatMap((move) => moveFindings(context, install, move, when(move))),
      ...notes,
    ];
  },
};
