import { isControlPlane, isReady, isWindows, nameOf } from '../cluster/objects.ts';
import { unique } from '../base/collections.ts';
import type { LivePod } from '../model/objects/live.ts';
import type { Node } from '../model/objects/node.ts';
import { listOf } from '../base/words.ts';
import { isUnschedulable, nodeOf } from '../cluster/pod-state.ts';

/** How many nodes are probed besides those about to be touched. */
export const SAMPLE_SIZE = 10;
export const MOST_FOCUS = 40;

export interface ScopeChoice {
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
