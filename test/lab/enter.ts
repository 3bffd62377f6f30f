import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { KUBECONFIG } from './access.ts';
import { build } from './build/index.ts';
import { down } from './down.ts';
import { running } from './layout.ts';
import { IN_LAB, ensureGatewayNetwork } from './network.ts';
import { interruption } from './shell.ts';
import { standingTopology } from './topology.ts';

/** Runs a command on our terminal, with the lab's KUBECONFIG and kubectl, and returns its exit code. */
export async function foreground([command = '', ...args]: string[]): Promise<number> {
  const env = { ...process.env, KUBECONFIG, PATH: `${running('bin')}:${process.env.PATH}` };
  const child = spawn(command, args, { stdio: 'inherit', env });
  interruption.signal.addEventListener('abort', () => {
    // A terminal sends Ctrl-C to the child itself, and a second one could mean more to it than the first.
    if (interruption.signal.reason !== 'SIGINT' || !process.stdin.isTTY) child.kill(interruption.signal.reason);
  });
  const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
  return code ?? 128 + constants.signals[signal];
}

export const reusesCluster = (): boolean => process.env.LAB_REUSE === '1';

/** Runs a command that brings its own clusters up, inside the lab's network, and cleans up however it ends. */
export async function withLabNetwork(command: string[]): Promise<number> {
  if (reusesCluster()) {
    standingTopology();
    return foreground([...IN_LAB, ...command]);
  }
  await down();
  await build();
  try {
    await ensureGatewayNetwork();
    return await foreground([...IN_LAB, ...command]);
  } finally {
    await down();
  }
}
