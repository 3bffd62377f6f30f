import type { Kube } from '../kube/kube.ts';
import { objects } from '../kube/objects.ts';
import { UpgradeError } from '../base/errors.ts';
import { describeInput } from '../model/inputs.ts';
import type { ResourceName, Resources } from '../model/objects/catalog.ts';
import { KINDS, RESOURCE_NAMES } from '../model/objects/kinds.ts';
import type { Settings } from '../settings/index.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { Sightings } from '../read/api-uses.ts';
import { cniObjectsOf } from '../read/trim/index.ts';
import { reviewAccess } from './access.ts';
import { gatherApiUses } from './api-uses.ts';
import { Collector } from './collector.ts';
import { listConfigMaps, listResource } from './resources.ts';
import { emptySnapshot } from './versions.ts';

interface CollectOptions {
  settings: Settings;
  onProgress?: (text: string) => void;
  signal?: AbortSignal;
}

/** Short, so that a cluster that is down is reported at once. */
const FIRST_CONTACT_SECONDS = 2;

/** Reads all that planning needs from the API, and changes nothing. What is refused becomes a gap. */
export async function collectCluster(kube: Kube, { settings, onProgress, signal }: CollectOptions): Promise<Snapshot> {
  const snapshot = emptySnapshot();
  const serverVersion = await readServerVersion(kube, signal);
  const collector = new Collector(kube, signal);
  const sightings = new Sightings();
  const cniObjects = cniObjectsOf(settings);

  function readList(name: ResourceName): Promise<unknown[] | undefined> {
    if (name === 'configMaps') return listConfigMaps(collector, cniObjects);
    const { label } = describeInput(name);
    return collector.attempt(name, `${label} could not be listed`, (options) =>
      listResource(kube, name, {
        ...options,
        cniObjects,
        onRaw: (object) => sightings.inObject(KINDS[name].kind, object),
        onPage: (read) => onProgress?.(`${label}: ${read.toLocaleString('en')} read`),
      }),
    );
  }

  const [lists, access] = await Promise.all([
    Promise.all(RESOURCE_NAMES.map(async (name) => [name, await readList(name)] as const)),
    reviewAccess(collector, settings),
    gatherApiUses(collector, sightings, serverVersion),
  ]);
  const { apiUses, gaps } = sightings.result();
  return {
    ...snapshot,
    serverVersion,
    resources: Object.fromEntries(lists.filter(([, items]) => items)) as Resources,
    apiUses,
    access,
    gaps: [...collector.gaps(), ...gaps],
  };
}

async function readServerVersion(kube: Kube, signal: AbortSignal | undefined): Promise<string> {
  const version = await objects({ kube, signal, retrySeconds: FIRST_CONTACT_SECONDS }).serverVersion();
  if (version !== undefined) return version;
  throw new UpgradeError(
    `${kube.server} does not answer as a Kubernetes API server. Check the server in the kubeconfig.`,
  );
}
