import { lines } from '../../src/base/shell.ts';
import { count, listOf } from '../../src/base/words.ts';
import { indexWorkloads, workloadRef } from '../../src/forecast/owners.ts';
import { whyNoSurge } from '../../src/forecast/surge.ts';
import { Volumes } from '../../src/forecast/volumes.ts';
import type { Check, CheckContext } from '../check.ts';
import { aboutRisks, objectsOf, risksOf, type Risks } from './fates.ts';

function fixFor(risks: Risks, { snapshot: { resources }, settings }: CheckContext): string {
  const [workloads, volumes] = [indexWorkloads(resources), new Volumes(resources)];
  const obstacles = new Map(
    risks.map(({ fate: { pod }, outage }) => {
      const noRoom = settings.surge || outage?.untilNodeIsBack ? 'there is no room for one' : undefined;
      return [workloadRef(pod), whyNoSurge(pod, workloads.get(workloadRef(pod)), volumes) ?? noRoom];
    }),
  );
  const excluded = [...obstacles].filter(([, why]) => why).map(([workload, why]) => `${workload} (${why})`);
  const surgeHelps = excluded.length < obstacles.size;
  return lines(
    surgeHelps
      ? 'Add --surge, and each Deployment first gets a Ready extra pod on another node.'
      : 'Run a second replica on another node, or choose a time when they may be down.',
    (surgeHelps || settings.surge) && excluded.length > 0 && `An extra pod is not possible for ${listOf(excluded, 3)}.`,
  );
}

export const serviceOutage: Check = {
  id: 'service-outage',
  title: 'Services that a drain would leave with no endpoint',
  looksAt:
    "Counts each Service's Ready pods through every drain, and judges how long a gap would last from how long its pod took to start.",
  why: 'A drain keeps the last Ready pod of a workload while a replacement is starting, but a single replica has no such replacement, and one that fits on no other node waits for its own.',
  fix: 'Add --surge, which starts an extra pod first, or run a second replica on another node.',
  needs: ['nodes', 'pods'],
  uses: ['services'],
  run: (context) =>
    aboutRisks(context, risksOf(context, 'outage'), (risks) => ({
      message: `${count(objectsOf(risks).length, 'Service')} would have no ready endpoint during a drain`,
      impact: 'Requests fail until a replacement is Ready.',
      fix: fixFor(risks, context),
    })),
};
