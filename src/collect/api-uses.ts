import type { V1APIGroupList } from '@kubernetes/client-node';
import { REMOVALS, type Removal } from '../../preflight/access/removals.ts';
import { METADATA_ONLY } from '../kube/kube.ts';
import { groupBy, unique } from '../base/collections.ts';
import { type Kind, objectsOnce } from '../kube/objects.ts';
import { KINDS, groupOf } from '../model/objects/kinds.ts';
import { atLeast } from '../cluster/versions.ts';
import { type Sightings, usesInMetrics } from '../read/api-uses.ts';
import type { Collector } from './collector.ts';

type Discovery = Partial<V1APIGroupList>;

/** A release's Secret can be a megabyte. */
const HELM_QUERY = { labelSelector: 'owner=helm,status=deployed', limit: 50 };
const COLLECTED_KINDS = new Set(Object.values(KINDS).map(({ kind }) => kind));

/** Looks for uses of API versions that will be removed, wherever the lists of the catalog do not show them. */
export async function gatherApiUses(collector: Collector, sightings: Sightings, serverVersion: string): Promise<void> {
  const { kube } = collector;
  const helm = collector.attempt('apiUses', 'Helm releases (Secrets) could not be listed', (options) =>
    objectsOnce(kube, options.signal).list('secrets', {
      query: HELM_QUERY,
      keep: (secret) => sightings.inObject('Secret', secret),
    }),
  );

  async function metricsThenObjects(): Promise<void> {
    // First, since a kind that has only a deprecated version is counted in the metrics when we list it.
    const metrics = await collector.attempt('apiUses', "the API server's metrics could not be read", (options) =>
      kube.text('/metrics', options),
    );
    for (const use of usesInMetrics(metrics ?? '')) sightings.add(use);
    await scanOtherKinds(collector, sightings, serverVersion);
  }

  await Promise.all([helm, metricsThenObjects()]);
}

async function scanOtherKinds(collector: Collector, sightings: Sightings, serverVersion: string): Promise<void> {
  const discovery = await collector.attempt('apiUses', 'the API groups could not be listed', (options) =>
    collector.kube.request<Discovery>('GET', '/apis', options),
  );
  const ahead = REMOVALS.filter(({ removedIn }) => !atLeast(serverVersion, removedIn));
  const worthListing = ahead.filter(({ kind, unlisted }) => !unlisted && !COLLECTED_KINDS.has(kind));

  const scans = [...groupBy(worthListing, ({ kind }) => kind)].map(([kind, removals]) =>
    collector.attempt('apiUses', `${kind} objects could not be listed`, async ({ signal }) => {
      const [best, ...others] = servedVersions(removals, discovery ?? {});
      if (!best) return;
      const resource: Kind = { plural: removals[0]?.resource ?? '', apiVersions: [best, ...others], custom: true };
      const keep = (object: unknown): void => sightings.inObject(kind, object);
      await objectsOnce(collector.kube, signal).list(resource, { accept: METADATA_ONLY, keep });
    }),
  );
  await Promise.all(scans);
}

/** Where one kind may be listed. Discovery names a group's most stable version first. */
function servedVersions(removals: Removal[], { groups = [] }: Discovery): string[] {
  const names = unique(removals.map(({ apiVersion, replacement }) => groupOf(replacement ?? apiVersion)));
  const served = groups.filter(({ name }) => names.includes(name)).flatMap(({ versions }) => versions);
  const isStillServed = served.some(({ groupVersion }) => removals.some((each) => each.apiVersion === groupVersion));
  // An alpha or beta version that is switched off has no users.
  return isStillServed ? served.map(({ groupVersion }) => groupVersion) : [];
}
