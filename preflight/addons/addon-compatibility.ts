import { groupBy, unique } from '../../src/base/collections.ts';
import { listOf } from '../../src/base/words.ts';
import { refOf } from '../../src/cluster/objects.ts';
import {
  bestFor,
  covers,
  NEWEST_KUBERNETES,
  newestOf,
  rangeOf,
  reaches,
  releasesByHop,
  rowFor,
  rowsOf,
  type Row,
} from '../../src/cluster/support-table.ts';
import { atLeast, imageVersion, minorOf, parseVersion } from '../../src/cluster/versions.ts';
import { KINDS } from '../../src/model/objects/kinds.ts';
import type { Snapshot } from '../../src/model/snapshot.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import table from './addons.json' with { type: 'json' };

interface Addon {
  name: string;
  image: RegExp;
  /** The project's own word for what their table says. */
  claim: string;
  /** They expect it to work on other versions too. */
  bestEffort?: boolean;
  note?: string;
  rows: Row[];
}

export const ADDONS: Addon[] = table.addons.map(({ image, releases, ...addon }) => ({
  ...addon,
  image: new RegExp(image),
  rows: rowsOf(releases),
}));

interface Install {
  addon: Addon;
  version?: string;
  object: string;
}

const negated = (claim: string): string => (claim === 'supports' ? 'does not support' : claim.replace('is', 'is not'));

function installsIn({ resources }: Snapshot): Install[] {
  return (['deployments', 'daemonSets'] as const).flatMap((list) =>
    (resources[list] ?? [])
      .filter(({ spec }) => spec?.replicas !== 0)
      .flatMap((workload) =>
        (workload.spec?.template?.spec?.containers ?? []).flatMap(({ image = '' }) => {
          const repository = image.replace(/@.*/, '').replace(/:[^/]*$/, '');
          const addon = ADDONS.find((each) => each.image.test(repository));
          if (!addon) return [];
          const version = imageVersion(image) ?? parseVersion(workload.metadata.labels?.['app.kubernetes.io/version']);
          return { addon, version, object: refOf(KINDS[list].kind, workload) };
        }),
      ),
  );
}

function adviceFor({ name, rows, note }: Addon, from: string, to: string): string {
  const best = bestFor(rows, from, to);
  const when = best && covers(best, from) ? 'before the cluster moves to' : 'as soon as the control plane is on';
  const advice = best
    ? `Upgrade ${name} to ${best.release} ${when} ${to}, by its own upgrade guide, which may ask for the minors between.`
    : `Our tables have no release of ${name} for Kubernetes ${to}. See whether there is a newer one.`;
  return note ? `${advice} ${note}` : advice;
}

function judge({ addon, version }: Install, context: CheckContext): Omit<Draft, 'objects'> | undefined {
  const { name, rows, claim } = addon;
  const to = minorOf(context.to);
  const evidence = releasesByHop(name, rows, context);
  const fix = `See ${name}'s own requirements for Kubernetes ${to}.`;
  const unknown = (message: string): Omit<Draft, 'objects'> => ({ severity: 'info', message, evidence, fix });
  if (!version) return unknown(`The version of ${name} is not known: its image has no version tag`);
  if (!atLeast(newestOf(rows), minorOf(version))) {
    return unknown(`${name} ${version} is newer than our tables, which end at ${newestOf(rows)}`);
  }

  // A release from before the table reaches no further than the table's first.
  const own = rowFor(rows, version);
  const limit = own ?? rows[0];
  if (!limit || reaches(limit, to)) return undefined;
  if (reaches(limit, NEWEST_KUBERNETES)) {
    return unknown(`Our tables of ${name} end at Kubernetes ${NEWEST_KUBERNETES}, before ${to}`);
  }
  const range = own
    ? `${claim} Kubernetes ${rangeOf(own)}`
    : `is older than our tables, which begin at ${limit.release}`;
  return {
    severity: addon.bestEffort ? 'info' : 'warning',
    message: `${name} ${version} ${negated(claim)} Kubernetes ${to}`,
    evidence: [`${name} ${version}\t${range}`, ...evidence],
    fix: adviceFor(addon, minorOf(context.from), to),
  };
}

const NAMES = ADDONS.map(({ name }) => name);

export const addonCompatibility: Check = {
  id: 'addon-compatibility',
  title: 'The add-ons support the target version',
  looksAt: `The images of ${listOf(NAMES, Infinity)}, against the Kubernetes releases that their projects list, up to ${NEWEST_KUBERNETES}. The finding lists the releases that support each hop. An add-on that is newer than our tables, or has no version tag, is only noted.`,
  why: 'kubeadm upgrades no add-on but CoreDNS and kube-proxy. Outside its range an add-on often still works, which is why this only warns; but one that relies on a dropped API fails as soon as the API server moves.',
  fix: 'Upgrade the add-on first, to a release that covers both the present and the next version of Kubernetes.',
  needs: ['deployments'],
  uses: ['daemonSets'],
  perHop: true,
  run(context) {
    const releases = groupBy(installsIn(context.snapshot), ({ addon, version }) => `${addon.name} ${version}`);
    return [...releases.values()].flatMap((same) => {
      const draft = judge(same[0] as Install, context);
      return draft ? { ...draft, objects: unique(same.map(({ object }) => object)) } : [];
    });
  },
};
