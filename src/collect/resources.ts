import { METADATA_ONLY, type Kube } from '../kube/kube.ts';
import { type Selectors, objectsOnce } from '../kube/objects.ts';
import type { Resource, ResourceName } from '../model/objects/catalog.ts';
import { trim } from '../read/trim/index.ts';

export interface ListFilter extends Selectors {
  signal?: AbortSignal;
  cniObjects?: ReadonlySet<string>;
  /** Sees each object before it is trimmed. */
  onRaw?: (object: unknown) => void;
  onPage?: (read: number) => void;
  mirrorAs?: string;
}

/** Lists whose objects are large, and of which only the metadata is kept. */
const BODILESS: ResourceName[] = ['crds'];

/** One list, trimmed and redacted, through the best version that the cluster serves. An absent CRD has no objects. */
export function listResource<Name extends ResourceName>(
  kube: Kube,
  name: Name,
  { signal, cniObjects, onRaw, ...request }: ListFilter = {},
): Promise<Resource<Name>[]> {
  return objectsOnce(kube, signal).list(name, {
    ...request,
    accept: BODILESS.includes(name) ? METADATA_ONLY : undefined,
    keep(object, apiVersion) {
      onRaw?.(object);
      return trim(name, object, { apiVersion, cniObjects });
    },
  });
}
