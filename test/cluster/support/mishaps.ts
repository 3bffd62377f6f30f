import { retry } from 'zx';
import { ssh } from '../../lab/access.ts';
import { SITES } from '../../lab/build/keys.ts';
import { DISTRIBUTION_SITE, GATEWAY_ADDRESS } from '../../lab/layout.ts';
import { IN_LAB } from '../../lab/network.ts';
import { $ } from '../../lab/shell.ts';
import { nodesOf, standingTopology } from '../../lab/topology.ts';
import type { Lab } from './lab.ts';

export { failNextBoot, powerOff, powerOn } from '../../lab/power.ts';

/** Reboots a node as its administrator would, and waits until the new boot lets us in. */
export async function reboot(node: string): Promise<void> {
  const bootId = () => ssh(node, 'cat /proc/sys/kernel/random/boot_id').text();
  const before = await bootId();
  // The connection may end before the command does.
  await ssh(node, 'systemctl reboot', { nothrow: true });
  await retry(180, '1s', async () => {
    if ((await bootId()) === before) throw new Error(`${node} has not rebooted.`);
    await ssh(node, 'systemctl start containerd');
  });
}

/** Pulls a node's cable, or plugs it in again. Its programs run on, and nothing hears from them. */
export async function setCable(node: string, state: 'up' | 'down'): Promise<void> {
  const { octet } = nodesOf(standingTopology()).find(({ name }) => name === node)!;
  await $`${IN_LAB} ip link set v${octet} ${state}`;
}

/** Takes the package repositories and the registry away from every node, or gives them back. */
export async function setRepositories(lab: Lab, state: 'away' | 'back'): Promise<void> {
  const sites = `${state === 'away' ? '127.0.0.1' : GATEWAY_ADDRESS} ${SITES.join(' ')} ${DISTRIBUTION_SITE}`;
  const edit = `sed -i -e '/${SITES[0]}/d' -e '/k8scp/d' /etc/hosts; printf '%s\\n' '${sites}' '${GATEWAY_ADDRESS} k8scp' >>/etc/hosts`;
  await Promise.all(lab.nodes().map(({ name }) => lab.ssh(name, edit)));
}

/** etcd's revision, which every list reports. */
export async function etcdRevision(lab: Lab): Promise<number> {
  return Number(JSON.parse(await lab.kubectl('get', '--raw', '/api/v1/namespaces')).metadata.resourceVersion);
}

const ETCD = `$(ss -Hltnp | grep -oPm1 '"etcd",pid=\\K\\d+')`;

export const etcdVersion = (lab: Lab) => lab.ssh('cp', `/proc/${ETCD}/exe --version | sed -n 1p`);
