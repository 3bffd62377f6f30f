import type { Measurement } from './measurement.ts';
import { afterStage, byRunbook, byUpgrade, fewestReady, onNewCluster, ratio } from './timed-upgrade.ts';

export async function run(): Promise<Measurement[]> {
  const plain = await onNewCluster('1.32.3', () => byUpgrade('--to', '1.33.4'));
  const staged = await onNewCluster('1.32.3', () => afterStage('--to', '1.33.4'));
  const runbook = await onNewCluster('1.32.3', () => byRunbook('1.33.4'));
  return [
    ratio('One minor, with the rehearsal', plain.seconds, runbook.seconds, 0.85),
    ratio('Its API downtime', plain.downtime, runbook.downtime, 0.33),
    ratio('One minor, after `stage`', staged.seconds, runbook.seconds, 0.65),
    ratio('Its API downtime', staged.downtime, runbook.downtime, 0.33),
    fewestReady(plain, staged),
  ];
}
