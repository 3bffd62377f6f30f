/** Stops a run that goes beyond what was approved. */
import { EXIT, UpgradeError } from '../../base/errors.ts';
import { lines } from '../../base/shell.ts';
import type { Approval } from '../../model/approval.ts';
import type { Consent } from '../../model/consent.ts';
import type { Plan } from '../../model/plan.ts';
import type { Stage } from '../../model/stage.ts';
import type { Settings } from '../../settings/index.ts';
import { beyondConsent, changedNodes, compareSettings, unapprovedSteps } from './compare.ts';

const MOST_SHOWN = 20;
export const OF_NO_CLUSTER =
  'The approved plan does not say which cluster it is for. Save it from the live cluster, or from its snapshot.';

function refuse(
  differences: readonly string[],
  headline = 'This run goes beyond the approved plan:',
  advice = 'Undo the difference, leave a new node out with --node, or have a new plan approved: upgrade plan --save FILE',
): void {
  if (differences.length === 0) return;
  const more = differences.length - MOST_SHOWN;
  const shown = differences.slice(0, MOST_SHOWN).map((difference) => `  ${difference}`);
  throw new UpgradeError(lines(headline, ...shown, more > 0 && `  and ${more} more`, advice), EXIT.blocked);
}

/** Needs no cluster, so a wrong flag is refused at once. */
export function requireApprovedSettings(approval: Approval, to: string, settings: Settings): void {
  const isApproved = to === approval.to || approval.to.startsWith(`${to}.`);
  refuse([
    ...(isApproved ? [] : [`target ${to}; approved: ${approval.to}`]),
    ...compareSettings(approval, settings).refused,
  ]);
}

/** A blocked plan is shown instead, since its findings say more. */
export function requireApprovedPlan({ verdict, comparison }: Plan): void {
  if (verdict === 'ready') refuse(comparison?.refused ?? []);
}

/** A recovery comes before the checks, so only its own steps and nodes count. */
export function requireApprovedRecovery(approval: Approval, plan: Plan, stages: readonly Stage[]): void {
  const nodes = plan.nodes.filter(({ name }) => stages.some(({ steps }) => steps.some(({ node }) => node === name)));
  refuse([...unapprovedSteps(approval, stages), ...changedNodes(approval, { ...plan, nodes })]);
}

/** For a later hop of a run. */
export function requireConsent(given: readonly Consent[], plan: Plan): void {
  refuse(
    beyondConsent(given, plan),
    'The next hop goes beyond the plan that you agreed to:',
    'To see the new plan and agree to it, run the same command again.',
  );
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
