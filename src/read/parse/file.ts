import { stat } from 'node:fs/promises';
import { UsageError } from '../../base/errors.ts';
import { type Bytes, displayName, peek, readUtf8 } from '../../system/decode.ts';
import { MalformedObject } from '../trim/validate.ts';
import { parseJson } from './json.ts';
import { BadInput, ForeignInput, LIMITS, type Listener, MIB, beyondLimit } from './limits.ts';
import { isNoise, withoutLogs } from './noise.ts';

const JSON_START = /^\s*(\{|\[\s*([{[\]]|$))/;
const YAML_START = /^\s*(---|%YAML|- |["']?[\w.-]+["']?:(\s|$))/;
const QUOTED_CHARACTERS = 160;
const GET_AS_JSON = 'Save the objects themselves: `kubectl get nodes,pods,pdb -A -o json`';

/** What people give in place of a dump, by how it starts. `kubectl describe` would look like YAML. */
const MISTAKES = [
  {
    start: /^(NAMESPACE|NAME)( {2,}|\t+)[A-Z]/,
    what: "it is kubectl's table, which leaves out too much",
    advice: GET_AS_JSON,
  },
  {
    start: /^Name:[ \t]+\S+\s*\n(Namespace|Roles?|Labels|IsDefaultClass|Value):[ \t]/,
    what: 'it is the output of `kubectl describe`, which is meant for people and leaves out too much',
    advice: GET_AS_JSON,
  },
  {
    start: /^(PK\p{Cc}{2}|BZh\d|\ufffd7zXZ\0|\(\ufffd\/\ufffd)/u,
    what: 'it is an archive, but not tar or gzip',
    advice: 'Unpack it first',
  },
];
const MISTAKE_BYTES = 1000;

/** Streams a file's documents to a listener. The content decides between JSON and YAML, never the name. */
export async function parseFile(path: string, listener: Listener, text: Bytes = openText(path)): Promise<void> {
  const chunks = withoutLogs(text);
  try {
    const { head, whole } = await peek(chunks, LIMITS.strayBytes);
    const { format, offset } = sniff(head);
    if (format === 'json') return await parseJson(whole, listener, offset);
    const { parseYaml } = await import('./yaml.ts');
    await parseYaml(whole, listener);
  } catch (error) {
    throw naming(path, error);
  } finally {
    await chunks.return(undefined);
  }
}

/** Puts the file's name in front of what is wrong with it. */
export function naming(path: string, error: unknown): unknown {
  const lead = `Cannot read ${displayName(path)}:`;
  if (error instanceof BadInput) return new UsageError(`${lead} ${error.message}`, { cause: error });
  if (error instanceof MalformedObject)
    return new UsageError(`${lead} ${error.message}. Correct it, or save it again.`);
  return error;
}

/** A file's text, up to the size limit. `content` is given for a file that is not on disk. */
export async function* openText(path: string, content?: Bytes): AsyncGenerator<Buffer> {
  const tooLarge = (): unknown => naming(path, beyondLimit(`it is over ${LIMITS.fileBytes / MIB / 1024} GiB`));
  // What cannot be examined is reported when it is opened.
  const stats = path === '-' || content ? undefined : await stat(path).catch(() => undefined);
  if (stats && stats.size > LIMITS.fileBytes) throw tooLarge();
  let size = 0;
  for await (const chunk of readUtf8(path, content)) {
    size += chunk.length;
    if (size > LIMITS.fileBytes) throw tooLarge();
    yield chunk;
  }
}

/** Finds the first line that is neither blank, a comment nor a warning, and decides the format from it. */
function sniff(head: Buffer): { format: 'json' | 'yaml'; offset: number } {
  let lastNoise: string | undefined;
  for (let offset = 0; offset < head.length;) {
    const end = head.indexOf('\n', offset) + 1 || head.length;
    const line = head.toString('utf8', offset, end).trimEnd();
    const ahead = line && head.toString('utf8', offset, offset + MISTAKE_BYTES);
    const mistake = MISTAKES.find(({ start }) => start.test(ahead));
    if (mistake) throw new ForeignInput(mistake.what, mistake.advice);
    if (isNoise(line)) lastNoise = line;
    else if (JSON_START.test(line)) return { format: 'json', offset };
    else if (YAML_START.test(line)) return { format: 'yaml', offset };
    else if (!/^\s*(#|$)/.test(line)) throw new ForeignInput('it is neither JSON nor YAML');
    offset = end;
  }
  const message = lastNoise?.slice(0, QUOTED_CHARACTERS);
  throw new ForeignInput(message ? `it holds only a message (${JSON.stringify(message)})` : 'it is empty');
}
