import pLimit from 'p-limit';
import type { Kube } from '../../kube/kube.ts';
import { objects } from '../../kube/objects.ts';
import { nameOf } from '../../cluster/objects.ts';
import { PENDING_TAINT } from '../../model/marks.ts';
import type { Node } from '../../model/objects/node.ts';
import { isMarkedPending, otherTaints, patchNode, type NodeChange, type PatchOptions } from './cordon.ts';

const NODES_AT_ONCE = 16;

/** After one failure the other nodes are still tried, but without retries, since the API may be down. */
async function patchEach(
  kube: Kube,
  names: readonly string[],
  changeFor: (node: Node) => NodeChange | undefined,
  { retrySeconds, signal }: PatchOptions,
): Promise<void> {
  const limit = pLimit(NODES_AT_ONCE);
  const failures: unknown[] = [];
  const patch = (name: string): Promise<unknown> =>
    patchNode(kube, name, changeFor, { retrySeconds: failures.length > 0 ? 0 : retrySeconds, signal }).catch(
      (error: unknown) => failures.push(error),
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
  const marked = names ?? (await objects({ kube, ...options }).list('nodes')).filter(isMarkedPending).map(nameOf);
  await patchEach(kube, marked, changeFor, options);
}
