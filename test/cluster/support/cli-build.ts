import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { REPOSITORY } from '../../lab/layout.ts';

/** The built CLI's path within the repository. It is built on first use, once in a run of the tests. */
export function builtCli(): string {
  const folder = process.env.LAB_CLI_BUILD ?? `.build/lab-${process.pid}`;
  const cli = join(folder, 'cli.js');
  if (!existsSync(join(REPOSITORY, cli))) {
    execFileSync(process.execPath, ['--import', 'tsx', 'scripts/build.ts', folder], { cwd: REPOSITORY });
  }
  return cli;
}
