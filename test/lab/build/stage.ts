import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { mkdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { cached } from '../layout.ts';
import { writeTree } from '../shell.ts';

/** One folder of the cache. */
export interface Stage {
  name: string;
  /** Everything that its content depends on. It is made again when this changes. */
  recipe: unknown;
  make(folder: string): Promise<unknown>;
}

export const fingerprint = (stage: Stage): string =>
  createHash('sha256').update(JSON.stringify(stage.recipe)).digest('hex');

export async function isFresh(stage: Stage): Promise<boolean> {
  const stamp = await readFile(cached('stamps', stage.name), 'utf8').catch(() => undefined);
  return stamp === fingerprint(stage);
}

/** The stamp goes first and comes back last, so that a half-made folder never counts. */
export async function ensure(stage: Stage): Promise<void> {
  if (await isFresh(stage)) return;
  console.error(`lab: building ${stage.name}`);
  await rm(cached('stamps', stage.name), { force: true });
  await rm(cached(stage.name), { recursive: true, force: true });
  await mkdir(cached(), { recursive: true });
  await stage.make(cached(stage.name));
  await writeTree(cached('stamps'), { [stage.name]: fingerprint(stage) });
}

/** The text of files in this folder, for a recipe that is code. */
export const codeOf = (...names: string[]): string[] =>
  names.map((name) => readFileSync(join(import.meta.dirname, name), 'utf8'));
