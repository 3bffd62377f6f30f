import { readdir, readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { split } from 'shlex';
import SSHConfig, { glob } from 'ssh-config';
import { groupBy } from '../../base/collections.ts';
import { messageOf } from '../../base/errors.ts';
import { NOT_INSTALLED, runProgram } from '../../system/local.ts';
import { HostError } from '../host.ts';
import { lastWords } from '../root-failures.ts';

/** The SSH config as it applies to one host: each keyword in lower case, with its values. */
export type Options = ReadonlyMap<string, string[]>;

/** What would be given on ssh's command line. */
export type Overrides = Partial<Record<'user' | 'port' | 'hostname' | 'proxyjump' | 'canonicalizehostname', string>>;

function parse(output: string): Options {
  const settings = [...output.matchAll(/^(\S+) (.*?)\r?$/gm)];
  const byKeyword = groupBy(settings, ([, keyword = '']) => keyword.toLowerCase());
  return new Map([...byKeyword].map(([keyword, found]) => [keyword, found.map(([, , value = '']) => value)]));
}

/** Asks OpenSSH itself where it is installed, since only it knows all of its own rules. */
export async function resolveOptions(host: string, file: string | undefined, overrides: Overrides): Promise<Options> {
  const given = Object.entries(overrides).filter(([, value]) => value !== undefined);
  const flags = given.flatMap(([keyword, value]) =>
    keyword === 'user' ? ['-l', value] : ['-o', `${keyword}=${value}`],
  );
  const command = ['ssh', '-G', '-T', ...(file ? ['-F', file] : []), ...flags, '--', host];
  const { code, stdout, stderr } = await runProgram(command, { timeoutSeconds: 60 });
  if (code === 0) return parse(stdout);
  if (code !== NOT_INSTALLED) {
    throw new HostError('connect', host, `ssh cannot read its settings for ${host}: ${lastWords(stderr)}`);
  }
  const options = new Map(await readOptions(host, file, { user: overrides.user, runCommands: true }));
  if (overrides.proxyjump) options.delete('proxycommand');
  for (const [keyword, value] of given) options.set(keyword, [value]);
  return options;
}

const MOST_NESTING = 16;
const SECTION = /^\s*(host|match)[\s=]/i;

async function matchingFiles(pattern: string): Promise<string[]> {
  if (!/[*?]/.test(pattern)) return [pattern];
  const files: string[] = [];
  for (const folder of await matchingFiles(dirname(pattern))) {
    const names = await readdir(folder).catch(() => []);
    const matching = names.filter((name) => !name.startsWith('.') && glob([basename(pattern)], name));
    files.push(...matching.sort().map((name) => join(folder, name)));
  }
  return files;
}

/** A file's lines with each Include written out, which the library does not do. */
async function flatten(
  file: string,
  base: string,
  applies: (section: string) => boolean,
  depth = 0,
): Promise<string[]> {
  if (depth > MOST_NESTING) throw new Error(`${file} includes itself`);
  const flat: string[] = [];
  let section = 'Host *';
  for (const line of (await readFile(file, 'utf8').catch(() => '')).split(/\r?\n/)) {
    if (SECTION.test(line)) section = line;
    const included = /^\s*include[\s=]+(.*)/i.exec(line)?.[1];
    if (included === undefined) flat.push(line);
    if (included === undefined || !applies(section)) continue;
    for (const pattern of split(included)) {
      for (const path of await matchingFiles(resolve(base, pattern.replace(/^~(?=\/)/, homedir())))) {
        flat.push(...(await flatten(path, base, applies, depth + 1)), section);
      }
    }
  }
  return flat;
}

/** Reads the SSH config without ssh. Only what the files state is in the result. */
export async function readOptions(
  host: string,
  file: string | undefined,
  { user, runCommands }: { user?: string; runCommands: boolean },
): Promise<Options> {
  const compute = (lines: string[]): Record<string, string | string[]> =>
    SSHConfig.parse(lines.join('\n')).compute({ Host: host, User: user }, { ignoreCase: true, matchExec: runCommands });
  const applies = (section: string): boolean => 'port' in compute([section, 'Port 1']);
  const folder = join(homedir(), '.ssh');
  try {
    const own = await flatten(file ?? join(folder, 'config'), folder, applies);
    const system = file ? [] : await flatten('/etc/ssh/ssh_config', '/etc/ssh', applies);
    const settings = Object.entries(compute([...own, 'Host *', ...system]));
    return new Map(settings.map(([keyword, value]) => [keyword, [value].flat()]));
  } catch (error) {
    throw new HostError('connect', host, `The SSH config cannot be read: ${messageOf(error)}.`, { cause: error });
  }
}
