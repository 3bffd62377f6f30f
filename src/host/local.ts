import { lookup } from 'node:dns/promises';
import { existsSync } from 'node:fs';
import { hostname, networkInterfaces } from 'node:os';
import { startProcess } from '../system/local.ts';
import type { HostAddress, Transport } from './host.ts';
import { localUser, type Target } from './ssh/target.ts';

export interface Machine {
  hostname: string;
  addresses: string[];
  /** False in a container that shares only the node's network: its commands would miss the node's files. */
  hasKubelet: boolean;
}

export function thisMachine(): Machine {
  const addresses = Object.values(networkInterfaces()).flatMap((entries) => entries ?? []);
  return {
    hostname: hostname(),
    addresses: addresses.map(({ address }) => address),
    hasKubelet: existsSync('/var/lib/kubelet') && existsSync('/run/systemd/system'),
  };
}

const isLoopback = (address: string): boolean => address.startsWith('127.') || address === '::1';
const shortName = (name: string): string | undefined => name.toLowerCase().split('.')[0];

/** Whether the node is the machine that we run on. */
export async function isLocal(node: HostAddress, target: Target, machine: Machine): Promise<boolean> {
  if (!machine.hasKubelet) return false;
  const direct = !target.jump && !target.proxyCommand;
  const address = direct ? (await lookup(target.hostname).catch(() => undefined))?.address : undefined;
  // Another port on an address of ours is usually forwarded to a virtual machine, as Vagrant does it.
  if (address && isLoopback(address)) return target.port === 22;
  if (address && machine.addresses.includes(address) && target.port === 22) return true;
  // An InternalIP alone proves little: every VirtualBox guest has 10.0.2.15.
  return machine.addresses.includes(node.address ?? '') && shortName(node.name) === shortName(machine.hostname);
}

export function localTransport(address: string): Transport {
  // No more than a fresh login would have, so that the user's KUBECONFIG and the like cannot affect kubeadm.
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => /^(PATH|HOME|USER|LOGNAME|[a-z]+_proxy)$/i.test(name)),
  );
  return {
    user: localUser(),
    address,
    start(command) {
      const { child, exit } = startProcess(['/bin/sh', '-c', command], { env });
      const { stdin, stdout, stderr } = child;
      // We may not signal root's processes. The end of their input stops them.
      return Promise.resolve({ stdin, stdout, stderr, exit, close: () => stdin.destroy() });
    },
  };
}
