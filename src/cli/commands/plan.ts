import type { ExitCode } from '../../base/errors.ts';
import { sh } from '../../base/shell.ts';
import { refuseIfUnrunnable } from '../../operations/refusals.ts';
import { approvalOf } from '../../plan/approval/save.ts';
import { clean } from '../../report/clean.ts';
import type { Flags } from '../flags.ts';
import { resolveInvocation, settingsGivenBy } from '../invocation.ts';
import { obtainPlan, printPlan } from '../read-only.ts';
import { say } from '../terminal.ts';

export async function run(flags: Flags): Promise<ExitCode> {
  const invocation = await resolveInvocation(flags);
  const { scope, settings } = invocation;
  const plan = await obtainPlan(invocation);
  const { save, review, output } = flags;
  if (save === undefined && !review && (output === 'text' || output === 'json')) return printPlan(plan, flags);

  const approval = approvalOf(plan, scope, settings, settingsGivenBy(flags));
  const code = await printPlan({ ...plan, digest: approval.digest }, flags);
  if (save === undefined) return code;
  refuseIfUnrunnable(plan, settings);
  await (await import('../approval-file.ts')).writeApproval(save, approval);
  const when = plan.verdict === 'ready' ? 'Run it' : 'Once nothing blocks, run it';
  say(clean(`Saved with the digest ${approval.digest}. ${when} with: ${sh`upgrade apply ${save}`}`));
  return code;
}
