import { repositoryFor, switchExpression } from '../../cluster/packages/repositories.ts';
import type { Host } from '../../host/host.ts';
import type { Repository } from '../../model/package-facts.ts';
import { filesOf, valuesOf } from '../hosts/section.ts';
import { describeAddress, looksLikeKubernetes, withoutCredentials } from './address.ts';
import { type Answer, answerFor, keyExpiry, read, type Source } from './lookup.ts';

/** One enabled `deb` entry. */
interface AptEntry {
  uri: string;
  suite: string;
  keyring?: string;
  /** Its lines in its file, counting from 1. */
  firstLine: number;
  lastLine: number;
}

/** `Signed-By` may also hold a fingerprint, or the key itself. */
const keyringIn = (value = ''): string | undefined => /^\/[^\s,]+/.exec(value.trim())?.[0];

function parseList(lines: string[]): AptEntry[] {
  return lines.flatMap((line, index) => {
    const [, options = '', uri, suite] = /^\s*deb\s+(?:\[([^\]]*)\]\s*)?"?([^\s"#]+)"?\s+([^\s#]+)/.exec(line) ?? [];
    if (!uri || !suite) return [];
    const keyring = keyringIn(/signed-by=(\S+)/.exec(options)?.[1]);
    return [{ uri, suite, keyring, firstLine: index + 1, lastLine: index + 1 }];
  });
}

function parseStanza(lines: string[], firstLine: number): AptEntry[] {
  const unfolded = lines
    .filter((line) => !line.startsWith('#'))
    .join('\n')
    .replace(/\n[ \t]+/g, ' ');
  const field = (name: string): string => new RegExp(`^${name}:(.*)$`, 'im').exec(unfolded)?.[1]?.trim() ?? '';
  const words = (name: string): string[] => field(name).match(/\S+/g) ?? [];
  if (!words('Types').includes('deb') || /^(no|false|off|0)$/i.test(field('Enabled'))) return [];
  const place = { keyring: keyringIn(field('Signed-By')), firstLine, lastLine: firstLine + lines.length - 1 };
  return words('URIs').flatMap((uri) => words('Suites').map((suite) => ({ uri, suite, ...place })));
}

function parseDeb822(lines: string[]): AptEntry[] {
  const entries: AptEntry[] = [];
  let start = 0;
  for (const [index, line] of [...lines, ''].entries()) {
    if (line !== '') continue;
    entries.push(...parseStanza(lines.slice(start, index), start + 1));
    start = index + 1;
  }
  return entries;
}

export function parseAptSources(file: string, lines: string[]): AptEntry[] {
  return file.endsWith('.sources') ? parseDeb822(lines) : parseList(lines);
}

interface Entry {
  repository: Repository;
  /** As sed addresses them: `3,7`. */
  lines: string;
}

async function lookUp(host: Host, entries: Entry[], minor: string): Promise<Answer> {
  const repositories = entries.map((entry) => entry.repository);
  const chosen = entries.find((entry) => entry.repository === repositoryFor(repositories, minor));
  if (!chosen) return [];
  const output = await read(host, 'apt-offers', {
    FILE: chosen.repository.file,
    ENTRY: chosen.lines,
    SWITCH: switchExpression(chosen.repository, repositories, minor),
  });
  const offers = valuesOf(output, 'offer').flatMap((line) => {
    const [, name, version] = /^(\w+) (\d+\.\d+\.\d+)-/.exec(line) ?? [];
    return name && version ? [{ name, version }] : [];
  });
  return answerFor(minor, offers, output);
}

export async function readApt(host: Host): Promise<Source> {
  const output = await read(host, 'apt-sources');
  const known = valuesOf(output, 'known');
  // madison prints an address without its last slash, then the suite unless that is `/`.
  const servesKubeadm = (uri: string, suite: string): boolean =>
    known.some((line) => line.includes(`| ${uri.replace(/\/$/, '')} ${suite === '/' ? '' : suite}`));

  const all = [...filesOf(output)].flatMap(([file, text]) =>
    parseAptSources(file, text.split('\n')).map(({ uri, suite, keyring, firstLine, lastLine }) => ({
      repository: { file, ...describeAddress(`${uri} ${suite}`), ...(keyring && { keyring }) },
      lines: `${firstLine},${lastLine}`,
      proven: servesKubeadm(uri, suite),
      likely: looksLikeKubernetes(`${uri} ${suite}`),
    })),
  );
  // A name alone counts only where apt knows of nothing better, as when its lists have been cleaned out.
  const goesByName = !all.some(({ proven, repository }) => proven && !repository.retired);
  const entries = all.filter(
    ({ proven, likely, repository }) =>
      proven || repository.retired || repository.perMinor?.stem.startsWith('core') || (likely && goesByName),
  );

  const repositories = entries.map((entry) => entry.repository);
  const inUse = repositoryFor(repositories, '');
  const error = known.find((line) => line.startsWith('E: '));
  return {
    facts: {
      repositories,
      sourcesError: error && withoutCredentials(error),
      keyExpiresAt: inUse?.keyring && (await keyExpiry(host, inUse.keyring)),
    },
    lookUp: inUse && ((minor) => lookUp(host, entries, minor)),
  };
}
