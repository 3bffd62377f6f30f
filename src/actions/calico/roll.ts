/** Brings Calico's pods to the new objects under the gates, or back to the old ones. */
import { EXIT, messageOf, UpgradeError } from '../../base/errors.ts';
import { lines } from '../../base/shell.ts';
import { listOf } from '../../base/words.ts';
import { counterpart, isPermission, isWorkload, podSpecOf, type Tree } from '../../cluster/calico/objects.ts';
import { agentVersion, findCni } from '../../cluster/cni/agent.ts';
import { imageVersion, parseVersion } from '../../cluster/versions.ts';
import { nodeOf, isRolledOut } from '../../cluster/pod-state.ts';
import { remove } from '../../gates/probes/remove.ts';
import { objects, objectsOnce, refTo } from '../../kube/objects.ts';
import { rolloutProgress, waitForRollout } from '../../kube/rollout.ts';
import { waitFor } from '../../kube/wait.ts';
import { CALICO_RECORD } from '../../model/calico.ts';
import { type GateId, upgradeGates } from '../../model/gate.ts';
import { PROBE_LABEL } from '../../model/marks.ts';
import type { Installation } from '../../model/objects/network.ts';
import type { NewObject } from '../../model/remedy.ts';
import { SAVED_MOVE, type SavedMove } from '../../state/calico.ts';
import type { StepContext } from '../context.ts';
import { failedGates } from '../gates.ts';
import { replaceAgents } from './agents.ts';
import { restorePolicyNames } from './policy-names.ts';
import { towards, write, writeAll } from './write.ts';

/** It moves last, since from 3.32 it renames policies as soon as calico-node is rolled out, at whatever version. */
const CONTROLLERS = 'calico-kube-controllers';
const TRAFFIC: GateId[] = ['dns', 'api-service', 'pod-network'];
const ROUND_SECONDS = 3;
/** In gate time-outs. The operator's pods pull their images as they start. */
const OPERATOR_PATIENCE = 3;

const ofKind = (objects: readonly NewObject[], kind: string): NewObject[] =>
  objects.filter((each) => each.kind === kind);

async function gate(context: StepContext, wanted: GateId[], focus: string[] = [], quiet = false): Promise<void> {
  const { gates, signal, onWait, emit, step } = context;
  const results = await (
    await gates()
  ).cluster(wanted, { focus, outOfService: [...context.outOfService], signal, onWait });
  const failed = failedGates(results);
  if (failed.length > 0 || !quiet) emit({ type: 'gates', step: step.id, results });
  if (failed.length === 0) return;
  const where = focus.length > 0 ? ` after ${listOf(focus, 3)}` : '';
  throw new UpgradeError(`The ${listOf(failed)} gate${failed.length > 1 ? 's' : ''} failed${where}.`);
}

/** A probe that the old plugin gave its address says nothing of the new one. The gates start another. */
async function renewProbes({ kube }: StepContext, nodes?: readonly string[]): Promise<void> {
  const api = objects({ kube });
  const probes = await api.list('pods', { labelSelector: PROBE_LABEL });
  const due = probes.filter((pod) => nodes?.includes(nodeOf(pod)) ?? true);
  await Promise.all(due.map((pod) => remove(api, 'pods', pod)));
}

/** Until no old pod is left either: Typha takes minutes to hand its agents over, and needs its permissions meanwhile. */
async function awaitDeployments(
  manifest: readonly NewObject[],
  { kube, settings, signal, onWait }: StepContext,
): Promise<void> {
  for (const object of ofKind(manifest, 'Deployment')) {
    const seconds = settings.gateTimeoutSeconds + Number(podSpecOf(object).terminationGracePeriodSeconds ?? 30);
    await waitForRollout(kube, { ...object.metadata, resource: 'deployments' }, { seconds, signal, onWait });
  }
}

/** What is still to happen before the operator has brought Calico to `version`. */
async function operatorProgress(
  { kube, signal }: StepContext,
  version: string | undefined,
): Promise<string | undefined> {
  const api = objectsOnce(kube, signal);
  const [daemonSets, installation] = await Promise.all([
    api.list('daemonSets'),
    api.get({ resource: 'installations', name: 'default' }),
  ]);
  const cni = findCni(daemonSets);
  const isOther = (found: string | undefined): boolean => found !== undefined && found !== version;
  if (!cni || isOther(agentVersion(cni))) return `the operator has not begun to roll Calico ${version} out`;
  const { updatedNumberScheduled = 0, desiredNumberScheduled = 0 } = cni.agent.status ?? {};
  if (!isRolledOut(cni.agent))
    return `calico-node is new on ${updatedNumberScheduled} of ${desiredNumberScheduled} nodes, and not Ready on all`;
  const controllers = { resource: 'deployments', namespace: cni.agent.metadata.namespace, name: CONTROLLERS } as const;
  if (isOther(imageVersion((await api.get(controllers))?.spec?.template?.spec?.containers?.[0]?.image)))
    return `the operator has not changed ${CONTROLLERS} to ${version} yet`;
  const progress = await rolloutProgress(api, controllers);
  if (progress) return progress;
  const reported = parseVersion(installation?.status?.calicoVersion);
  return isOther(reported) ? `the Installation still reports Calico ${reported}` : undefined;
}

/** The operator sets its own pace, so the traffic is tried in rounds beside it. */
async function awaitOperator(
  context: StepContext,
  version: string | undefined,
  eachRound?: () => Promise<void>,
): Promise<void> {
  const { settings, signal, onWait } = context;
  const seconds = OPERATOR_PATIENCE * settings.gateTimeoutSeconds;
  async function poll(): Promise<string | undefined> {
    const progress = await operatorProgress(context, version);
    if (progress !== undefined) await eachRound?.();
    return progress;
  }
  await waitFor(poll, { seconds, signal, onWait, pollSeconds: ROUND_SECONDS, restartsOnProgress: true });
}

/** Writes a DaemonSet with this update strategy, whatever it has now. */
function writeAgents(
  { kube }: StepContext,
  to: NewObject,
  from: readonly NewObject[],
  updateStrategy: unknown,
): Promise<void> {
  return write(kube, to, (live) => {
    const merged = towards(to, from)(live);
    return merged && { ...merged, spec: { ...(merged.spec as Tree), updateStrategy } };
  });
}

const HELD = { type: 'OnDelete' };
const strategyOf = (daemonSet: NewObject): unknown => (daemonSet.spec as Tree).updateStrategy;

/** The settings, then the Deployments: a new Typha serves old agents, and the other way round is not promised. */
function writeAllButAgents({ kube }: StepContext, to: readonly NewObject[], from: readonly NewObject[]): Promise<void> {
  const settings = to.filter((each) => !isPermission(each) && !isWorkload(each));
  return writeAll(kube, [...settings, ...ofKind(to, 'Deployment')], from);
}

async function rollForward({ to, before, after }: SavedMove, context: StepContext): Promise<void> {
  const { kube, settings, signal, onWait } = context;
  const all = upgradeGates(settings);
  const daemonSets = ofKind(after, 'DaemonSet');
  const last = ofKind(after, 'Deployment').filter((each) => each.metadata.name === CONTROLLERS);
  const first = after.filter((each) => !last.includes(each));
  await writeAllButAgents(context, first, before);
  await awaitDeployments(first, context);
  if (daemonSets.length === 0) await awaitOperator(context, to, () => gate(context, TRAFFIC, [], true));
  for (const daemonSet of daemonSets) {
    await writeAgents(context, daemonSet, before, HELD);
    const prove = async (nodes: string[]): Promise<void> => {
      await renewProbes(context, nodes);
      await gate(context, all, nodes, true);
    };
    await replaceAgents(kube, daemonSet, { seconds: settings.gateTimeoutSeconds, signal, onWait, prove });
    await writeAgents(context, daemonSet, before, strategyOf(daemonSet));
  }
  await writeAll(kube, last, before);
  await awaitDeployments(last, context);
  if (daemonSets.length === 0) await renewProbes(context);
  await gate(context, all);
}

/** Not even Ctrl-C or the end of the window stops this: the network may be down until it is done. */
export async function putBack(move: SavedMove, given: StepContext): Promise<string[]> {
  const context = { ...given, signal: new AbortController().signal };
  const { kube, settings, onWait } = context;
  const { from, before, after } = move;
  const daemonSets = ofKind(before, 'DaemonSet');
  await SAVED_MOVE.write(objects({ kube }), { ...move, back: true });
  await writeAllButAgents(context, before, after);
  for (const daemonSet of daemonSets) {
    await writeAgents(context, daemonSet, after, HELD);
    await replaceAgents(kube, daemonSet, { seconds: settings.gateTimeoutSeconds, onWait });
    await writeAgents(context, daemonSet, after, strategyOf(daemonSet));
  }
  await awaitDeployments(before, context);
  if (daemonSets.length === 0) await awaitOperator(context, from);
  const problems = await restorePolicyNames(move, context);
  // Only now is no new pod left that needs the new permissions.
  await writeAll(kube, before.filter(isPermission), after);
  for (const created of after.filter((each) => !counterpart(each, before) && each.kind !== 'Namespace'))
    await objects({ kube }).delete(refTo(created));
  await SAVED_MOVE.remove(objects({ kube }));
  return problems;
}

async function outcomeOfPuttingBack(move: SavedMove, context: StepContext): Promise<string> {
  let problems: string[];
  try {
    problems = await putBack(move, context);
  } catch (error) {
    return `Putting Calico ${move.from} back failed too: ${messageOf(error)}\nThe next \`upgrade apply\` goes on with that. The old objects are in the ConfigMap kube-system/${CALICO_RECORD}.`;
  }
  try {
    await renewProbes(context);
    await gate(context, upgradeGates(context.settings));
    return lines(`Calico ${move.from} is back, and the gates pass again. No CRD was deleted.`, ...problems);
  } catch (error) {
    return lines(
      `Calico ${move.from} is back, but is not proven: ${messageOf(error)}`,
      ...problems,
      'See: upgrade verify',
    );
  }
}

export async function roll(move: SavedMove, context: StepContext): Promise<void> {
  const { signal, emit } = context;
  try {
    await rollForward(move, context);
  } catch (error) {
    if (signal.aborted) {
      emit({
        type: 'notice',
        level: 'warning',
        message: `Calico is part of the way to ${move.to}. The next \`upgrade apply\` finishes that first.`,
      });
      throw error;
    }
    const problem = `Calico ${move.to} did not come up well. ${messageOf(error)}`;
    emit({ type: 'notice', level: 'warning', message: `${problem} Putting the old objects back.` });
    throw new UpgradeError(lines(problem, await outcomeOfPuttingBack(move, context)), EXIT.gate, { cause: error });
  }
}
