import { EXIT, type ExitCode } from '../../base/errors.ts';
import { HISTORY_FORMAT } from '../../model/history.ts';
import { readHistory } from '../../operations/report.ts';
import { parseTarget } from '../../plan/target.ts';
import { historyReport } from '../../report/history.ts';
import type { Flags } from '../flags.ts';
import { resolveInvocation } from '../invocation.ts';
import { nameOfCluster, withSession } from '../live.ts';
import { printResult } from '../terminal.ts';

export async function run(flags: Flags): Promise<ExitCode> {
  return withSession(await resolveInvocation(flags), async (session) => {
    // The config's target may be that of the next upgrade already.
    const history = await readHistory(session, flags.to && parseTarget(flags.to));
    const cluster = nameOfCluster(session);
    const report = historyReport(history, cluster, flags.output === 'html');
    await printResult(flags.output, { formatVersion: HISTORY_FORMAT, cluster, ...history }, report);
    return EXIT.ok;
  });
}
