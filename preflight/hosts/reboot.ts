import { BOOT_HAZARDS, type BootHazard } from '../../src/model/maintenance.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { futureSetting, sharedSettings } from './flags/future-kubelet.ts';
import { finding, hostsWith } from './support.ts';

const STAYS_OUT = 'The node would stay cordoned, and the run would stop there.';

const HAZARDS: Record<BootHazard, (on: string) => Pick<Draft, 'message' | 'impact' | 'fix'>> = {
  swap: (on) => ({
    message: `A reboot turns swap on again on ${on}, and the kubelet refuses to start with it`,
    impact: STAYS_OUT,
    fix: 'Put a # before its line in /etc/fstab, or mask its unit.',
  }),
  service: (on) => ({
    message: `A service that runs on ${on} does not start at boot`,
    impact: STAYS_OUT,
    fix: 'Enable it:\n  sudo systemctl enable SERVICE',
  }),
  firewall: (on) => ({
    message: `A firewall that is stopped on ${on} starts again at boot`,
    fix: "Disable it, or make sure that it lets Kubernetes' and the CNI's traffic through.",
  }),
  kernel: (on) => ({
    message: `A kernel setting on ${on} is in none of the files that a boot reads`,
    impact: 'Unless the CNI makes it, pods would lose their network or their Services.',
    fix: 'Write it to a file in /etc/sysctl.d, or a module to one in /etc/modules-load.d.',
  }),
  selinux: (on) => ({
    message: `SELinux on ${on} is permissive now, and enforces after a reboot`,
    fix: 'Set SELINUX=permissive in /etc/selinux/config, unless the node is known to work under enforcement.',
  }),
  hostname: (on) => ({
    message: `${on} has another hostname after a reboot`,
    impact: 'Without --hostname-override, the kubelet would look for a Node that does not exist.',
    fix: 'Store the present one:\n  sudo hostnamectl set-hostname "$(hostname)"',
  }),
  passphrase: (on) => ({
    message: `${on} may wait at boot for a disk's passphrase`,
    fix: 'Be at its console, unless the disk unlocks by itself.',
  }),
  mount: (on) => ({
    message: `A disk with data of Kubernetes on ${on} is not mounted at boot`,
    impact: 'etcd, the kubelet or containerd would start on an empty folder.',
    fix: 'Add it to /etc/fstab.',
  }),
};

function run(context: CheckContext): Draft[] {
  const nodes = [...context.chosen].filter((node) => !context.maintenance || context.maintenance.get(node)?.reboot);
  const hosts = hostsWith(context, nodes, 'maintenance', 'what starts at boot');
  const shared = sharedSettings(context);
  const unread = hosts.filter(([, host]) => !host.maintenance.boot);
  const own = hosts.filter(([, host]) => host.maintenance.boot?.runsHere);
  const hazards = hosts.flatMap(([node, host]) =>
    (host.maintenance.boot?.hazards ?? [])
      .filter(({ kind }) => kind !== 'swap' || futureSetting(host, shared, 'failSwapOn') !== 'false')
      .map(({ kind, detail }) => ({ node, kind, text: detail })),
  );
  for (const [node, host] of unread)
    context.missing(
      `what starts at boot on ${node} is not known${host.maintenance.problems.map((each) => ` (${each})`).join('')}`,
    );
  return [
    ...finding(
      own.map(([node]) => ({ node, text: 'this command runs here' })),
      (on) => ({
        severity: 'blocker',
        message: `A reboot of ${on} would end this very run`,
        fix: 'Run it from another machine, or name the other nodes with --node. Or add --ignore reboot, and run the same command again once the node is back.',
      }),
    ),
    ...BOOT_HAZARDS.flatMap((kind) =>
      finding(
        hazards.filter((each) => each.kind === kind),
        (on) => ({ severity: 'warning', ...HAZARDS[kind](on) }),
      ),
    ),
  ];
}

export const reboot: Check = {
  id: 'reboot',
  title: 'Each node would come back from a reboot as it is',
  looksAt:
    'With --with reboot: swap that is set up at boot, running services that are not, a stopped firewalld, IP forwarding and br_netfilter, SELinux, the stored hostname, disks that ask for a passphrase or are missing from fstab, and whether this command runs on the node.',
  why: 'Guides set these by hand for the running system, and a node can work for years before its first reboot undoes them.',
  fix: 'Make each setting permanent. Run the command from a machine outside the cluster.',
  needs: ['nodes', 'hosts'],
  askedFor: (settings) => settings.with?.reboot !== undefined,
  run,
};
