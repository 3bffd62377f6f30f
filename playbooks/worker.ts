import { lines, sh } from '../src/base/shell.ts';
import { kubeletIsDue, type NodeVersions } from '../src/cluster/node-versions.ts';
import { PENDING_TAINT } from '../src/model/marks.ts';
import type { Stage } from '../src/model/stage.ts';
import { soak } from './gates.ts';
import { afterNodeHooks, beforeNodeHooks } from './hooks.ts';
import { configureForSkippedMinors, configureKubelet, installKubeadm, workarounds } from './kubeadm.ts';
import { drainAndFinish, takingOut } from './kubelet.ts';
import { type Hop, stage, type Task } from './step.ts';

const TAINT = `${PENDING_TAINT}:PreferNoSchedule`;

function steer(nodes: string[]): Task {
  return {
    name: 'steer',
    title: 'Steer pods away from the workers that are still to be drained',
    why: 'Evicted pods then prefer nodes that are done, so most of them move only once.',
    command: sh`kubectl taint --overwrite node ${nodes} ${TAINT}`,
    guide: [],
    action: { type: 'steer', nodes },
  };
}

/** The uncordon also lifts the steering taint. */
function withTaintRemoval(task: Task, node: string): Task {
  if (task.action.type !== 'uncordon') return task;
  return { ...task, command: lines(sh`kubectl taint node ${node} ${TAINT}-`, task.command) };
}

const runKubeadm = (hop: Hop, node: string): Task[] => [
  installKubeadm(hop, node),
  ...workarounds(hop, node, 'beforeKubeadm'),
  configureKubelet(hop, node, false),
];

/** kubeadm supports no cluster that is newer than itself, so this comes before the control plane leaves its minor. */
export function configureWorkers(hop: Hop): Stage[] {
  return stage(
    {
      name: 'skipped-minors',
      title: "Update the workers' settings for the minor that their kubelets skip",
      kind: 'kubelets',
      hop: hop.to,
      pace: 'together',
    },
    hop.nodeVersions.flatMap(({ name }) => configureForSkippedMinors(hop, name)),
  );
}

export function upgradeWorkers(hop: Hop, workers: readonly NodeVersions[]): Stage[] {
  // With two workers or fewer, an evicted pod has no choice to make.
  const steered = workers.length > 2 && hop.settings.drain !== false;
  const routines = workers.flatMap((worker, index) =>
    [
      ...beforeNodeHooks(hop, worker.name),
      ...(kubeletIsDue(worker, hop.to) ? runKubeadm(hop, worker.name) : []),
      ...drainAndFinish(hop, worker),
      ...afterNodeHooks(hop, worker.name),
      ...(index === 0 ? soak(hop, worker.name) : []),
    ].map((task) => (steered ? withTaintRemoval(task, worker.name) : task)),
  );
  const common = { kind: 'kubelets', hop: hop.to } as const;
  const steering = steered ? [steer(workers.map(({ name }) => name))] : [];
  return [
    ...stage({ ...common, name: 'steer', title: 'Steer pods towards upgraded workers' }, steering),
    ...stage(
      { ...common, name: 'workers', title: `${takingOut(hop)} and upgrade each worker`, pace: 'window' },
      routines,
    ),
  ];
}
