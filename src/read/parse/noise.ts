import { stripVTControlCharacters } from 'node:util';
import { truncated } from './limits.ts';

/** What kubectl, sudo or a shell prints around a dump when both output streams go to one file, and code fences. */
const NOISE = [
  /^(Warning|WARNING|warning|Error from server|error:|Error:|Unable to|No resources found|Flag --|Defaulted container)/,
  /^```\w*\s*$/,
  /^[IWEF]\d{4} \d\d:/,
  /^(Cluster info dumped to|Connection to .* closed|\[sudo\]|sudo:)/,
  /^(\S{1,100} )?\S{0,100}[$#>%] (sudo )?kubectl /,
];

export function isNoise(line: string): boolean {
  const plain = line.includes('\x1b') ? stripVTControlCharacters(line) : line;
  return NOISE.some((pattern) => pattern.test(plain));
}

const LOG_START = Buffer.from('\n==== START logs for ');
const LOG_END = Buffer.from('==== END logs for ');
const LINE_END = Buffer.from('\n');

/** What each section of `kubectl cluster-info dump`'s output ends at, and what follows it. */
const SECTIONS = {
  data: { end: LOG_START, next: 'log' },
  log: { end: LOG_END, next: 'lastLine' },
  lastLine: { end: LINE_END, next: 'data' },
} as const;

/** Drops the container logs that `kubectl cluster-info dump` prints between its lists. They may look like anything. */
export async function* withoutLogs(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let section: keyof typeof SECTIONS = 'data';
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    rest = Buffer.concat([rest, chunk]);
    for (;;) {
      const { end, next }: (typeof SECTIONS)[keyof typeof SECTIONS] = SECTIONS[section];
      const found = rest.indexOf(end);
      // A marker may span two chunks, so the last bytes wait for the next.
      const settled = found === -1 ? Math.max(0, rest.length - end.length) : found;
      if (section === 'data') yield rest.subarray(0, settled);
      rest = rest.subarray(settled);
      if (found === -1) break;
      section = next;
    }
  }
  if (section === 'log') throw truncated("in a container's log");
  if (section === 'data') yield rest;
}
