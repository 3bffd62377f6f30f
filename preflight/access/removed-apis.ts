import { groupBy, isDefined, unique } from '../../src/base/collections.ts';
import { lines, sh } from '../../src/base/shell.ts';
import { count } from '../../src/base/words.ts';
import { atLeast, minorNumber, minorOf } from '../../src/cluster/versions.ts';
import { groupOf, qualified } from '../../src/model/objects/kinds.ts';
import type { ApiUse } from '../../src/model/snapshot.ts';
import type { Check, Draft } from '../check.ts';
import { fewRows } from '../hosts/support.ts';
import { type Removal, REMOVALS, REMOVALS_COVER } from './removals.ts';

interface Sighting {
  use: ApiUse;
  removal: Removal;
}

/** One finding for all the uses of one kind in one version. */
function describeRemoval(removal: Removal, sightings: Sighting[]): Draft {
  const { apiVersion, kind, removedIn } = removal;
  const uses = sightings.map(({ use }) => use);
  const draft = {
    message: `${kind} in ${apiVersion} is in use, and ${removedIn} no longer serves it`,
    objects: unique(uses.map((use) => use.object).filter(isDefined)),
    evidence: fewRows(unique(uses.map(evidenceOf)), 11),
  };

  const isStored = uses.some(({ source }) => source === 'managed-fields' || source === 'last-applied');
  if (removal.deleteFirst && isStored) {
    const resource = qualified(removal.resource, groupOf(apiVersion));
    return {
      ...draft,
      severity: 'blocker',
      impact: 'The new API server cannot read these objects, and the release notes require that they go first.',
      fix: sh`Save what you need of them, and delete them:
  kubectl delete ${resource} --all -A`,
    };
  }
  if (removal.ownUse && uses.every(({ source }) => source === 'metrics')) {
    return {
      ...draft,
      severity: 'info',
      message: `${kind} in ${apiVersion} has been requested, perhaps only by the control plane, and ${removedIn} drops it`,
      fix: fixFor(removal, uses),
    };
  }
  return {
    ...draft,
    severity: 'warning',
    impact: 'Whatever still names this version will be refused after the upgrade.',
    fix: fixFor(removal, uses),
  };
}

/** One finding for all the Helm releases that name versions which the cluster has dropped already. */
function describeStaleReleases(sightings: Sighting[]): Draft {
  const releases = unique(sightings.map(({ use }) => use.object).filter(isDefined));
  const commands = releases.map((release) => {
    const [, namespace = '', name = ''] = release.split('/');
    return sh`  helm mapkubeapis ${name} --namespace ${namespace}`;
  });
  return {
    severity: 'warning',
    message: `${count(releases.length, 'Helm release names', 'Helm releases name')} an API version that is gone already`,
    objects: releases,
    evidence: sightings.map(
      ({ use, removal }) => `${use.object}\t${removal.kind} in ${removal.apiVersion}\tremoved in ${removal.removedIn}`,
    ),
    impact: 'Its objects keep working, but `helm upgrade` fails, and the new cluster may need a newer chart.',
    fix: lines(
      "Rewrite Helm's record with the plugin from https://github.com/helm/helm-mapkubeapis, then move to a current chart:",
      ...commands,
    ),
  };
}

function evidenceOf({ source, object, manager }: ApiUse): string {
  const how = {
    metrics: 'asked for since it last started',
    'managed-fields': `written by ${manager ?? 'a client'}`,
    'last-applied': 'last applied with kubectl',
    helm: 'in the deployed revision',
    manifest: 'in a manifest',
  };
  return `${object ?? 'API server'}\t${how[source]}`;
}

function fixFor({ replacement, note }: Removal, uses: ApiUse[]): string {
  const has = (source: ApiUse['source']): boolean => uses.some((use) => use.source === source);
  return [
    replacement
      ? `Move manifests, charts and clients to ${replacement}, and apply them before the upgrade.`
      : 'Move manifests, charts and clients off this version before the upgrade.',
    note,
    has('helm') &&
      'Run `helm upgrade` first too: afterwards Helm cannot read the release without its mapkubeapis plugin.',
    has('managed-fields') && 'A writer stays on record after it has been updated or removed.',
    has('metrics') && 'The audit log names the clients, in events annotated k8s.io/deprecated.',
  ]
    .filter(Boolean)
    .join(' ');
}

export const removedApis: Check = {
  id: 'removed-apis',
  title: 'Nothing still names an API version that the target drops',
  looksAt:
    'The deprecated versions that clients have asked the API server for since it last started (one server, of ' +
    "several), the versions in which objects were last applied or written, and those in each Helm release's manifest. " +
    'A Helm release is also reported for a version that the cluster has dropped already.',
  why:
    'Stored objects survive the removal of a version, but a controller, a pipeline or a chart that still names it ' +
    'fails from then on, and Helm can no longer upgrade such a release. The exception is some alpha objects, which ' +
    'must be deleted beforehand.',
  fix: 'Move each manifest and chart to the newer version and apply it, and upgrade each client, before the upgrade.',
  needs: ['apiUses'],
  perHop: true,

  run({ snapshot, from, to, path, missing }) {
    if (minorNumber(to) > minorNumber(REMOVALS_COVER)) {
      missing(`the table of removed APIs ends at ${REMOVALS_COVER}, before ${minorOf(to)}`);
    }
    const sightings = (snapshot.apiUses ?? []).flatMap((use): Sighting[] => {
      const removal = removalOf(use);
      return removal ? [{ use, removal }] : [];
    });
    const dropped = sightings.filter(
      ({ removal }) => !atLeast(from, removal.removedIn) && atLeast(to, removal.removedIn),
    );
    const causes = groupBy(dropped, ({ removal }) => `${removal.apiVersion} ${removal.resource}`);
    // Helm reads its old manifest at each upgrade. Any other trace of a version that is gone is only history.
    const stale = sightings.filter(
      ({ use, removal }) => use.source === 'helm' && atLeast(path?.from ?? from, removal.removedIn),
    );
    return [
      ...[...causes.values()].map((cause) => describeRemoval((cause[0] as Sighting).removal, cause)),
      ...(stale.length > 0 ? [describeStaleReleases(stale)] : []),
    ];
  },
};

/** By our table or, for a version that it lacks, by the API server's own word. */
function removalOf({ apiVersion, kind, resource, removedIn }: ApiUse): Removal | undefined {
  const known = REMOVALS.find(
    (each) => each.apiVersion === apiVersion && (each.kind === kind || each.resource === resource),
  );
  if (known || !removedIn || !resource) return known;
  return { apiVersion, kind: resource, resource, removedIn };
}
