import { unique } from '../../../base/collections.ts';
import { digestOf } from '../../../base/digest.ts';
import { script } from '../../../base/script.ts';
import { possibleFiles } from '../../../cluster/called-files.ts';
import type { Settings } from '../../../settings/index.ts';
import type { Section } from '../section.ts';

/** The scripts that the user's hooks call on a node, which an approval covers. Empty without such hooks. */
export function hookFiles(hooks: Settings['hooks'] = {}): Section[] {
  const scripts = Object.values(hooks).flatMap((list) => list.flatMap(({ on, run }) => (on === 'node' ? run : [])));
  const files = scripts.flatMap((each) => possibleFiles(each, ['/usr/local/bin', '/usr/local/sbin', '/root']));
  if (files.length === 0) return [];
  const parse: Section['parse'] = (output) => ({ hookFilesDigest: digestOf(output) });
  const PATHS = unique(files.map(([, path]) => path));
  return [{ name: "the hooks' scripts", script: script('collect/hook-files', { PATHS }), parse }];
}
