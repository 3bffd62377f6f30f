/** Finds the scripts on this machine that hooks and gates call, so that an approval covers their text too. */
import { readFile, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { digestOf } from '../base/digest.ts';
import { type PossibleFile, possibleFiles } from '../cluster/called-files.ts';
import type { Settings } from '../settings/index.ts';

const LARGEST_SCRIPT_BYTES = 2 ** 20;

/** Other files are left out, since a hook may write them. collect/hook-files.sh has the same rule. */
async function readScript({ path, isScript }: PossibleFile): Promise<string | undefined> {
  const file = await stat(path).catch(() => undefined);
  if (!file?.isFile() || file.size > LARGEST_SCRIPT_BYTES) return undefined;
  const text = await readFile(path, 'utf8').catch(() => '');
  return isScript || text.startsWith('#!') ? text : undefined;
}

async function filesCalledBy(script: string, folders: string[], seen = new Set<string>()): Promise<[string, string][]> {
  const found: [string, string][] = [];
  for (const file of possibleFiles(script, folders)) {
    const { word, path } = file;
    const text = seen.has(path) ? undefined : await readScript(file);
    if (text === undefined) continue;
    seen.add(path);
    found.push([word, digestOf(text)], ...(await filesCalledBy(text, [...folders, dirname(path)], seen)));
  }
  return found;
}

export async function readCalledFiles(
  { hooks, gates = [] }: Settings,
  folder: string,
): Promise<Settings['calledFiles']> {
  const scripts = [
    ...Object.values(hooks).flatMap((list) => list.flatMap(({ on, run }) => (on === 'local' ? run : []))),
    ...gates.flatMap(({ kind, target }) => (kind === 'run' ? target : [])),
  ];
  return new Map(await Promise.all(scripts.map(async (each) => [each, await filesCalledBy(each, [folder])] as const)));
}
