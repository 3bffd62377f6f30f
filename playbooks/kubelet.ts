import { lines, sh } from '../src/base/shell.ts';
import { duration } from '../src/base/words.ts';
import { checkIgnoredBy } from '../src/cluster/ignore.ts';
import { isBehind, kubeletIsDue, type NodeVersions } from '../src/cluster/node-versions.ts';
import { isCordonedByUs } from '../src/cluster/objects.ts';
import { minorNumber, minorOf, minorsBetween } from '../src/cluster/versions.ts';
import { limitsOf, relaxedAmong, usualLimitsOf } from '../src/forecast/relaxed.ts';
import { DRAINING_SUFFIX, MAINTENANCE_ONLY } from '../src/model/marks.ts';
import type { Resources } from '../src/model/objects/catalog.ts';
import type { Budget } from '../src/model/objects/workloads.ts';
import { holderOfBackup } from './backup.ts';
import { drainByHand, uncordonByHand } from './drain-by-hand.ts';
import { helperValues } from './fast-restart.ts';
import { gatesBeforeDrain, nodeGate } from './gates.ts';
import { hooks, markHooksDue } from './hooks.ts';
import { rollbackThrough, workarounds } from './kubeadm.ts';
import { installMaintenance, markDrained, rebootIfDue } from './maintenance.ts';
import { packageFactsOf, Packages, STAGING_DIR } from './packages.ts';
import { type Hop, onNode, restoringService, type Task, typed, MINUTES } from './step.ts';

/** Relaxes each budget that has a fix before a drain by hand, and puts it back afterwards. */
function relaxingBudgets({ budgets }: Resources, drain: string): string {
  const relaxed = relaxedAmong(budgets);
  const patch = ({ metadata: { namespace = 'default', name } }: Budget, limits = ''): string =>
    sh`kubectl -n ${namespace} patch pdb ${name} --type merge -p ${limits}`;
  return lines(
    ...relaxed.map((budget) => patch(budget, limitsOf(budget))),
    drain,
    ...relaxed.map((budget) => patch(budget, usualLimitsOf(budget))),
  );
}

export function drain(hop: Pick<Hop, 'snapshot' | 'settings' | 'to' | 'moves'>, node: string): Task {
  const { snapshot, settings, to, moves } = hop;
  const flags = [
    '--ignore-daemonsets',
    ...(settings.deleteEmptyDirData ? ['--delete-emptydir-data'] : []),
    ...(settings.force ? ['--force'] : []),
  ];
  const command = sh`kubectl drain ${node} ${flags}`;
  const skipsStuckPods = Object.keys(settings.ignore).some((value) => checkIgnoredBy(value) === 'slow-termination');
  const skip = skipsStuckPods ? ' --skip-wait-for-delete-timeout=1' : '';
  return {
    name: 'drain',
    node,
    title: `Drain ${node}`,
    why: `${to === MAINTENANCE_ONLY ? 'Maintenance' : 'Another kubelet'} may restart every container on its node, so the pods move first, as fast as their budgets allow.`,
    command: relaxingBudgets(
      snapshot.resources,
      `${command} --timeout=${duration(settings.drainTimeoutSeconds)}${skip}`,
    ),
    guide: relaxingBudgets(snapshot.resources, command).split('\n'),
    action: { type: 'drain', version: to },
    moves: moves.get(node),
  };
}

export const takingOut = ({ settings }: Hop): string => (settings.drain === false ? 'Cordon' : 'Drain');

export function cordon({ to }: Hop, node: string): Task {
  return {
    name: 'cordon',
    node,
    title: `Cordon ${node}, and leave its pods there`,
    why: 'Within a minor, a kubelet takes over the running containers. No new pod should have to wait for it while it restarts.',
    ...typed(sh`kubectl cordon ${node}`),
    action: { type: 'cordon', version: to },
  };
}

export function uncordon({ name, node }: NodeVersions): Task {
  const common = { name: 'uncordon', node: name, action: { type: 'uncordon' } } as const;
  if (node.spec?.unschedulable && !isCordonedByUs(node)) {
    const why = 'It was cordoned before the upgrade, so it stays that way.';
    return { ...common, title: `Leave ${name} cordoned`, why, ...typed(sh`kubectl get node ${name}`) };
  }
  const why = 'Pods may be scheduled on it again.';
  return { ...common, title: `Uncordon ${name}`, why, ...typed(sh`kubectl uncordon ${name}`) };
}

/** The rollback for a node whose kubelet fails, where a backup has one. */
function rollbackAdvice(hop: Hop, { name, controlPlane, kubelet }: NodeVersions): string | undefined {
  if (controlPlane) {
    const backsUp = hop.nodeVersions.some((each) => each.controlPlane && isBehind(each.components, hop.to));
    if (!backsUp && !holderOfBackup(hop)) return undefined;
    return `Or take the cluster back, with all its data:\n  ${rollbackThrough(hop, name)}`;
  }
  const old = isBehind(kubelet, hop.to) ? 'kubelet' : 'kubeadm and settings';
  return `Or take this worker back to its old ${old}:\n  ${sh`upgrade rollback --node ${name}`}`;
}

function failureAdvice({ settings }: Hop, { name, controlPlane }: NodeVersions, rollback?: string): string {
  const state = settings.drain === false ? 'cordoned with its pods on it' : 'drained and cordoned';
  return lines(
    `${name} is ${state}, and no more nodes are started. Fix the cause on it, and run the same command again.`,
    rollback,
    controlPlane ? undefined : 'If the node is lost, continue by naming the other nodes with --node.',
  );
}

/** A kubelet that someone has taken past the target keeps its version, and only restarts. */
const kubeletAfter = ({ to }: Hop, { kubelet = to }: NodeVersions): string =>
  to === minorOf(to) || !isBehind(to, kubelet) ? to : kubelet;

export function restartKubelet(hop: Hop, name: string): Task {
  const running = hop.nodeVersions.find((each) => each.name === name)?.kubelet;
  const values = {
    STAGING: STAGING_DIR,
    MINOR: minorNumber(hop.to),
    KIND: running && minorOf(running) === minorOf(hop.to) ? 'patch' : 'kubelet',
    ...helperValues(hop, name),
  };
  const task = onNode(name, {
    name: 'restart-kubelet',
    title: `Restart the kubelet on ${name}`,
    why: 'The program and the settings on its disk take effect only now.',
    script: { name: 'upgrade/restart-kubelet', values },
    guide: ['systemctl daemon-reload', 'systemctl restart kubelet'],
    timeoutSeconds: 15 * MINUTES,
  });
  return { ...task, restarts: 'kubelet' };
}

function installKubelet(hop: Hop, versions: NodeVersions): Task[] {
  const { snapshot, to, settings } = hop;
  const { name } = versions;
  const install = onNode(name, {
    name: 'install-kubelet',
    title: `Install kubelet and kubectl ${to} on ${name}`,
    why: 'Every API server has moved, so this kubelet may follow.',
    ...new Packages(packageFactsOf(snapshot, name), to, settings).install(['kubelet', 'kubectl']),
  });
  const ifItFails = failureAdvice(hop, versions, rollbackAdvice(hop, versions));
  return [
    ...(kubeletAfter(hop, versions) === to ? [{ ...install, ifItFails }] : []),
    ...[...minorsBetween(versions.kubelet ?? to, to), to].flatMap((each) =>
      workarounds({ ...hop, to: each }, name, 'beforeKubelet'),
    ),
    { ...restartKubelet(hop, name), ifItFails },
  ];
}

/** From a drained node to one that is back in service. With `keepsKubelet`, it is drained for `--with` alone. */
export function finishDrainedNode(hop: Hop, versions: NodeVersions, keepsKubelet = false): Task[] {
  const { name, controlPlane, kubelet = hop.to } = versions;
  const advised = (tasks: Task[]): Task[] =>
    tasks.map((task) => ({ ...task, ifItFails: failureAdvice(hop, versions) }));
  const gate = {
    ...nodeGate(hop, name, keepsKubelet ? kubelet : kubeletAfter(hop, versions), controlPlane),
    ifItFails: failureAdvice(hop, versions, keepsKubelet ? undefined : rollbackAdvice(hop, versions)),
  };
  const installs = [...advised(installMaintenance(hop, name)), ...(keepsKubelet ? [] : installKubelet(hop, versions))];
  const reboot = advised(rebootIfDue(hop, versions));
  // A restarted kubelet may replace etcd some seconds later, and a reboot must not interrupt that.
  const gatesTwice = controlPlane && installs.length > 0 && reboot.length > 0;
  const tasks: Task[] = [
    ...installs,
    ...(gatesTwice ? [{ ...gate, name: 'restart-gate', title: `Node gate for ${name}, before it reboots` }] : []),
    ...reboot,
    gate,
    ...markHooksDue(hop, name),
    uncordonByHand(hop, uncordon(versions)),
  ];
  return tasks.map(restoringService);
}

/** The routine that control planes and workers share, once kubeadm has run on the node if it has to. */
export function drainAndFinish(hop: Hop, versions: NodeVersions): Task[] {
  const { name } = versions;
  const keepsKubelet = !kubeletIsDue(versions, hop.to);
  const goingTo = keepsKubelet ? MAINTENANCE_ONLY : hop.to;
  // A rerun takes the new kubelet on disk as the sign that the drain has ended. One that came by hand is no such sign.
  const hasKubelet =
    !keepsKubelet && !isBehind(hop.snapshot.hosts?.[name]?.binaries?.kubelet ?? versions.kubelet, hop.to);
  const draining = { ...hop, to: hasKubelet ? hop.to + DRAINING_SUFFIX : goingTo };
  return [
    ...hooks(hop, 'beforeDrain', name),
    gatesBeforeDrain(hop, name),
    hop.settings.drain === false ? cordon(hop, name) : drainByHand(hop, name, drain(draining, name)),
    ...hooks(hop, 'afterDrain', name).map(restoringService),
    ...(hop.maintenance?.has(name) || hasKubelet ? [restoringService(markDrained(name, goingTo))] : []),
    ...finishDrainedNode(hop, versions, keepsKubelet),
  ];
}
