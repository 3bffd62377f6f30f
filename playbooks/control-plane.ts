import { addonWorkload, clusterConfiguration } from '../src/cluster/kubeadm/config.ts';
import { inChosenOrder, isBehind, kubeletsToMove, type NodeVersions } from '../src/cluster/node-versions.ts';
import { imageVersion, parseVersion } from '../src/cluster/versions.ts';
import type { Stage } from '../src/model/stage.ts';
import { keepingAddonEdits } from './addons.ts';
import { controlPlaneGate, gateBeforeHooks } from './gates.ts';
import { afterNodeHooks, beforeNodeHooks } from './hooks.ts';
import { configureKubelet, installKubeadm, kubeadmOptions, upgradeComponents, workarounds } from './kubeadm.ts';
import { drainAndFinish, takingOut } from './kubelet.ts';
import { type Hop, stage, type Task } from './step.ts';

export interface ControlPlaneMove {
  plane: NodeVersions;
  /** `configure`: its components have moved, and only its kubelet's settings may not have. */
  work: 'apply' | 'node' | 'configure';
}

/** kubeadm updates the add-ons last, so an old kube-proxy beside new API servers means that it was interrupted. */
function addonsWereMissed(hop: Hop): boolean {
  const { snapshot, nodeVersions, to } = hop;
  const { skipPhases } = kubeadmOptions(hop, nodeVersions[0]?.name ?? '');
  if (skipPhases?.some((phase) => phase.startsWith('addon'))) return false;
  if (clusterConfiguration(snapshot)?.proxy?.disabled) return false;
  if (nodeVersions.some((each) => each.controlPlane && isBehind(each.components, to))) return false;
  const proxy = addonWorkload(snapshot, 'kube-proxy');
  const version = imageVersion(proxy?.spec?.template?.spec?.containers?.[0]?.image);
  return version !== undefined && isBehind(version, to);
}

/** Whether `kubeadm upgrade apply` has recorded the target, which `kubeadm upgrade node` reads. */
function targetIsRecorded({ snapshot, nodeVersions, to }: Hop): boolean {
  const recorded = parseVersion(clusterConfiguration(snapshot)?.kubernetesVersion);
  return recorded
    ? !isBehind(recorded, to)
    : nodeVersions.some((each) => each.controlPlane && !isBehind(each.components, to));
}

export function controlPlaneMoves(hop: Hop): ControlPlaneMove[] {
  const kubelets = kubeletsToMove(hop.nodeVersions, hop.chosen, hop.to);
  const planes = inChosenOrder(hop.nodeVersions, hop.chosen).filter(
    (each) => each.controlPlane && hop.chosen.has(each.name),
  );
  const behind = planes.filter((plane) => isBehind(plane.components, hop.to));
  const unfinished = planes.filter((plane) => behind.includes(plane) || kubelets.includes(plane));
  // Where apply was interrupted, it runs again on the same node: the one whose API server has moved.
  const started = unfinished.find((plane) => !isBehind(plane.apiServer, hop.to));
  const leader = !targetIsRecorded(hop) || addonsWereMissed(hop) ? (started ?? unfinished[0]) : undefined;
  const followers = unfinished.filter((plane) => plane !== leader);
  return [
    ...(leader ? [{ plane: leader, work: 'apply' } as const] : []),
    ...followers.map((plane) => ({ plane, work: behind.includes(plane) ? 'node' : 'configure' }) as const),
  ];
}

function runKubeadm(hop: Hop, { plane: { name }, work }: ControlPlaneMove, isFirst: boolean): Task[] {
  const keepingEdits = (kubeadm: Task): Task[] => keepingAddonEdits(hop, kubeadm, isFirst ? '' : `-${name}`);
  return [
    installKubeadm(hop, name),
    ...workarounds(hop, name, 'beforeKubeadm'),
    ...(work === 'configure'
      ? keepingEdits(configureKubelet(hop, name, true))
      : [controlPlaneGate(hop, name), ...keepingEdits(upgradeComponents(hop, name, work))]),
  ];
}

/**
 * Every API server moves before any kubelet does, so a control plane has two turns. Each turn has its own pair of node
 * hooks, so that only one node is ever between them. One pair covers both turns if no other node comes in between.
 */
export function upgradeControlPlanes(
  hop: Hop,
  moves: readonly ControlPlaneMove[],
  drained: readonly NodeVersions[],
): Stage[] {
  const hasOnePair = (plane: NodeVersions): boolean => plane === moves.at(-1)?.plane && plane === drained[0];

  const components = moves.flatMap((move, index) => {
    const { name } = move.plane;
    const after = hasOnePair(move.plane) ? [] : afterNodeHooks(hop, name, { after: '-components' });
    const gate = after.length > 0 && move.work !== 'configure' ? [gateBeforeHooks(hop, name)] : [];
    return [...beforeNodeHooks(hop, name), ...runKubeadm(hop, move, index === 0), ...gate, ...after];
  });
  const kubelets = drained.flatMap((plane) => {
    const isSecondPair = !hasOnePair(plane) && moves.some((move) => move.plane === plane);
    const names = isSecondPair ? { before: '-kubelet' } : {};
    return [
      ...(hasOnePair(plane) ? [] : beforeNodeHooks(hop, plane.name, names)),
      ...drainAndFinish(hop, plane),
      ...afterNodeHooks(hop, plane.name, names),
    ];
  });
  const title = hop.maintenance?.size
    ? 'Drain and upgrade each control plane'
    : `${takingOut(hop)} each control plane, and upgrade its kubelet`;
  return [
    ...stage(
      { name: 'control-plane', title: 'Upgrade the control plane', kind: 'control-plane', hop: hop.to },
      components,
    ),
    ...stage({ name: 'control-plane-kubelets', title, kind: 'kubelets', hop: hop.to }, kubelets),
  ];
}
