/** One enabled `deb` entry. */
export interface AptEntry {
  uri: string;
  suite: string;
  keyring?: string;
  /** Where it stands in its file, counting from 1. */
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
