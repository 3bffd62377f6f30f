import { groupBy } from '../../src/base/collections.ts';
import { count, listOf } from '../../src/base/words.ts';
import { isFinished, keyOf, refOf } from '../../src/cluster/objects.ts';
import { atLeast, minorOf } from '../../src/cluster/versions.ts';
import { IN_TREE_VOLUMES, type InTreeVolume, type Pod } from '../../src/model/objects/pod.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import facts from './facts/volumes.json' with { type: 'json' };
import { fewRows } from './support.ts';

type Driver = { name: string; image: string };
const VOLUME_PLUGINS: Record<InTreeVolume, { from: string; driver?: Driver; instead?: string }> = facts.plugins;

interface Use {
  plugin: InTreeVolume;
  object: string;
  /** The pods that have it mounted. */
  pods: Pod[];
}

function usesOf(plugins: InTreeVolume[], { snapshot: { resources } }: CheckContext): Use[] {
  const pods = resources.pods?.filter((pod) => pod.spec?.volumes?.length && !isFinished(pod)) ?? [];
  const mounts = pods.flatMap((pod) => pod.spec?.volumes?.map((volume) => ({ pod, volume })) ?? []);
  const byClaim = groupBy(
    mounts,
    ({ pod, volume }) => `${pod.metadata.namespace}/${volume.persistentVolumeClaim?.claimName}`,
  );
  return plugins.flatMap((plugin) => [
    ...mounts
      .filter(({ volume }) => volume[plugin])
      .map(({ pod }) => ({ plugin, object: refOf('Pod', pod), pods: [pod] })),
    ...(resources.persistentVolumes ?? [])
      .filter(({ spec }) => spec?.[plugin])
      .map((volume) => {
        const { namespace, name } = volume.spec?.claimRef ?? {};
        const users = name ? byClaim.get(`${namespace}/${name}`) : [];
        return { plugin, object: refOf('PersistentVolume', volume), pods: users?.map(({ pod }) => pod) ?? [] };
      }),
  ]);
}

function run(context: CheckContext): Draft[] {
  const { snapshot, from, to, toDrain } = context;
  const hasDriver = ({ name, image }: Driver): boolean =>
    snapshot.resources.csiNodes?.some(({ spec }) => spec?.drivers?.some((each) => each.name === name)) ??
    snapshot.resources.pods?.some(({ spec }) => spec?.containers?.some((each) => each.image?.match(image))) ??
    false;
  const ending = IN_TREE_VOLUMES.filter((plugin) => atLeast(to, VOLUME_PLUGINS[plugin].from));
  if (toDrain.length === 0) return [];

  return [...groupBy(usesOf(ending, context), ({ plugin }) => plugin)].flatMap(([plugin, uses]): Draft[] => {
    const { from: end, driver, instead = 'a volume with a CSI driver' } = VOLUME_PLUGINS[plugin];
    if (driver && hasDriver(driver)) return [];
    // Only the CSINodes show for sure that a driver is absent. Past the plugin's end, nothing more will break.
    const isSure = !driver || snapshot.resources.csiNodes !== undefined;
    const breaks = isSure && !atLeast(from, end) && uses.some(({ pods }) => pods.length > 0);
    const rows = uses.map(
      ({ object, pods }) => `${object}\t${pods.length > 0 ? listOf(pods.map(keyOf), 3) : 'no pod'}`,
    );
    return [
      {
        severity: breaks ? 'blocker' : 'warning',
        message: `${count(uses.length, 'volume')} of the in-tree type ${plugin} ${driver ? 'will need a CSI driver' : 'cannot be mounted'} at ${minorOf(to)}`,
        objects: uses.map(({ object }) => object),
        evidence: fewRows(rows, 12),
        impact: `From ${end}, the kubelet does not mount them itself. A pod that is drained could not start again.`,
        fix: driver
          ? `Install the driver ${driver.name} first; it was not seen. It takes the volumes over as they are.`
          : `Move each to ${instead} first.`,
      },
    ];
  });
}

export const inTreeVolumes: Check = {
  id: 'in-tree-volumes',
  title: 'Volume plugins that the target has dropped',
  looksAt:
    'The type of each PersistentVolume and of each volume in a pod, against the release that removes its plugin or passes its work to a CSI driver.',
  why: 'The API still accepts these volumes, and pods that have them mounted keep running. They fail at their next start, which the drain causes.',
  fix: "Install the storage's CSI driver. Where Kubernetes does not migrate to it, as with rbd and cephfs, make the volumes again.",
  needs: ['pods'],
  uses: ['persistentVolumes'],
  perHop: true,
  run,
};
