import { readdir, rm } from 'node:fs/promises';
import { bundleOf } from './container.ts';
import { running } from './layout.ts';
import { GATEWAY, IN_LAB, PREFIX, idOf, isInsideLab } from './network.ts';
import { powerOff, removeContainer } from './power.ts';
import { attempt } from './shell.ts';
import { TOPOLOGY_FILE } from './topology.ts';

const namesIn = (folder: string): Promise<string[]> => readdir(folder).catch(() => []);
const ours = (names: string[]): string[] => names.filter((name) => name.startsWith(PREFIX));

/** Removes all that it finds of a cluster, so it also clears what a killed run left. */
export async function down(): Promise<void> {
  await rm(TOPOLOGY_FILE, { force: true });
  const hosts = await namesIn(running('hosts'));
  await Promise.all(hosts.map(powerOff));
  const containers = ours(await attempt`runc list --quiet`.lines());
  await Promise.all(containers.map(removeContainer));
  for (const host of hosts) await attempt`umount --lazy ${bundleOf(host)}/rootfs`;

  // A deleted namespace gives up its link only later, by when the next cluster may want the name.
  const links = (await attempt`${IN_LAB} ip -brief link show type veth`.text()).match(/^v\d+/gm) ?? [];
  for (const link of links) await attempt`${IN_LAB} ip link delete ${link}`;
  for (const id of ours(await namesIn('/run/netns'))) {
    // Tests live in the gateway's namespace from one cluster to the next.
    if (!(id === idOf(GATEWAY) && isInsideLab())) await attempt`ip netns delete ${id}`;
  }
  await attempt({ nothrow: false })`rm -rf --one-file-system ${running()}`;
}
