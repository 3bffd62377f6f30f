import type { ExitCode } from '../../base/errors.ts';
import type { Plan } from '../../model/plan.ts';
import { fixable, planFixes } from '../../plan/fixes.ts';
import { makePlan } from '../../plan/plan.ts';
import type { Flags } from '../flags.ts';
import { type Invocation, requireCheck, resolveInvocation } from '../invocation.ts';
import { dryRun, readOffline, requireLive } from '../read-only.ts';

async function planOnly(invocation: Invocation, choice: string | undefined): Promise<Plan> {
  const { scope, settings, flags } = invocation;
  const snapshot = await readOffline(invocation);
  if (snapshot) {
    const upgrade = makePlan(snapshot, { ...scope, settings });
    return planFixes(upgrade, fixable(upgrade.findings, choice), snapshot, settings, choice);
  }
  const [{ nameOfCluster, withHosts }, live] = await Promise.all([
    import('../live.ts'),
    import('../../operations/fix.ts'),
  ]);
  return withHosts(invocation, async (session) => {
    const { plan } = await (flags.undo
      ? live.planLiveUndo(session, choice)
      : live.planLiveFixes(session, { ...scope, choice }));
    return { ...plan, cluster: nameOfCluster(session) };
  });
}

export async function fixCommand(flags: Flags, choice: string | undefined): Promise<ExitCode> {
  if (choice !== undefined) requireCheck(choice);
  const invocation = await resolveInvocation(flags);
  if (flags.dryRun) return dryRun(await planOnly(invocation, choice), flags);
  requireLive(invocation);
  const [{ realRun }, { fix, undoFixes }] = await Promise.all([
    import('../real-run.ts'),
    import('../../operations/fix.ts'),
  ]);
  const request = { ...invocation.scope, choice };
  return realRun(invocation, (session, ui) =>
    flags.undo ? undoFixes(session, choice, ui) : fix(session, request, ui),
  );
}
