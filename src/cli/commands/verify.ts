import type { ExitCode } from '../../base/errors.ts';
import { gatesJson, gatesReport } from '../../report/gates.ts';
import { Stop } from '../../executor/stop.ts';
import { verify, verifyExitCode } from '../../operations/verify.ts';
import type { Flags } from '../flags.ts';
import { stopOnSignals } from '../interrupts.ts';
import { resolveInvocation } from '../invocation.ts';
import { nameOfCluster, withSession } from '../live.ts';
import { printResult, say } from '../terminal.ts';

export async function run(flags: Flags): Promise<ExitCode> {
  const invocation = await resolveInvocation(flags);
  const stop = new Stop();
  const stopListening = stopOnSignals(
    stop,
    () => say('Removing the probe pods.'),
    'Stopped; the next run removes the probe pods.',
  );
  const { results, cluster } = await withSession(invocation, async (session) => ({
    results: await verify(session, invocation.scope, stop.signal),
    cluster: nameOfCluster(session),
  })).finally(() => {
    stopListening();
    stop.throwIfRequested();
  });
  await printResult(flags.output, gatesJson(results, cluster), gatesReport(results, cluster));
  return verifyExitCode(results, invocation.settings.skipGates);
}
