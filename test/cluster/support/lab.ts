import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { JUMP_SSH_CONFIG, KUBECONFIG, SSH_CONFIG, kubectl, ssh } from '../../lab/access.ts';
import { down } from '../../lab/down.ts';
import { reusesCluster } from '../../lab/enter.ts';
import { NODE_ON_HOSTS, REPOSITORY, REPOSITORY_ON_HOSTS, addressOf, running } from '../../lab/layout.ts';
import { isInsideLab } from '../../lab/network.ts';
import { nodesOf, standingTopology, type LabOptions } from '../../lab/topology.ts';
import { up } from '../../lab/up.ts';
import { builtCli } from './cli-build.ts';
import { start, type StartOptions, type Started } from './process.ts';

export { BUSYBOX_IMAGE } from '../../lab/layout.ts';
export { workload } from '../../lab/workload.ts';

export interface UpgradeOptions extends StartOptions {
  /** The file for `--ssh-config`, or false for a command that takes none. */
  sshConfig?: string | false;
}

const started: Started[] = [];

const asList = (items: object[]): string => JSON.stringify({ apiVersion: 'v1', kind: 'List', items });

function startUpgrade(args: string[], { sshConfig = SSH_CONFIG, env, ...options }: UpgradeOptions = {}): Started {
  const flags = sshConfig ? ['--ssh-config', sshConfig] : [];
  const cli = start(process.execPath, [join(REPOSITORY, builtCli()), ...args, ...flags], {
    cwd: running(),
    ...options,
    env: { KUBECONFIG, XDG_STATE_HOME: running('state'), ...env },
  });
  started.push(cli);
  return cli;
}

const lab = {
  kubeconfig: KUBECONFIG,
  sshConfig: SSH_CONFIG,
  jumpSshConfig: JUMP_SSH_CONFIG,
  /** The cluster's nodes, control planes first. */
  nodes: () => nodesOf(standingTopology()).map(({ name, octet }) => ({ name, address: addressOf(octet) })),

  /** Returns the trimmed output, and throws on failure. */
  kubectl: async (...args: string[]) => (await kubectl(args)).stdout.trim(),
  /** `kubectl get ARGS`, parsed. */
  get: async (...args: string[]) => JSON.parse((await kubectl(['get', ...args, '--output=json'])).stdout),
  apply: async (objects: object[]) => void (await kubectl(['apply', '--filename=-'], { input: asList(objects) })),
  delete: async (objects: object[]) =>
    void (await kubectl(['delete', '--ignore-not-found', '--filename=-'], { input: asList(objects) })),
  /** Runs a bash script as root. Returns the trimmed output, and throws at its first failure. */
  ssh: async (host: string, script: string) => (await ssh(host, script)).stdout.trim(),

  startUpgrade,
  /** Runs the built CLI to its end. A failure is a result. */
  upgrade: (args: string[], options?: UpgradeOptions) => startUpgrade(args, options).ended,
  /** The command that runs the built CLI in a script on a host. */
  upgradeOnHost: () => `${NODE_ON_HOSTS} ${join(REPOSITORY_ON_HOSTS, builtCli())}`,
};

export type Lab = typeof lab;

/** Gives the enclosing file or suite a new cluster. With LAB_REUSE=1 it uses the standing one, and leaves it up. */
export function useLab(options: LabOptions = {}): Lab {
  if (!isInsideLab()) throw new Error("These tests run inside the lab's network: use `npm run test:lab`.");
  beforeAll(async () => {
    if (!reusesCluster()) await up(options);
  });
  afterAll(async () => {
    for (const cli of started.splice(0)) cli.kill('SIGKILL');
    if (!reusesCluster()) await down();
  });
  return lab;
}
