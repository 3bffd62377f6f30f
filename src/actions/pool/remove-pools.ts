import { UpgradeError } from '../../base/errors.ts';
import { listOf } from '../../base/words.ts';
import { nameOf } from '../../cluster/objects.ts';
import { contains, overlapTest, parseCidrs, type Cidr } from '../../cluster/ranges/cidr.ts';
import { rangeOf, usedAddresses } from '../../cluster/ranges/pool-move.ts';
import { listResource } from '../../collect/resources.ts';
import type { Kube } from '../../kube/kube.ts';
import { type Kind, objects, customKind } from '../../kube/objects.ts';
import type { Metadata } from '../../model/objects/meta.ts';
import type { StepResult } from '../../model/stage.ts';
import type { StepContext } from '../context.ts';

export const CALICO_API = 'crd.projectcalico.org/v1';

/** An IPAMBlock, or the BlockAffinity that ties it to a node. */
interface Block {
  metadata: Metadata;
  spec: { cidr: string; allocations?: (number | null)[] };
}

const remove = (kube: Kube, plural: string, name: string): Promise<void> =>
  objects({ kube }).delete({ resource: customKind(CALICO_API, plural), name });

/** As calicoctl does for a pool that it deletes. A node may keep a blackhole route for each block that it owns. */
async function releaseBlocks(kube: Kube, isUnused: (block: Cidr) => boolean): Promise<void> {
  const unused = async (plural: string): Promise<Block[]> =>
    (await objects({ kube }).list<Kind, Block>(customKind(CALICO_API, plural))).filter(({ spec }) =>
      parseCidrs(spec.cidr).some(isUnused),
    );
  const blocks = await unused('ipamblocks');
  // One with a leaked address is left to Calico's own garbage collection.
  const kept = blocks.filter(({ spec }) => spec.allocations?.some((each) => each !== null));
  for (const block of blocks) if (!kept.includes(block)) await remove(kube, 'ipamblocks', nameOf(block));
  for (const affinity of await unused('blockaffinities')) {
    if (!kept.some(({ spec }) => spec.cidr === affinity.spec.cidr))
      await remove(kube, 'blockaffinities', nameOf(affinity));
  }
}

/** Calico routes only what lies in a pool, so none is deleted while an address depends on it. */
export async function removePools(
  { from, pools }: { from: string; pools: string[] },
  { kube, signal }: StepContext,
): Promise<StepResult> {
  const range = rangeOf(from);
  const [ipPools, nodes, pods] = await Promise.all([
    listResource(kube, 'ipPools', { signal }),
    listResource(kube, 'nodes', { signal }),
    listResource(kube, 'pods', { signal }),
  ]);
  const staying = ipPools.filter((pool) => !pools.includes(nameOf(pool))).flatMap(({ spec }) => parseCidrs(spec?.cidr));
  const isCovered = overlapTest(staying.filter(({ bits }) => bits === range.bits));
  const uncovered = usedAddresses(range, { nodes, pods }).filter(({ address }) => !isCovered(address));
  if (uncovered.length > 0) {
    const users = listOf(uncovered.map(({ user }) => user));
    throw new UpgradeError(`No pool was deleted, since that would disconnect ${users}, still in ${from}.`);
  }
  for (const name of pools) await remove(kube, 'ippools', name);
  await releaseBlocks(kube, (block) => contains(range, block) && !isCovered(block));
  return 'done';
}
