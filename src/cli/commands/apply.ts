import type { ExitCode } from '../../base/errors.ts';
import { requireApprovedPlan } from '../../plan/approval.ts';
import type { Flags } from '../flags.ts';
import { resolveInvocation } from '../invocation.ts';
import { dryRun, obtainPlan, requireLive } from '../read-only.ts';

export async function run(given: Flags, file?: string): Promise<ExitCode> {
  // An approved plan is the answer to the question.
  const flags = file === undefined ? given : { ...given, yes: true };
  const invocation = await resolveInvocation(flags, file);
  const until = flags.until === undefined ? undefined : (await import('../../config/time.ts')).parseUntil(flags.until);
  if (flags.dryRun) {
    const plan = await obtainPlan(invocation);
    requireApprovedPlan(plan);
    return dryRun(plan, flags);
  }
  requireLive(invocation);
  const [{ realRun }, { apply }] = await Promise.all([import('../real-run.ts'), import('../../operations/apply.ts')]);
  const request = { ...invocation.scope, yes: flags.yes === true, until };
  return realRun(invocation, (session, ui) => apply(session, request, ui));
}
