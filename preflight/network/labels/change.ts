import type { Node } from '../../../src/model/objects/node.ts';

export const MASTER = 'node-role.kubernetes.io/master';
export const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';
/** The release whose kubeadm drops the label and adds the new taint. */
export const RENAMED_IN = '1.24';

/** A node as kubeadm 1.24 leaves it. */
export function afterRename(node: Node): Node {
  const { [MASTER]: master, ...labels } = node.metadata.labels ?? {};
  if (master === undefined) return node;
  const taints = node.spec?.taints ?? [];
  const added = taints.some(({ key }) => key === MASTER) ? [{ key: CONTROL_PLANE, effect: 'NoSchedule' }] : [];
  return {
    ...node,
    metadata: { ...node.metadata, labels: { ...labels, [CONTROL_PLANE]: '' } },
    spec: { ...node.spec, taints: [...taints, ...added] },
  };
}

/** The nodes as they are, and as the upgrade leaves them. Past 1.24 the two are the same. */
export interface Change {
  before: Node[];
  after: Node[];
}

/** How many nodes a selector that names the old label matches. */
export interface Matches {
  before: number;
  after: number;
  differs: boolean;
}

export function matchesAcross({ before, after }: Change, matches: (node: Node) => boolean): Matches {
  const [was, will] = [before.map(matches), after.map(matches)];
  return {
    before: was.filter(Boolean).length,
    after: will.filter(Boolean).length,
    differs: was.some((matched, index) => matched !== will[index]),
  };
}
