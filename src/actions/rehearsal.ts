import { EXIT, messageOf, UpgradeError } from '../base/errors.ts';
import { script } from '../base/script.ts';
import { lines } from '../base/shell.ts';
import { withoutCredentials } from '../collect/packages/address.ts';
import { HostError, type RunResult } from '../host/host.ts';
import { warn } from '../model/events.ts';
import type { Finding } from '../model/finding.ts';
import { REHEARSAL_DIR, type Rehearsal, type RehearsalRecord } from '../model/rehearsal.ts';
import type { Action, StepResult } from '../model/stage.ts';
import { judgeRehearsal } from '../rehearsal/judge.ts';
import type { StepContext } from './context.ts';
import { errorExcerpt } from './shell.ts';

const describe = ({ message, evidence }: Finding): string =>
  lines(`${message}.`, ...evidence.map((line) => `  ${line}`));

type Rehearse = Action & { type: 'rehearse' };

/** An earlier hop's pass has tried these hops too. It still counts unless a hook could have changed the settings since. */
function earlierPass({ hops }: Rehearse, { node, rehearsals, settings }: StepContext): Rehearsal | undefined {
  const earlier = rehearsals.get(node);
  if (settings.rehearsal || Object.values(settings.hooks).flat().length > 0) return undefined;
  if (earlier?.outcome !== 'passed' || !hops.every((hop) => earlier.hops.includes(hop))) return undefined;
  return { ...earlier, reused: true, results: [], findings: [], untried: [] };
}

/** The script's own output can hold secrets, so it is judged and never logged. */
async function rehearseOnNode(action: Rehearse, { node, host, signal }: StepContext): Promise<Rehearsal> {
  const { hops, timeoutSeconds } = action;
  const { code, stdout, stderr } = await host(node)
    .run(script(action.script.name, action.script.values), { timeoutSeconds, signal })
    .catch((error: unknown): RunResult => {
      if (error instanceof HostError && error.kind === 'timeout')
        return { code: 1, stdout: '', stderr: messageOf(error) };
      throw error;
    });
  return judgeRehearsal({
    node,
    hops,
    at: new Date().toISOString(),
    stdout: stdout.replace(/^rehearsal\tunfetched\t.*/gm, withoutCredentials),
    failure: code === 0 ? undefined : `It ended with exit code ${code}. ${errorExcerpt(stderr).split('\n').at(-1)}`,
  });
}

/** Only a blocker fails the step. */
export async function runRehearsal(action: Rehearse, context: StepContext): Promise<StepResult> {
  const { step, node, host, emit, rehearsals } = context;
  const rehearsal = earlierPass(action, context) ?? (await rehearseOnNode(action, context));
  rehearsals.set(node, rehearsal);
  const { formatVersion, outcome, fingerprint, at, hops, findings, untried, reused } = rehearsal;
  emit({ type: 'rehearsal', step: step.id, rehearsal });
  if (reused) return 'already-done';

  const record: RehearsalRecord = { formatVersion, outcome, fingerprint, at, hops };
  // Without its record, the next run only rehearses again.
  if (fingerprint)
    await host(node).run(script('rehearsal/record', { FOLDER: REHEARSAL_DIR, RECORD: JSON.stringify(record) }));

  const warnings = findings.filter(({ severity }) => severity === 'warning').map(describe);
  if (outcome === 'incomplete') warnings.push(lines(`The rehearsal on ${node} is incomplete.`, ...untried));
  for (const message of warnings) warn(context, message);
  if (outcome !== 'blocked') return 'done';
  const blockers = findings.filter(({ severity }) => severity === 'blocker');
  throw new UpgradeError(
    lines(
      `The rehearsal on ${node} blocks the upgrade, before any restart there.`,
      ...blockers.flatMap((finding) => [describe(finding), finding.fix]),
      'To continue anyway, add --no-rehearsal.',
    ),
    EXIT.blocked,
  );
}
