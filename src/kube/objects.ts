/** Reads objects of any kind, as a manifest names them. */
import type { NewObject } from '../model/remedy.ts';
import { hasStatus, type Kube } from './kube.ts';

/** Right for every kind in Calico's manifests, which spares a round of discovery. */
const pluralOf = (kind: string): string => `${kind.toLowerCase().replace(/y$/, 'ie')}s`;

export function listPathOf({ apiVersion, kind, metadata: { namespace } }: NewObject): string {
  const root = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
  return `${root}${namespace ? `/namespaces/${encodeURIComponent(namespace)}` : ''}/${pluralOf(kind)}`;
}

export const objectPathOf = (object: NewObject): string =>
  `${listPathOf(object)}/${encodeURIComponent(object.metadata.name)}`;

/** The cluster's own copy, if it has one. */
export async function readLive(kube: Kube, object: NewObject): Promise<NewObject | undefined> {
  try {
    return await kube.request<NewObject>('GET', objectPathOf(object));
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}

export async function readAllLive(kube: Kube, objects: readonly NewObject[]): Promise<NewObject[]> {
  const distinct = new Map(objects.map((object) => [objectPathOf(object), object]));
  const found = await Promise.all([...distinct.values()].map((object) => readLive(kube, object)));
  return found.filter((object) => object !== undefined);
}
