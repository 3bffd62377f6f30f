import pLimit from 'p-limit';
import { UpgradeError } from '../../base/errors.ts';
import { isCordonedByUs, kubeletVersion, nameOf } from '../../cluster/objects.ts';
import type { Kube } from '../../kube/kube.ts';
import { type ObjectsOptions, objects } from '../../kube/objects.ts';
import { CORDON_MARK, PENDING_TAINT, UPGRADING_MARK } from '../../model/marks.ts';
import type { Node, Taint } from '../../model/objects/node.ts';

interface NodeChange {
  /** Null removes a field. */
  annotations?: Record<string, string | null>;
  spec?: { unschedulable?: true | null; taints?: Taint[] };
}

type PatchOptions = Pick<ObjectsOptions, 'retrySeconds' | 'signal'>;

/** Returns false when there is no such Node. */
function patchNode(
  kube: Kube,
  name: string,
  changeFor: (node: Node) => NodeChange | undefined,
  options?: PatchOptions,
): Promise<boolean> {
  return objects({ kube, ...options }).patch({ resource: 'nodes', name }, (node) => {
    const change = changeFor(node);
    return change && { metadata: { annotations: change.annotations }, spec: change.spec };
  });
}

export const isMarkedPending = (node: Node): boolean =>
  node.spec?.taints?.some(({ key }) => key === PENDING_TAINT) ?? false;
const otherTaints = (node: Node): Taint[] => node.spec?.taints?.filter(({ key }) => key !== PENDING_TAINT) ?? [];
const upgradingTo = (node: Node): string | undefined => node.metadata.annotations?.[UPGRADING_MARK];

export function nodeIsGone(name: string): UpgradeError {
  return new UpgradeError(`Node ${name} no longer exists in the cluster. See \`upgrade explain node-identity\`.`);
}

/** One patch cordons the node and says that the cordon is ours. A cordon that was there already stays the user's. */
export async function cordon(kube: Kube, name: string, version: string, options?: PatchOptions): Promise<void> {
  function changeFor(node: Node): NodeChange | undefined {
    const annotations = { [UPGRADING_MARK]: version };
    if (node.spec?.unschedulable) return upgradingTo(node) === version ? undefined : { annotations };
    return { annotations: { ...annotations, [CORDON_MARK]: 'true' }, spec: { unschedulable: true } };
  }
  if (!(await patchNode(kube, name, changeFor, options))) throw nodeIsGone(name);
}

function withoutOurMarks(node: Node): NodeChange | undefined {
  if (!isCordonedByUs(node) && upgradingTo(node) === undefined && !isMarkedPending(node)) return undefined;
  return {
    annotations: { [CORDON_MARK]: null, [UPGRADING_MARK]: null },
    spec: {
      ...(isCordonedByUs(node) && { unschedulable: null }),
      ...(isMarkedPending(node) && { taints: otherTaints(node) }),
    },
  };
}

/** Removes our cordon, never the user's, and removes every mark of ours. */
export async function uncordon(kube: Kube, name: string): Promise<void> {
  if (!(await patchNode(kube, name, withoutOurMarks))) throw nodeIsGone(name);
}

/** As `uncordon`, after a drain that did not finish. A kubelet that an earlier run replaced must still pass its gate. */
export async function abandonCordon(kube: Kube, name: string, options?: PatchOptions): Promise<void> {
  function changeFor(node: Node): NodeChange | undefined {
    const change = withoutOurMarks(node);
    const needsGate = upgradingTo(node) === kubeletVersion(node);
    return change && needsGate ? { ...change, annotations: { [CORDON_MARK]: null } } : change;
  }
  await patchNode(kube, name, changeFor, options);
}

/** Null removes the annotation. */
export async function annotate(kube: Kube, name: string, key: string, value: string | null): Promise<void> {
  if (!(await patchNode(kube, name, () => ({ annotations: { [key]: value } })))) throw nodeIsGone(name);
}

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
export async function markPending(kube: Kube, names: readonly string[]): Promise<void> {
  const taint = { key: PENDING_TAINT, effect: 'PreferNoSchedule' };
  const changeFor = (node: Node): NodeChange | undefined =>
    isMarkedPending(node) ? undefined : { spec: { taints: [...otherTaints(node), taint] } };
  await patchEach(kube, names, changeFor, {});
}

/** Without names, clears every node that has the taint. */
export async function clearPending(kube: Kube, names?: readonly string[], options: PatchOptions = {}): Promise<void> {
  const changeFor = (node: Node): NodeChange | undefined =>
    isMarkedPending(node) ? { spec: { taints: otherTaints(node) } } : undefined;
  const marked = names ?? (await objects({ kube, ...options }).list('nodes')).filter(isMarkedPending).map(nameOf);
  await patchEach(kube, marked, changeFor, options);
}
