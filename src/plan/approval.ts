import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { unique } from '../base/collections.ts';
import { EXIT, UpgradeError } from '../base/errors.ts';
import { redactText } from '../base/redact.ts';
import { lines } from '../base/shell.ts';
import {
  type Approval,
  APPROVAL_FORMAT,
  APPROVAL_KIND,
  DIGESTED_SETTINGS,
  UNSAVED_SETTINGS,
} from '../model/approval.ts';
import type { Plan } from '../model/plan.ts';
import type { Settings } from '../model/settings.ts';
import type { Stage, Step } from '../model/stage.ts';
import type { NodeChoice } from './choose-nodes.ts';

const MOST_SHOWN = 20;
export const OF_NO_CLUSTER =
  'The approved plan does not say which cluster it is for. Save it from the live cluster, or from its snapshot.';

/** A local script begins by entering the config's folder, which is another on another machine. */
const portable = (key: string, value: unknown): unknown =>
  (key === 'run' || key === 'target') && typeof value === 'string' ? value.replace(/^cd .*\n/, '') : value;

function storable(all: Settings): Pick<Approval, 'settings' | 'digests'> {
  const unsaved: string[] = [...DIGESTED_SETTINGS, ...UNSAVED_SETTINGS];
  const digests = DIGESTED_SETTINGS.filter((key) => Object.keys(all[key] ?? {}).length > 0).map((key) => [
    key,
    createHash('sha256').update(JSON.stringify(all[key], portable)).digest('hex'),
  ]);
  const plain = Object.entries(all).filter(([key]) => !unsaved.includes(key));
  return { settings: Object.fromEntries(plain) as Approval['settings'], digests: Object.fromEntries(digests) };
}

/** Pods come and go under new names, so a blocker is known by its other objects. */
function ignoredBlockers({ findings }: Pick<Plan, 'findings'>): string[] {
  const named = findings
    .filter(({ lowered }) => lowered)
    .flatMap(({ check, objects, nodes }) => {
      const subjects = objects.length > 0 ? objects.filter((object) => !object.startsWith('Pod/')) : nodes;
      return [check, ...subjects.map((subject) => `${check} ${subject}`)];
    });
  return unique(named);
}

const commandsOf = ({ script, guide }: Step): string[] => (script ? guide.map(redactText) : []);

export function approvalOf(plan: Plan, scope: NodeChoice, settings: Settings, fromFlags: string[]): Approval {
  return {
    kind: APPROVAL_KIND,
    formatVersion: APPROVAL_FORMAT,
    cluster: { time: new Date().toISOString(), ...plan.cluster, id: plan.clusterId },
    from: plan.from,
    to: plan.to,
    hops: plan.hops,
    nodes: scope.nodes,
    selector: scope.selector,
    ...storable(settings),
    fromFlags,
    ignoredBlockers: ignoredBlockers(plan),
    steps: plan.steps.map((step) => ({ id: step.id, node: step.node, title: step.title, commands: commandsOf(step) })),
  };
}

/** Reasons are for people, and the folder of the copy belongs to the machine that runs. */
function comparable({ kubeadm, ignore, backupCopy, ...rest }: Approval['settings']): Record<string, unknown> {
  const ignored = Object.keys(ignore).toSorted();
  return { ...rest, ...kubeadm, ignore: ignored, backupCopy: backupCopy === undefined ? undefined : 'a folder' };
}

function changedSettings(approval: Approval, all: Settings): string[] {
  const { settings, digests } = storable(all);
  const [approved, now] = [comparable(approval.settings), comparable(settings)];
  const shown = (value: unknown): string => (value === undefined ? 'not set' : JSON.stringify(value));
  return [
    ...unique([...Object.keys(approved), ...Object.keys(now)])
      .filter((key) => !isDeepStrictEqual(approved[key], now[key]))
      .map((key) => `setting ${key}: ${shown(now[key])}; approved: ${shown(approved[key])}`),
    ...DIGESTED_SETTINGS.filter((key) => digests[key] !== approval.digests[key]).map(
      (key) => `setting ${key}: ${digests[key] ? 'not as approved' : 'missing; the file does not hold its text'}`,
    ),
  ];
}

/** Which of these a run has depends on the nodes that it takes. They only look, wait or steer. */
const changesNothing = ({ action }: Step): boolean =>
  ['gates', 'node-gate', 'soak', 'steer'].includes(action.type) ||
  (action.type === 'shell' && action.check !== undefined);

/** Which control plane went first decides whether one gets `upgrade apply` or `upgrade node`, and with which phases. */
const inAnyForm = (command: string): string =>
  command.replace(/^kubeadm upgrade (apply \S+|node)/, 'kubeadm upgrade').replace(/ --skip-phases=\S+/, '');

function unapprovedSteps(approval: Approval, stages: readonly Stage[]): string[] {
  const approved = new Map(approval.steps.map(({ id, commands }) => [id, commands]));
  const nodeHops = new Set(approval.steps.map(({ id, node }) => `${id.split('/')[0]} ${node}`));
  return stages.flatMap(({ kind, steps }) =>
    steps.flatMap((step) => {
      // Finishing a node that a run left in hand is part of that node's upgrade.
      if (changesNothing(step) || (kind === 'recover' && nodeHops.has(`${step.hop} ${step.node}`))) return [];
      // Undoing a move of Calico that failed is part of that move.
      if (step.action.type === 'calico-put-back') return [];
      const commands = approved.get(step.id);
      if (!commands) return `step ${step.id}: ${step.title}`;
      const form = kind === 'control-plane' ? inAnyForm : String;
      return commandsOf(step)
        .filter((line) => !commands.map(form).includes(form(line)))
        .map((line) => `step ${step.id} would run: ${line}`);
    }),
  );
}

function refuse(differences: readonly string[]): void {
  if (differences.length === 0) return;
  const more = differences.length - MOST_SHOWN;
  throw new UpgradeError(
    lines(
      'This run goes beyond the approved plan:',
      ...differences.slice(0, MOST_SHOWN).map((difference) => `  ${difference}`),
      ...(more > 0 ? [`  and ${more} more`] : []),
      'Undo the difference, or have a new plan approved: upgrade plan --save FILE',
    ),
    EXIT.blocked,
  );
}

/** Needs no cluster, so a wrong flag is refused at once. */
export function requireApprovedSettings(approval: Approval, to: string, settings: Settings): void {
  const isApproved = to === approval.to || approval.to.startsWith(`${to}.`);
  refuse([...(isApproved ? [] : [`target ${to}; approved: ${approval.to}`]), ...changedSettings(approval, settings)]);
}

/** Steps that are done already are no difference, so one file serves every run of an upgrade. */
export function requireApprovedPlan(approval: Approval | undefined, plan: Pick<Plan, 'findings' | 'stages'>): void {
  if (!approval) return;
  const blockers = ignoredBlockers(plan).filter((blocker) => !approval.ignoredBlockers.includes(blocker));
  refuse([...blockers.map((blocker) => `ignored blocker ${blocker}`), ...unapprovedSteps(approval, plan.stages)]);
}

export function requireApprovedCluster({ cluster }: Approval, id: string | undefined): void {
  if (cluster.id === id) return;
  const name = [cluster.context, cluster.server].filter(Boolean).join(' at ');
  throw new UpgradeError(
    cluster.id === undefined
      ? OF_NO_CLUSTER
      : `The approved plan is for another cluster: ${name}. Its namespace kube-system has the UID ${cluster.id}, and this one's has ${id ?? 'none'}.`,
    EXIT.blocked,
  );
}
