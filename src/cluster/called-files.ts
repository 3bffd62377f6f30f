import { posix } from 'node:path';
import { unique } from '../base/collections.ts';

/** These come with the OS, and so differ between machines and change with its updates. */
const SYSTEM_FOLDER = /^\/(usr\/)?(s?bin|lib\w*|share)\/|^\/(dev|proc|sys)\//;

/**
 * The paths at which a shell script's words could name another script, by word. A word is looked up in `folders`, and
 * in each folder that the script enters.
 */
export function possibleFiles(script: string, folders: readonly string[]): [word: string, path: string][] {
  const entered = [...script.matchAll(/\bcd +['"]?([\w./-]+)/g)].flatMap(([, folder = '']) =>
    folders.map((start) => posix.resolve(start, folder)),
  );
  // What follows a variable, as in "$HERE/lib.sh", is taken as relative.
  const words = script.replace(/(\$\w+|[})]"?)\//g, ' ').match(/[\w./-]*\w/g) ?? [];
  return unique(words)
    .flatMap((word) =>
      unique([...folders, ...entered].map((folder) => posix.resolve(folder, word))).map((path): [string, string] => [
        word,
        path,
      ]),
    )
    .filter(([, path]) => !SYSTEM_FOLDER.test(path));
}
