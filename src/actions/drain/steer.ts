import pLimit from 'p-limit';
import { listResource } from '../../collect/resources.ts';
import type { Kube } from '../../kube/kube.ts';
import { retrying } from '../../kube/retry.ts';
import { nameOf } from '../../cluster/objects.ts';
import { PENDING_TAINT } from '../../model/marks.ts';
import type { Node } from '../../model/objects/node.ts';
import {
  isMarkedPending,
  otherTaints,
  OUTAGE_SECONDS,
  patchNode,
  type NodeChange,
  type PatchOptions,
} from './cordon.ts';

const NODES_AT_ONCE = 16;

/** One node's refusal does not spare the others, but an API that is away would refuse them all. */
async function patchEach(
  kube: Kube,
  names: readonly string[],
  changeFor: (node: Node) => NodeChange | undefined,
  { seconds = OUTAGE_SECONDS, signal }: PatchOptions,
): Promise<void> {
  const limit = pLimit(NODES_AT_ONCE);
  const failures: unknown[] = [];
  const patch = (name: string): Promise<unknown> =>
    patchNode(kube, name, changeFor, { seconds: failures.length > 0 ? 0 : seconds, signal }).catch((error: unknown) =>
      failures.push(error),
    );
  await Promise.all(names.map((name) => limit(patch, name)));
  if (failures.length > 0) throw failures[0];
}

/** Asks the scheduler to prefer other nodes, so that an evicted pod does not land where it must move again. */
export async function markPending(kube: Kube, names: readonly string[], options: PatchOptions = {}): Promise<void> {
  const taint = { key: PENDING_TAINT, effect: 'PreferNoSchedule' };
  const changeFor = (node: Node): NodeChange | undefined =>
    isMarkedPending(node) ? undefined : { spec: { taints: [...otherTaints(node), taint] } };
  await patchEach(kube, names, changeFor, options);
}

/** Without names, clears every node that has the taint. */
export async function clearPending(kube: Kube, names?: readonly string[], options: PatchOptions = {}): Promise<void> {
  const changeFor = (node: Node): NodeChange | undefined =>
    isMarkedPending(node) ? { spec: { taints: otherTaints(node) } } : undefined;
  const listMarked = async (): Promise<string[]> =>
    (await listResource(kube, 'nodes')).filter(isMarkedPending).map(nameOf);
  await patchEach(
    kube,
    names ?? (await retrying(listMarked, { seconds: OUTAGE_SECONDS, ...options })),
    changeFor,
    options,
  );
}
