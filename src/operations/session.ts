import { sh } from '../base/shell.ts';
import type { Host, HostAddress, Hosts } from '../host/host.ts';
import type { Kube } from '../kube/kube.ts';
import type { Settings } from '../settings/index.ts';
import { readBackups } from '../state/backups.ts';

/** The connections of one command to a live cluster. */
export interface Session {
  kube: Kube;
  /** Absent with --no-ssh. */
  hosts?: Hosts;
  settings: Settings;
  /** The control plane to ask when the API is down. */
  fallbackHost?: string;
  /** Says what a slow read is doing. */
  onProgress: (text: string) => void;
}

export type HostSession = Session & { hosts: Hosts };

export function hostsByName(hosts: Hosts, nodes: readonly HostAddress[]): (name: string) => Host {
  const addresses = new Map(nodes.map(({ name, address }) => [name, address]));
  return (name) => hosts.get({ name, address: addresses.get(name) });
}

export const fallbackAddresses = ({ fallbackHost }: Session): HostAddress[] =>
  fallbackHost ? [{ name: fallbackHost, address: fallbackHost }] : [];

export const hostFlagOf = ({ fallbackHost }: Session): string => (fallbackHost ? sh` --host ${fallbackHost}` : '');

/** While the API is down, only a backup on the `--host` control plane says which the control planes are. */
export async function planesWithoutApi(hosts: Hosts, address: string, signal?: AbortSignal): Promise<Host[]> {
  const entry = hosts.get({ name: address, address });
  const { manifest } = (await readBackups(entry, signal)).find((backup) => backup.manifest) ?? {};
  const planes = manifest?.nodes.filter((node) => node.controlPlane && ![node.name, node.address].includes(address));
  return [entry, ...(planes ?? []).map((plane) => hosts.get(plane))];
}
