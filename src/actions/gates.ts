import { EXIT, UpgradeError } from '../base/errors.ts';
import { redactText } from '../base/redact.ts';
import { script } from '../base/script.ts';
import { lines } from '../base/shell.ts';
import { clockTime, listOf } from '../base/words.ts';
import { describeReboot } from '../gates/diagnose/causes.ts';
import type { Host } from '../host/host.ts';
import { pause } from '../kube/retry.ts';
import type { Emit } from '../model/events.ts';
import type { GateId, GateResult } from '../model/gate.ts';
import type { GatesAction } from '../model/stage.ts';
import type { StepContext } from './context.ts';

const SOAK_ROUND_MS = 15_000;

export const failedGates = (results: readonly GateResult[]): GateId[] =>
  results.filter((result) => result.status === 'failed').map((result) => result.gate);

/** Says of each failure whether the gates saw it before anything had moved, where that is known. */
export function withHistory(
  results: readonly GateResult[],
  failedAtFirst: readonly GateId[] | undefined,
): GateResult[] {
  return results.map((result) =>
    result.status === 'failed' && failedAtFirst
      ? { ...result, failedBefore: failedAtFirst.includes(result.gate) }
      : result,
  );
}

export async function readBootId(host: Host): Promise<string | undefined> {
  const { stdout } = await host.run(script('maintenance/boot'), { timeoutSeconds: 30 });
  return /^(\S+) \d+$/m.exec(stdout)?.[1];
}

async function requirePass(
  context: StepContext,
  results: GateResult[],
  consequence?: string,
  cause?: string,
): Promise<void> {
  const { emit, step, gates, host, node } = context;
  emit({ type: 'gates', step: step.id, results });
  const failed = failedGates(results);
  if (failed.length === 0) return;
  const message = `The ${listOf(failed)} gate${failed.length > 1 ? 's' : ''} failed${consequence ? `, so ${consequence}` : ''}.`;
  const rebooted = await (await gates()).findReboots(node, async (name) => readBootId(host(name)));
  throw new UpgradeError(lines(message, rebooted.length > 0 && describeReboot(rebooted).summary, cause), EXIT.gate);
}

export async function runGates(action: Omit<GatesAction, 'type'>, context: StepContext): Promise<void> {
  const { gates: wanted, first, consequence, leaveOut = [] } = action;
  const { gates, node, step, onWait, history } = context;
  // A run that is stopping still needs the answer, to bring its node back.
  const signal = step.restoresService ? undefined : context.signal;
  const outOfService = [...context.outOfService, ...leaveOut];
  const results = await (await gates()).cluster(wanted, { focus: node ? [node] : [], outOfService, signal, onWait });
  const unanswered = wanted.filter((gate) => !results.some((result) => result.gate === gate));
  if (unanswered.length > 0) throw new Error(`There is no cluster gate named ${listOf(unanswered)}.`);
  await requirePass(
    context,
    withHistory(results, await history?.(first ? failedGates(results) : undefined)),
    consequence,
  );
}

export async function runSoak(
  { gates, seconds }: { gates: GateId[]; seconds: number },
  context: StepContext,
): Promise<void> {
  const { node, signal, emit, onWait } = context;
  const end = Date.now() + seconds * 1000;
  // Rounds that passed are not logged: there can be hundreds.
  const quiet: Emit = (event) => {
    if (event.type !== 'gates' || failedGates(event.results).length > 0) emit(event);
  };
  const action = { gates, consequence: `the run stops after ${node}` };
  while (Date.now() < end) {
    onWait(`the end of the soak, at ${clockTime(end)}`);
    await runGates(action, { ...context, emit: quiet });
    await pause(Math.min(SOAK_ROUND_MS, end - Date.now()), signal);
    signal.throwIfAborted();
  }
  await runGates(action, context);
}

/** A kubelet that does not come back gives the reason only in its own log. */
function kubeletErrors(host: Host): Promise<string[]> {
  return host.run(script('upgrade/kubelet-log'), { timeoutSeconds: 20 }).then(
    ({ stdout }) => redactText(stdout).split('\n').filter(Boolean),
    () => [],
  );
}

export async function runNodeGate(
  { version, consequence }: { version: string; consequence?: string },
  context: StepContext,
): Promise<void> {
  const { gates, host, node } = context;
  // The step's title names the node already.
  const onWait = (reason: string): void => context.onWait(reason.replace(`${node}: `, ''));
  const result = await (await gates()).node(node, { version, onWait });
  const errors = result.status === 'failed' ? await kubeletErrors(host(node)) : [];
  if (errors.length > 0) {
    const { quotes = [], ...known } = result.diagnosis ?? {};
    const logged = errors.map((text) => ({ source: `kubelet on ${node}`, text }));
    result.diagnosis = { summary: `The kubelet on ${node} logs errors.`, ...known, quotes: [...logged, ...quotes] };
  }
  const cause = errors.length > 0 ? `Its kubelet's last error:\n  ${errors.at(-1)}` : undefined;
  await requirePass(context, [result], consequence ?? `${node} stays cordoned`, cause);
}
