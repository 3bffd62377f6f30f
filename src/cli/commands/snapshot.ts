import { EXIT, type ExitCode } from '../../base/errors.ts';
import { count } from '../../base/words.ts';
import { findUpgradePath } from '../../plan/target.ts';
import { writeSnapshot } from '../../read/write.ts';
import { clean } from '../../report/clean.ts';
import { requireKubeadm } from '../../collect/versions.ts';
import { survey } from '../../operations/survey.ts';
import type { Flags } from '../flags.ts';
import { resolveInvocation } from '../invocation.ts';
import { nameOfCluster, withSession } from '../live.ts';
import { say } from '../terminal.ts';

export async function run(flags: Flags, file = '-'): Promise<ExitCode> {
  const invocation = await resolveInvocation(flags);
  const { scope } = invocation;
  const { snapshot, record, cluster } = await withSession(invocation, async (session) => {
    await requireKubeadm(session.kube);
    const { context, server } = nameOfCluster(session);
    return { ...(await survey(session, scope)), cluster: { context, server } };
  });
  await writeSnapshot({ ...snapshot, cluster, target: findUpgradePath(snapshot, { ...scope, record }).to }, file);

  const unread = [
    ...Object.values(snapshot.hostFailures ?? {}).map(({ message }) => message),
    ...snapshot.gaps.map(({ reason }) => reason),
  ];
  new Set(unread).forEach((reason) => say(clean(`Not read: ${reason}`)));
  const hosts = Object.keys(snapshot.hosts ?? {}).length;
  say(clean(`Saved ${count(snapshot.resources.nodes?.length ?? 0, 'node')} and ${count(hosts, 'host')} to ${file}.`));
  return EXIT.ok;
}
