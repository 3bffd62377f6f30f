import { posix } from 'node:path';
import { unique } from '../base/collections.ts';

/** These come with the OS, and so differ between machines and change with its updates. */
const SYSTEM_FOLDER = /^\/(usr\/)?(s?bin|lib\w*|share)\/|^\/(dev|proc|sys)\//;

/** The file that an interpreter is given, and the rest of a command that runs Ansible's playbooks. */
const INTERPRETED =
  /(?:^|[;&|(]|sudo )[ \t]*(?:[\w/]*\/)?(?:bash|sh|source|\.|python3?|perl|ruby|node)(?: +-\S+)* ["' ]*([\w./-]*\w)/gm;
const PLAYBOOKS = /\bansible-playbook [^;&|>\n]*/g;

export interface PossibleFile {
  word: string;
  path: string;
  /** Its name or its use shows that it is a script. Any other file is one only if it begins with `#!`. */
  isScript: boolean;
}

/**
 * The paths at which a shell script's words could name another script. A word is looked up in `folders`, and in each
 * folder that the script enters.
 */
export function possibleFiles(script: string, folders: readonly string[]): PossibleFile[] {
  const entered = [...script.matchAll(/\bcd +['"]?([\w./-]+)/g)].flatMap(([, folder = '']) =>
    folders.map((start) => posix.resolve(start, folder)),
  );
  // What follows a variable, as in "$HERE/lib.sh", is taken as relative.
  const text = script.replace(/(\$\w+|[})]"?)\//g, ' ');
  const run = new Set([
    ...[...text.matchAll(INTERPRETED)].map(([, file]) => file),
    ...(text.match(PLAYBOOKS) ?? []).flatMap((command) => command.match(/[\w./-]+\.ya?ml/g) ?? []),
  ]);
  return unique(text.match(/[\w./-]*\w/g) ?? []).flatMap((word) =>
    unique([...folders, ...entered].map((folder) => posix.resolve(folder, word)))
      .filter((path) => !SYSTEM_FOLDER.test(path))
      .map((path) => ({ word, path, isScript: run.has(word) || /\.(sh|bash|py)$/.test(word) })),
  );
}
