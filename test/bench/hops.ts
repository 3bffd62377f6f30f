import type { Measurement } from './measurement.ts';
import { afterStage, byRunbook, fewestReady, onNewCluster, ratio } from './timed-upgrade.ts';

export async function run(): Promise<Measurement[]> {
  const ours = await onNewCluster('1.32.2', async () => ({
    patch: await afterStage('--to', '1.32.3', '--no-drain'),
    both: await afterStage('--to', '1.34.3'),
  }));
  const { patch, first, second } = await onNewCluster('1.32.2', async () => ({
    patch: await byRunbook('1.32.3'),
    first: await byRunbook('1.33.4'),
    second: await byRunbook('1.34.3'),
  }));
  return [
    ratio('Two minors, after `stage`', ours.both.seconds, first.seconds + second.seconds, 0.6),
    ratio('Their evictions', ours.both.evictions, first.evictions + second.evictions, 0.5, ''),
    ratio('A patch with `--no-drain`, after `stage`', ours.patch.seconds, patch.seconds, 0.5),
    ratio('Its evictions', ours.patch.evictions, patch.evictions, 0, ''),
    fewestReady(ours.patch, ours.both),
  ];
}
