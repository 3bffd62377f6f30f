/** The commands that test the live cluster, and remove what they created for that. */
import { EXIT, type ExitCode } from '../../base/errors.ts';
import { requireKubeadm } from '../../collect/versions.ts';
import { Stop } from '../../executor/stop.ts';
import type { Emit } from '../../model/events.ts';
import { rehearse } from '../../operations/rehearse.ts';
import { verify, verifyExitCode } from '../../operations/verify.ts';
import { clean } from '../../report/clean.ts';
import { gatesJson, gatesReport } from '../../report/gates.ts';
import { rehearsalJson, rehearsalReport } from '../../report/rehearsal.ts';
import type { Flags } from '../flags.ts';
import { stopOnSignals } from '../interrupts.ts';
import { resolveInvocation } from '../invocation.ts';
import { nameOfCluster, withHosts, withSession } from '../live.ts';
import { printResult, say } from '../terminal.ts';

export async function verifyCommand(flags: Flags): Promise<ExitCode> {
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

const emit: Emit = (event) => {
  if (event.type === 'step-started') say(clean(`${event.title} …`));
};

export async function rehearseCommand(flags: Flags): Promise<ExitCode> {
  const invocation = await resolveInvocation(flags);
  const stop = new Stop();
  const stopListening = stopOnSignals(stop, () => say('Ending the rehearsal.'), 'Stopped; the copy ends by itself.');
  const result = await withHosts(invocation, async (session) => {
    await requireKubeadm(session.kube);
    const { to, rehearsals } = await rehearse(session, invocation.scope, { stop, emit });
    return { to, rehearsals, cluster: nameOfCluster(session) };
  }).finally(stopListening);
  const json = rehearsalJson(result);
  await printResult(flags.output, json, rehearsalReport(result));
  return { ready: EXIT.ok, blocked: EXIT.blocked, incomplete: EXIT.failed }[json.verdict];
}
