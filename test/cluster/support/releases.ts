import { existsSync } from 'node:fs';
import { mkdir, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { REPOSITORY, running } from '../../lab/layout.ts';
import { $ } from '../../lab/shell.ts';
import type { Lab } from './lab.ts';
import { start, type Started } from './process.ts';

/** Runs an earlier release from git's history, with today's dependencies. */
export async function startRelease(commit: string, lab: Lab, args: string[]): Promise<Started> {
  const folder = running(`release-${commit}`);
  if (!existsSync(folder)) {
    await mkdir(folder);
    await $`git -C ${REPOSITORY} archive ${commit} | tar -x -C ${folder}`;
    await symlink(join(REPOSITORY, 'node_modules'), join(folder, 'node_modules'));
  }
  const env = { KUBECONFIG: lab.kubeconfig, XDG_STATE_HOME: running('state') };
  const command = ['--import', 'tsx', 'src/cli/main.ts', ...args, '--ssh-config', lab.sshConfig];
  return start(process.execPath, command, { cwd: folder, env });
}
