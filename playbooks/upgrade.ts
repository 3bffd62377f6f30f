import { inChosenOrder, kubeletsToMove, type NodeVersions } from '../src/cluster/node-versions.ts';
import type { Stage } from '../src/model/stage.ts';
import { backUp, copyBesideRehearsal } from './backup.ts';
import { type ControlPlaneMove, controlPlaneMoves, upgradeControlPlanes } from './control-plane.ts';
import { download, downloadAhead } from './download.ts';
import { firstGates, lastGates } from './gates.ts';
import { prepareMaintenance } from './maintenance.ts';
import { rehearse } from './rehearsal.ts';
import { type Hop, skippedBy, stage } from './step.ts';
import { configureWorkers, upgradeWorkers } from './worker.ts';

export function firstGatesStage(hop: Hop): Stage[] {
  return stage({ name: 'first-gates', title: 'Run the gates', kind: 'first-gates', hop: hop.to }, [firstGates(hop)]);
}

export function lastGatesStage(hop: Hop): Stage[] {
  return stage({ name: 'last-gates', title: 'Run the gates again', kind: 'last-gates', hop: hop.to }, [lastGates(hop)]);
}

interface Work {
  planes: ControlPlaneMove[];
  kubelets: Set<NodeVersions>;
  touched: NodeVersions[];
  /** Those, and the workers that need only the hop's images. */
  downloading: NodeVersions[];
}

function workOf(hop: Hop): Work {
  const { nodeVersions, chosen, to, skipsThisMinor } = hop;
  const planes = controlPlaneMoves(hop);
  const kubelets = new Set(kubeletsToMove(nodeVersions, chosen, to).filter(({ name }) => !skipsThisMinor.has(name)));
  const isTouched = (each: NodeVersions): boolean =>
    kubelets.has(each) || planes.some((move) => move.plane === each) || skippedBy(hop, each.name).length > 0;
  const downloading = nodeVersions.filter((each) => isTouched(each) || skipsThisMinor.has(each.name));
  return { planes, kubelets, touched: nodeVersions.filter(isTouched), downloading };
}

/** All of an upgrade that restarts nothing and can be done days ahead. */
export function stageAhead(first: Hop, later: readonly Hop[]): Stage[] {
  const downloads = (hop: Hop): Stage[] => [
    ...prepareMaintenance(hop),
    ...downloadAhead(hop, workOf(hop).downloading, hop === first),
  ];
  return [
    ...downloads(first),
    ...rehearse(
      first,
      later.map(({ to }) => to),
    ),
    ...later.flatMap(downloads),
  ];
}

/** The whole order of one hop. It holds only what is still to do, so a finished hop has no stages. */
export function upgradeHop(hop: Hop, later: readonly string[] = []): Stage[] {
  const { planes, kubelets, touched, downloading } = workOf(hop);
  const drained = inChosenOrder(hop.nodeVersions, hop.chosen).filter(
    (each) => kubelets.has(each) || hop.maintenance?.has(each.name),
  );
  if (touched.length === 0 && drained.length === 0) return [];

  const workers = drained.filter((each) => !each.controlPlane);
  const drainedPlanes = drained.filter((each) => each.controlPlane);
  const restartsPlanes = planes.some((move) => move.work !== 'configure');
  return [
    ...firstGatesStage(hop),
    ...prepareMaintenance(hop),
    ...download(hop, downloading, restartsPlanes),
    ...(restartsPlanes ? copyBesideRehearsal(hop) : []),
    ...rehearse(hop, later),
    ...backUp(hop, touched, restartsPlanes),
    ...configureWorkers(hop),
    ...upgradeControlPlanes(hop, planes, drainedPlanes),
    ...upgradeWorkers(hop, workers),
    ...lastGatesStage(hop),
  ];
}
