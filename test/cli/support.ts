import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';
import { start } from '../cluster/support/process.ts';

export const scratchFolder = (): string => mkdtempSync(join(inject('scratch'), 'case-'));

/** The built CLI's path. */
export const cliPath = (): string => inject('cli');

/** Runs the built CLI with no terminal, in an empty home, so that it cannot find a real cluster. */
export function upgrade(args: string[], options: { input?: string; cwd?: string; env?: Record<string, string> } = {}) {
  const home = scratchFolder();
  const env = { HOME: home, KUBECONFIG: undefined, XDG_STATE_HOME: undefined, FORCE_COLOR: undefined, ...options.env };
  return start(process.execPath, [cliPath(), ...args], { cwd: home, ...options, env }).ended;
}
