import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { TestProject } from 'vitest/node';

declare module 'vitest' {
  interface ProvidedContext {
    cli: string;
    scratch: string;
  }
}

/** Builds the CLI once for all of its tests. */
export default function setup(project: TestProject): () => void {
  const build = resolve(`.build/cli-${process.pid}`);
  const scratch = mkdtempSync(join(tmpdir(), 'kubeadm-upgrade-'));
  execFileSync(process.execPath, ['--import', 'tsx', 'scripts/build.ts', build]);
  project.provide('cli', join(build, 'cli.js'));
  project.provide('scratch', scratch);
  return () => [build, scratch].forEach((folder) => rmSync(folder, { recursive: true, force: true }));
}
