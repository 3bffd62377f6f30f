import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { REPOSITORY } from '../../lab/layout.ts';
import { isInsideLab } from '../../lab/network.ts';

/** Vitest's global setup. Outside the lab's network its addresses could be someone else's, so no test may start. */
export default function setup(): () => Promise<void> {
  if (!isInsideLab()) throw new Error("These tests run inside the lab's network: use `npm run test:lab`.");
  const build = `.build/lab-${process.pid}`;
  process.env.LAB_CLI_BUILD = build;
  return () => rm(join(REPOSITORY, build), { recursive: true, force: true });
}
