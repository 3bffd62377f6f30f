import { groupBy, unique } from '../../src/base/collections.ts';
import { listOf } from '../../src/base/words.ts';
import { NEEDED_PROGRAMS } from '../../src/cluster/kubeadm/prerequisites.ts';
import { isUrl } from '../../src/cluster/packages/binaries.ts';
import type { HostFacts } from '../../src/model/host-facts.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { controlPlanes, finding, nodesToMove, requireHosts, STOPS } from './support.ts';

function installerOf({ packages, installer }: HostFacts): string | undefined {
  if (!packages || packages.manager === 'binary') return installer;
  return packages.manager === 'apt' ? 'apt-get' : packages.manager;
}

function fixFor(programs: string[], installer: string | undefined): string {
  if (!installer) return `Put ${listOf(programs, 20)} on root's PATH; the host has no package manager that we know.`;
  const names = programs.map((program) => {
    const { deb, rpm, suse } = NEEDED_PROGRAMS[program] ?? {};
    return (installer === 'apt-get' ? deb : installer === 'zypper' ? (suse ?? rpm) : rpm) ?? program;
  });
  const refresh = installer === 'apt-get' ? 'sudo apt-get update; ' : '';
  return `On each of these nodes:\n  ${refresh}sudo ${installer} install -y ${unique(names).join(' ')}`;
}

function run(context: CheckContext): Draft[] {
  const moving = nodesToMove(context);
  const hosts = requireHosts(context, moving, 'missingPrograms', 'the programs and files');
  const planes = controlPlanes(context);
  const lacking = hosts.flatMap(([node, host]) => {
    const manager = host.packages?.manager;
    const applies = {
      'control-plane': planes.includes(node),
      rpm: manager === 'dnf' || manager === 'dnf5' || manager === 'yum',
      download: manager === 'binary' && isUrl(context.settings.binaries ?? ''),
    };
    const programs = host.missingPrograms.filter((program) => {
      const on = NEEDED_PROGRAMS[program]?.on;
      return !on || applies[on];
    });
    return programs.length > 0
      ? [{ node, text: `no ${listOf(programs, 20)}`, fix: fixFor(programs, installerOf(host)) }]
      : [];
  });
  return [...groupBy(lacking, ({ fix }) => fix)].flatMap(([fix, alike]) =>
    finding(alike, (on) => ({
      ...STOPS,
      message: `Programs that the run needs are missing on ${on}`,
      impact: 'The backup, the upgrade or a rollback would stop at the first call.',
      fix,
    })),
  );
}

export const hostPrograms: Check = {
  id: 'host-programs',
  title: 'The programs that the scripts call',
  looksAt: `Whether root's PATH has ${listOf(Object.keys(NEEDED_PROGRAMS), 30)}, each on the nodes that need it.`,
  why: 'A minimal install lacks some: Rocky Linux has no tar. A rollback is the worst time to find that out.',
  fix: "Install them with the node's package manager. The finding has the command.",
  needs: ['hosts'],
  run,
};
