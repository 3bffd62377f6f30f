import type { Hop } from '../../playbooks/step.ts';
import type { Plan } from '../model/plan.ts';
import type { Settings } from '../settings/index.ts';
import { type Pace, type Stage, type Step, stepsOf } from '../model/stage.ts';
import { apiOutage } from './api-outage.ts';

/** Seconds, rounded from runs in the lab (docs/performance.md). Real downloads and slow pods add to them. */
const COST = {
  hop: 30,
  worker: 15,
  rehearsedHop: 20,
  fast: { kubeadm: 40, kubelet: 30 },
  plain: { kubeadm: 165, kubelet: 45 },
};

/** How many workers may be out of service at once. A percentage rounds down, to no less than one. */
export function windowSize(maxParallel: Settings['maxParallel'], workers: number): number {
  return typeof maxParallel === 'number'
    ? maxParallel
    : Math.max(1, Math.floor((parseFloat(maxParallel) * workers) / 100));
}

/** The time that these steps spend on a soak, which no pace changes. */
export const soakSecondsOf = (steps: readonly Step[]): number =>
  steps.reduce((sum, { action }) => sum + (action.type === 'soak' ? action.seconds : 0), 0);

const guessedFor = (steps: readonly Step[]): number =>
  steps.reduce((sum, { expectedSeconds = 0 }) => sum + expectedSeconds, 0);

/** What the lab takes for these steps of a stage, one after another, without a soak. */
export function secondsFor(steps: readonly Step[], pace: Pace, fastRestart: boolean): number {
  const cost = fastRestart ? COST.fast : COST.plain;
  const secondsOf = ({ restarts, action }: Step): number => {
    if (action.type === 'rehearse') return action.hops.length * COST.rehearsedHop;
    if (restarts === 'kubelet') return pace === 'window' ? COST.worker : cost.kubelet;
    return restarts ? cost.kubeadm : 0;
  };
  return steps.reduce((sum, step) => sum + secondsOf(step), guessedFor(steps));
}

export function estimate(stages: readonly Stage[], hop: Hop): Plan['estimate'] {
  const { nodeVersions, settings } = hop;
  const planes = nodeVersions.filter((each) => each.controlPlane).length;
  const stepsAt = (pace: Pace): Step[] => stepsOf(stages.filter((stage) => stage.pace === pace));
  const hops = stages.filter(({ kind }) => kind === 'first-gates').length;
  const canaries = stages.filter(({ pace }) => pace === 'window').length;
  const turns = stepsAt('window').filter(({ action }) => action.type === 'uncordon').length;
  const others = turns - canaries;
  const waves = canaries + Math.ceil(others / windowSize(settings.maxParallel, nodeVersions.length - planes));
  const isFast = settings.fastRestart !== false;
  return {
    seconds:
      hops * COST.hop +
      secondsFor(stepsAt('serial'), 'serial', isFast) +
      waves * (COST.worker + Math.round(guessedFor(stepsAt('window')) / Math.max(1, turns))) +
      soakSecondsOf(stepsAt('window')),
    apiDowntimeSeconds: apiOutage(stages, hop).seconds,
  };
}
