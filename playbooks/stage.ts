import type { Standing } from '../src/model/standing.ts';
import { installFastRestart } from './fast-restart.ts';
import { type Hop, MINUTES, onNode, packagesOn, type Task } from './hop.ts';
import { pullImages } from './images.ts';
import { rehearsals } from './rehearse.ts';

function images(hop: Hop, { name, node }: Standing): Task {
  return onNode(name, {
    name: 'images',
    title: `Pull the ${hop.to} images on ${name}`,
    why: 'With the images at hand, a component is away for its restart only, and not for a download as well.',
    ...pullImages(hop.snapshot, node, hop.to, hop.settings),
    timeoutSeconds: 30 * MINUTES,
    check: 'images',
  });
}

function stageNode(hop: Hop, standing: Standing): Task[] {
  const { name, node, controlPlane } = standing;
  const download = onNode(name, {
    name: 'download',
    title: `Download the ${hop.to} packages on ${name}`,
    why: 'Nothing restarts yet, so a missing package or a slow mirror costs nothing now.',
    ...packagesOn(hop, name).stage,
    detached: true,
    timeoutSeconds: 30 * MINUTES,
  });
  const trials = rehearsals(hop.snapshot, node, hop.to, hop.settings).map(({ id, ...trial }) =>
    onNode(name, { name: id, ...trial }),
  );
  return [download, ...trials, ...(controlPlane ? [images(hop, standing), ...installFastRestart(hop, name)] : [])];
}

/** All that can fail for free: downloads, and a trial of the target's own programs. */
export function stage(hop: Hop, nodes: readonly Standing[]): Task[] {
  return nodes.flatMap((each) => stageNode(hop, each)).map((task) => ({ ...task, pace: 'together' }));
}

/** Workers pull their images while kubeadm works on the control plane. */
export function stageInBackground(hop: Hop, workers: readonly Standing[]): Task[] {
  return workers.map((worker) => ({ ...images(hop, worker), pace: 'background' }));
}
