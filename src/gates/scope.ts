import { unique } from '../base/collections.ts';
import { EXIT, UpgradeError } from '../base/errors.ts';
import { listOf } from '../base/words.ts';
import { byName, isControlPlane, isReady, isWindows, nameOf } from '../cluster/objects.ts';
import { isUnschedulable, nodeOf } from '../cluster/pod-state.ts';
import type { LivePod } from '../model/objects/live.ts';
import type { Node } from '../model/objects/node.ts';

/** How many nodes are probed besides those about to be touched. */
export const SAMPLE_SIZE = 10;
export const MOST_FOCUS = 40;

interface ScopeChoice {
  chosen: ReadonlySet<string>;
  focus: readonly string[];
  outOfService: readonly string[];
  /** The nodes as they were when the run began. */
  atStart: readonly Node[];
}

export interface Scope {
  /** The nodes that the gates judge. */
  judged: Node[];
  /** Those of them that traffic is sent from. */
  probed: Node[];
  leftOut: ReadonlySet<string>;
  /** Those of them that the caller named. */
  outOfService: Node[];
  /** Which nodes were left out, and why. */
  notes: string[];
}

/** Evenly spaced, so that a sample spans the racks and zones that names tend to follow. */
function spread(nodes: readonly Node[], size: number): Node[] {
  const step = Math.max(1, nodes.length / size);
  return Array.from({ length: size }, (_, index) => nodes[Math.floor(index * step)] ?? []).flat();
}

function sample(judged: readonly Node[], focus: readonly string[]): Node[] {
  if (judged.length <= SAMPLE_SIZE) return [...judged];
  const inFocus = new Set(focus.slice(0, MOST_FOCUS));
  // Drawn without regard to the focus, so that the same probe pods serve the whole run.
  const planes = judged.filter(isControlPlane).slice(0, 3);
  const workers = judged.filter((node) => !isControlPlane(node));
  const drawn = new Set([...planes, ...spread(workers, SAMPLE_SIZE - planes.length)]);
  return judged.filter((node) => inFocus.has(nameOf(node)) || drawn.has(node));
}

export function scopeOf(nodes: readonly Node[], { chosen, focus, outOfService, atStart }: ScopeChoice): Scope {
  // A node that stopped being Ready during this run may have failed because of the run, so it does not count as dead.
  const wasReady = new Set(atStart.filter(isReady).map(nameOf));
  const isDead = (node: Node): boolean => !isReady(node) && !chosen.has(nameOf(node)) && !wasReady.has(nameOf(node));
  const named = nodes.filter((node) => outOfService.includes(nameOf(node)));
  const reasons: [string, (node: Node) => boolean][] = [
    ['out of service', (node) => named.includes(node)],
    ['Windows', isWindows],
    ['not Ready, and not part of this upgrade', isDead],
  ];

  const leftOut = new Set<string>();
  const notes: string[] = [];
  for (const [reason, applies] of reasons) {
    const names = nodes.filter((node) => !leftOut.has(nameOf(node)) && applies(node)).map(nameOf);
    for (const name of names) leftOut.add(name);
    if (names.length > 0) notes.push(`Left out ${listOf(names, MOST_FOCUS)}: ${reason}.`);
  }

  const judged = nodes.filter((node) => !leftOut.has(nameOf(node)));
  return { judged, probed: sample(judged, unique(focus)), leftOut, outOfService: named, notes };
}

/** The pod is on a node that is out of service, or has nowhere to go while one is down. Waiting would not start it. */
export function waitsForNode(pod: LivePod, { outOfService }: Scope): boolean {
  return outOfService.some((node) => nameOf(node) === nodeOf(pod) || (isUnschedulable(pod) && !isReady(node)));
}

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
  const [current, original] = [byName(now), byName(atStart)];
  for (const name of names) stillThere(name, current.get(name), original.get(name));
}
