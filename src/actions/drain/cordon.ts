import { UpgradeError } from '../../base/errors.ts';
import { isCordonedByUs, kubeletVersion } from '../../cluster/objects.ts';
import type { Kube } from '../../kube/kube.ts';
import { type ObjectsOptions, objects } from '../../kube/objects.ts';
import { CORDON_MARK, PENDING_TAINT, UPGRADING_MARK } from '../../model/marks.ts';
import type { Node, Taint } from '../../model/objects/node.ts';

export interface NodeChange {
  /** Null removes a field. */
  annotations?: Record<string, string | null>;
  spec?: { unschedulable?: true | null; taints?: unknown[] };
}

export type PatchOptions = Pick<ObjectsOptions, 'retrySeconds' | 'signal'>;

/** Returns false when there is no such Node. */
export function patchNode(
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
export const otherTaints = (node: Node): Taint[] => node.spec?.taints?.filter(({ key }) => key !== PENDING_TAINT) ?? [];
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
export async function uncordon(kube: Kube, name: string, options?: PatchOptions): Promise<void> {
  if (!(await patchNode(kube, name, withoutOurMarks, options))) throw nodeIsGone(name);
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
