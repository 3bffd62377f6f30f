import { agentVersion, findCni, runsCalico } from '../../src/cluster/cni/agent.ts';
import { agentEnv, isOperatorManaged } from '../../src/cluster/cni/settings.ts';
import { isControlPlane, nameOf } from '../../src/cluster/objects.ts';
import { atLeast } from '../../src/cluster/versions.ts';
import type { Node } from '../../src/model/objects/node.ts';
import { BOOT_HAZARDS, type BootHazard } from '../../src/model/maintenance.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { futureSetting, sharedSettings } from './flags/future-kubelet.ts';
import { finding, hostsWith, nodesByName } from './support.ts';

const STAYS_OUT = 'The node would stay cordoned, and the run would stop there.';

/** The evidence shows that the node would not come back, or would lose a device that it uses. */
const CERTAIN: BootHazard[] = ['device', 'driver'];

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
    message: `A kernel setting on ${on} is different after a reboot`,
    impact: 'Unless the CNI sets it, pods can lose their network or their Services.',
    fix: 'Write it to a file in /etc/sysctl.d, or a module to one in /etc/modules-load.d.',
  }),
  selinux: (on) => ({
    message: `SELinux on ${on} does not enforce now, and enforces after a reboot`,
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
    message: `A file system on ${on} is not mounted at boot`,
    impact: 'etcd, the kubelet, containerd or a local volume that is on it would start on an empty folder.',
    fix: 'Add it to /etc/fstab.',
  }),
  device: (on) => ({
    message: `/etc/fstab on ${on} names a device that does not exist`,
    impact: 'The boot would stop in emergency mode, without SSH.',
    fix: 'Delete its line, or add the option nofail.',
  }),
  driver: (on) => ({
    message: `A driver that is loaded on ${on} is missing for its newest kernel`,
    fix: 'Install the headers of that kernel, and build the driver:\n  sudo dkms autoinstall -k VERSION',
  }),
  'hand-built': (on) => ({
    message: `A driver on ${on} belongs to no package and not to DKMS, so a new kernel would not have it`,
    fix: "Install it through DKMS or a package, or hold the kernel's packages.",
  }),
  cgroup: (on) => ({
    message: `The kernel's option for the cgroup version on ${on} changes at the next boot`,
    fix: "Undo that in the boot loader, unless you want it and the node's pods support it.",
  }),
  edit: (on) => ({
    message: `A file on ${on} was edited and is not in use yet, so the reboot applies it`,
    fix: 'Undo the edit, or restart the service on one node first.',
  }),
  dhcp: (on) => ({
    message: `The control plane ${on} gets its address by DHCP`,
    impact: 'With another address, its etcd and its API server do not start.',
    fix: 'Make sure that the DHCP server reserves this address, or configure it as static.',
  }),
  address: (on) => ({
    message: `The address of ${on} is in none of the usual network files`,
    impact: 'If it was added by hand, the node does not have it after a reboot.',
    fix: "Add it to the node's network configuration.",
  }),
};

/** Whether something that a reboot changes matters on this node. */
function matters(context: CheckContext, node: Node | undefined, kind: BootHazard, detail: string): boolean {
  const isOwnAddress = node?.status?.addresses?.some(({ address }) => address === detail) === true;
  // kubeadm writes these files before the kubelet's restart, so an interrupted run leaves them newer.
  if (detail.startsWith('/var/lib/kubelet/') && kind === 'edit')
    return !node || !context.toDrain.includes(nameOf(node));
  if (kind === 'address') return isOwnAddress;
  if (kind === 'dhcp') return isOwnAddress && node !== undefined && isControlPlane(node) && !node.spec?.providerID;
  return kind !== 'hand-built' || context.settings.with?.os === true;
}

/** Before 3.26, Felix uses whichever backend has more rules when it starts. After a reboot both are almost empty. */
function iptablesBackend({ snapshot }: CheckContext, nodes: string[]): Draft[] {
  const cni = findCni(snapshot.resources.daemonSets ?? []);
  if (nodes.length === 0 || !runsCalico(cni)) return [];
  const version = agentVersion(cni);
  const felix = snapshot.resources.felixConfigurations?.find((each) => nameOf(each) === 'default');
  const backend = agentEnv(snapshot, cni, 'FELIX_IPTABLESBACKEND') ?? felix?.spec?.iptablesBackend;
  if (!version || atLeast(version, '3.26') || /^(legacy|nft)$/i.test(backend ?? '')) return [];
  const { namespace, name } = cni.agent.metadata;
  const pin = isOperatorManaged(cni)
    ? 'The operator does not let you choose it, so upgrade Calico to 3.26 or later first.'
    : `Set the one that has the KUBE- chains, NFT or Legacy:\n  sudo iptables-nft-save | grep -c KUBE-\n  kubectl -n ${namespace} set env daemonset/${name} FELIX_IPTABLESBACKEND=NFT\nOr upgrade Calico to 3.26 or later first.`;
  return [
    {
      severity: 'warning',
      message: `After a reboot, Calico ${version} can choose another iptables backend than kube-proxy`,
      evidence: [`${namespace}/${name}\tthe iptables backend is ${backend ?? 'not set'}`],
      objects: [`DaemonSet/${namespace}/${name}`],
      impact: 'It counts the legacy and nft rules at each start. With the wrong backend, pods lose their network.',
      fix: pin,
    },
  ];
}

function run(context: CheckContext): Draft[] {
  const nodes = [...context.chosen].filter((node) => !context.maintenance || context.maintenance.get(node)?.reboot);
  const hosts = context.snapshot.hosts ? hostsWith(context, nodes, 'maintenance', 'what starts at boot') : [];
  const byName = nodesByName(context);
  const shared = sharedSettings(context);
  const unread = hosts.filter(([, host]) => !host.maintenance.boot);
  const own = hosts.filter(([, host]) => host.maintenance.boot?.runsHere);
  const hazards = hosts.flatMap(([node, host]) =>
    (host.maintenance.boot?.hazards ?? [])
      .filter(({ kind }) => kind !== 'swap' || futureSetting(host, shared, 'failSwapOn') !== 'false')
      .filter(({ kind, detail }) => matters(context, byName.get(node), kind, detail))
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
        message: `A reboot of ${on} would end this run`,
        fix: 'Run it from another machine, or name the other nodes with --node. Or add --ignore reboot, and run the same command again once the node is back.',
      }),
    ),
    ...BOOT_HAZARDS.flatMap((kind) =>
      finding(
        hazards.filter((each) => each.kind === kind),
        (on) => ({ severity: CERTAIN.includes(kind) ? 'blocker' : 'warning', ...HAZARDS[kind](on) }),
      ),
    ),
    ...iptablesBackend(context, nodes),
  ];
}

export const reboot: Check = {
  id: 'reboot',
  title: 'Each node would come back from a reboot as it is',
  looksAt:
    "With --with reboot: swap, services and firewalls, sysctls, modules and drivers, the cgroup version, edits that are not in use yet, SELinux, the hostname and address, disks and mounts, Calico's iptables backend, and whether this command runs on the node.",
  why: 'Guides set these by hand for the running system, and a node can work for years before its first reboot undoes them.',
  fix: 'Make each setting permanent. Run the command from a machine outside the cluster.',
  needs: ['nodes'],
  uses: ['hosts', 'daemonSets'],
  askedFor: (settings) => settings.with?.reboot !== undefined,
  run,
};
