import { groupBy } from '../../src/base/collections.ts';
import { sh } from '../../src/base/shell.ts';
import { listOf } from '../../src/base/words.ts';
import { isReady } from '../../src/cluster/objects.ts';
import type { HostFacts } from '../../src/model/host-facts.ts';
import type { Node } from '../../src/model/objects/node.ts';
import type { HostFailureKind } from '../../src/model/snapshot.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { finding, knownNodes, nodesByName, type Sighting, STOPS } from './support.ts';

const FAILURES: Record<HostFailureKind, { what: string; fix: string }> = {
  connect: {
    what: 'SSH cannot connect to',
    fix: 'Check that sshd runs there. If the node has another address, or is behind a jump host, give its name a HostName or a ProxyJump in your SSH config.',
  },
  auth: {
    what: 'The SSH login is refused on',
    fix: 'Name the login with --ssh-user and --ssh-key, or in your SSH config.',
  },
  'host-key': {
    what: 'The SSH host key is not trusted for',
    fix: 'Compare the key with the one on the host. Only if it is right, accept it, or remove the old one with ssh-keygen -R.',
  },
  sudo: {
    what: 'The login cannot become root on',
    fix: 'Give the login the right to use sudo, or log in as root with --ssh-user root.',
  },
  dropped: {
    what: 'The SSH connection broke on',
    fix: 'Check the network and the load on the host, and run the plan again.',
  },
  timeout: {
    what: 'No answer came in time from',
    fix: 'Check the load on the host, and look for a hung mount or runtime.',
  },
  unsupported: {
    what: 'The SSH settings cannot be followed for',
    fix: 'Give --ssh-config a file without that setting.',
  },
};

function failures({ snapshot }: CheckContext): Draft[] {
  const failed = Object.entries(snapshot.hostFailures ?? {});
  return [...groupBy(failed, ([, { kind }]) => kind)].flatMap(([kind, alike]) => {
    const sightings = alike.map(([node, { message }]) => ({ node, text: message }));
    const [node = '', failure] = alike[0] ?? [];
    const { what, fix } = FAILURES[kind];
    return finding(sightings, (on) => ({
      ...STOPS,
      message: `${what} ${on}`,
      fix: `${fix} This must work:\n  ${sh`ssh ${failure?.address ?? node} sudo true`}`,
    }));
  });
}

/** Undefined where either side is unknown. */
const same = (left: string | undefined, right: string | undefined): boolean | undefined =>
  left && right ? left.toLowerCase() === right.toLowerCase() : undefined;

/**
 * No one sign is enough. Cloned VMs share a machine ID, containers share a boot ID, a reboot changes it, and behind
 * NAT a host does not hold its Node's address. The kubelet's certificate is decisive only when it names another Node.
 */
function whyAnother(name: string, node: Node, host: HostFacts): string | undefined {
  const { machineID, bootID } = node.status?.nodeInfo ?? {};
  if (same(host.kubeletIdentity, name) === false) return `the kubelet there is ${host.kubeletIdentity}`;

  const sameBoot = same(host.bootId, bootID);
  if (same(host.machineId, machineID) === false && !(sameBoot && host.kubeletIdentity)) {
    return `its machine ID is ${host.machineId}, and the Node's is ${machineID}`;
  }
  const addresses = (node.status?.addresses ?? [])
    .filter(({ type }) => type.endsWith('IP'))
    .map(({ address }) => address);
  const held = host.interfaces?.flatMap((each) => each.addresses.map((cidr) => cidr.split('/')[0]));
  const lacksAddress = held && addresses.length > 0 && !addresses.some((address) => held.includes(address));
  if (lacksAddress && sameBoot === false && isReady(node))
    return `it does not hold ${listOf(addresses)}, and its boot ID differs`;
  return undefined;
}

function run(context: CheckContext): Draft[] {
  const { snapshot, chosen } = context;
  const nodes = nodesByName(context);
  const wrong: Sighting[] = [];
  const untried: string[] = [];
  for (const name of knownNodes(context)) {
    const host = snapshot.hosts?.[name];
    const node = nodes.get(name);
    const why = host && node && whyAnother(name, node, host);
    if (why) wrong.push({ node: name, text: `reached ${host.hostname ?? host.address}, but ${why}` });
    if (!host && !snapshot.hostFailures?.[name] && chosen.has(name)) untried.push(name);
  }
  if (untried.length > 0) context.missing(`${listOf(untried)} could not be read over SSH`);
  return [
    ...failures(context),
    ...finding(wrong, (on) => ({
      ...STOPS,
      message: `SSH leads to another machine than ${on}`,
      impact: 'One machine would be drained, and another upgraded under its pods.',
      fix: `Check that the kubeconfig and the SSH config mean the same cluster, and correct the HostName. Compare:\n  ${sh`ssh -G ${wrong[0]?.node ?? ''}`} | grep '^hostname '\n  kubectl get nodes -o wide`,
    })),
  ];
}

export const hostAccess: Check = {
  id: 'host-access',
  title: 'SSH and root on every node',
  looksAt:
    "Whether each chosen node accepts an SSH login that can become root, and whether the machine that answers is that Node: by its kubelet's certificate, its machine and boot IDs, and its addresses.",
  why: 'A node that cannot be reached leaves the cluster half upgraded. An SSH alias that leads elsewhere is worse: the wrong machine is upgraded, undrained.',
  fix: 'Make `ssh NODE sudo true` work, through your SSH config or --ssh-user and --ssh-key. A node is reached by its name where the config gives that a HostName, else by its InternalIP.',
  needs: ['hosts'],
  uses: ['nodes'],
  run,
};
