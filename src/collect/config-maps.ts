import { METADATA_ONLY } from '../kube/kube.ts';
import { objectsOnce } from '../kube/objects.ts';
import type { ConfigMap } from '../model/objects/catalog.ts';
import { isKeptConfigMap } from '../read/trim/config-maps.ts';
import type { Collector } from './collector.ts';
import { listResource } from './resources.ts';

/** Finds the few ConfigMaps that checks read by their names, so that the content of the others never leaves the server. */
export async function listConfigMaps(
  collector: Collector,
  cniObjects: ReadonlySet<string>,
): Promise<ConfigMap[] | undefined> {
  const { kube } = collector;
  const all = await collector.attempt(
    'configMaps',
    'ConfigMaps could not be listed in all namespaces',
    async (options) => {
      const wanted = await objectsOnce(kube, options.signal).list('configMaps', {
        accept: METADATA_ONLY,
        keep: (object) => (isKeptConfigMap(object, cniObjects) ? (object as ConfigMap).metadata : undefined),
      });
      const found = wanted.map(({ namespace, name }) =>
        listResource(kube, 'configMaps', { ...options, cniObjects, namespace, fieldSelector: `metadata.name=${name}` }),
      );
      return (await Promise.all(found)).flat();
    },
  );
  if (all) return all;
  return collector.attempt('configMaps', 'ConfigMaps could not be listed in kube-system', (options) =>
    listResource(kube, 'configMaps', { ...options, cniObjects, namespace: 'kube-system' }),
  );
}
