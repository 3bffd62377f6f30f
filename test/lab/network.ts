import { existsSync, statSync } from 'node:fs';
import { GATEWAY_ADDRESS, addressOf } from './layout.ts';
import { $ } from './shell.ts';
import type { LabHost } from './topology.ts';

export const PREFIX = 'kubeadm-lab-';
export const GATEWAY = 'gateway';

/** The name of a host's network namespace, container and cgroup. */
export const idOf = (host: string): string => `${PREFIX}${host}`;
export const namespacePath = (host: string): string => `/run/netns/${idOf(host)}`;

/** Put before a command to run it in a host's network. Unlike `ip netns exec`, it shares our mounts. */
export const inNetworkOf = (host: string): string[] => ['nsenter', `--net=${namespacePath(host)}`];
export const IN_LAB = inNetworkOf(GATEWAY);

export const podRangeOf = (host: LabHost): string => `10.244.${host.octet}.0/24`;

export function isInsideLab(): boolean {
  const gateway = statSync(namespacePath(GATEWAY), { throwIfNoEntry: false });
  return gateway?.ino === statSync('/proc/self/ns/net').ino;
}

/** Makes the gateway's namespace, unless it is there: a bridge, and no way out. */
export async function ensureGatewayNetwork(): Promise<void> {
  if (!existsSync(namespacePath(GATEWAY))) await $`ip netns add ${idOf(GATEWAY)}`;
  if (!(await $({ nothrow: true })`${IN_LAB} ip link show br0`).ok) await $`${IN_LAB} ip link add br0 type bridge`;
  const input = [`address replace ${GATEWAY_ADDRESS}/24 dev br0`, 'link set br0 up', 'link set lo up'].join('\n');
  await $({ input })`${IN_LAB} ip -batch -`;
  await $`${IN_LAB} sysctl -qw net.ipv4.ip_forward=0 net.bridge.bridge-nf-call-iptables=0`;
}

/** Plugs a new namespace into the bridge, with a static route to each other node's pods. */
export async function connectHost(host: LabHost, nodes: LabHost[]): Promise<void> {
  const peers = nodes.filter((node) => node.name !== host.name);
  const input = [
    `address add ${addressOf(host.octet)}/24 dev eth0`,
    'link set eth0 up',
    'link set lo up',
    `route add default via ${GATEWAY_ADDRESS}`,
    ...peers.map((peer) => `route add ${podRangeOf(peer)} via ${addressOf(peer.octet)}`),
  ].join('\n');
  await $`ip netns add ${idOf(host.name)}`;
  await $`${IN_LAB} ip link add v${host.octet} master br0 up type veth peer name eth0 netns ${idOf(host.name)}`;
  await $({ input })`${inNetworkOf(host.name)} ip -batch -`;
  await $`${inNetworkOf(host.name)} sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1`;
}
