import { nameOf } from '../cluster/objects.ts';
import { EXIT, UpgradeError } from '../base/errors.ts';
import type { Node } from '../model/objects/node.ts';

/** Kubernetes does not record who deleted a Node, so this only lists what to check. */
function whatToCheck(before: Node | undefined): string {
  const general = 'A person, an autoscaler or a cloud controller may have done that';
  return before?.spec?.providerID
    ? `${general}. Check that the instance ${before.spec.providerID} still exists`
    : `${general}. This Node had no provider ID, so a cloud controller can find it only by its name. ` +
        "If you run one, make the Node's name match the cloud's, or give the kubelet a --provider-id";
}

/** Stops the run if a Node is no longer the object that it was when the run began. */
export function stillThere(name: string, node: Node | undefined, before: Node | undefined): Node {
  const replaced = node && before?.metadata.uid !== undefined && node.metadata.uid !== before.metadata.uid;
  if (node && !replaced) return node;
  const [what, next] = replaced
    ? [', and has registered again without its labels, taints or cordon', 'put those back']
    : ['', 'restart its kubelet so that it registers again'];
  throw new UpgradeError(
    `The Node ${name} was deleted during the run${what}. ${whatToCheck(before)}; then ${next}. ` +
      'More: upgrade explain node-identity',
    EXIT.gate,
  );
}

export function assertStillThere(names: Iterable<string>, now: readonly Node[], atStart: readonly Node[]): void {
  const byName = (nodes: readonly Node[]): Map<string, Node> => new Map(nodes.map((node) => [nameOf(node), node]));
  const [current, original] = [byName(now), byName(atStart)];
  for (const name of names) stillThere(name, current.get(name), original.get(name));
}
