import type { RawObject } from '../trim/raw.ts';
import { BadInput, beyondLimit, truncated, type Listener, LIMITS, MIB, objectTooLarge, tooDeep } from './limits.ts';
import { isNoise } from './noise.ts';

const code = (character: string): number => character.charCodeAt(0);

const QUOTE = code('"');
const OPEN_OBJECT = code('{');
const CLOSE_OBJECT = code('}');
const OPEN_ARRAY = code('[');
const CLOSE_ARRAY = code(']');
const BACKSLASH = code('\\');

/** Finds the brackets of JSON text that arrives in chunks. It checks no syntax: JSON.parse does, piece by piece. */
class BracketScanner {
  /** How many brackets are open. */
  depth = 0;
  private inString = false;
  private escaped = false;

  /** The index of the next bracket that opens or closes a level no deeper than `level`; -1 if the chunk has none. */
  next(chunk: Buffer, from: number, level: number): number {
    // Every byte of a dump passes through this loop, which is why it works on locals.
    let { depth, inString } = this;
    let found = -1;
    let index = this.escaped ? from + 1 : from;
    for (const length = chunk.length; index < length && found === -1; index++) {
      const byte = chunk[index] as number;
      if (byte < QUOTE) continue;
      if (inString) {
        if (byte === BACKSLASH) index++;
        else if (byte === QUOTE) inString = false;
      } else if (byte === QUOTE) {
        inString = true;
      } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        if (++depth <= level) found = index;
        if (depth > LIMITS.depth) throw tooDeep();
      } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
        if (depth-- <= level) found = index;
      }
    }
    this.depth = depth;
    this.inString = inString;
    this.escaped = index > chunk.length;
    return found;
  }
}

/** A list whose items are passed on one by one, rather than kept with their document. */
interface OpenList {
  key: string;
  head: RawObject;
  depth: number;
  items: number;
}

/** Deep enough for a snapshot's lists: `{ "resources": { "pods": [`. */
const LIST_DEPTH = 3;
const LAST_KEY = /"(\w+)"\s*:\s*\[$/;
const KEY_ROOM = 200;
const SNAPSHOT_KIND = /"kind"\s*:\s*"UpgradeSnapshot"/;

/** Reads one JSON object or array from chunks, without ever holding one of its long lists whole. */
class JsonDocument {
  ended = false;
  private readonly listener: Listener;
  private readonly scanner = new BracketScanner();
  /** The document's text so far, less the items of its lists. */
  private shell = '';
  private isSnapshot = false;
  private list: OpenList | undefined;
  /** The bytes since the last bracket of interest. */
  private pending: Buffer[] = [];
  private pendingBytes = 0;

  constructor(listener: Listener) {
    this.listener = listener;
  }

  /** Reads from `start` to the end of the document or of the chunk, and returns the index after it. */
  read(chunk: Buffer, start: number): number {
    let from = start;
    while (!this.ended) {
      const bracket = this.scanner.next(chunk, from, this.list ? this.list.depth + 1 : LIST_DEPTH);
      const to = bracket === -1 ? chunk.length : bracket + 1;
      this.keep(chunk.subarray(from, to));
      from = to;
      if (bracket === -1) break;
      if (this.list) this.inList(this.list);
      else this.inShell(chunk[bracket]);
    }
    return from;
  }

  private keep(bytes: Buffer): void {
    this.pending.push(bytes);
    this.pendingBytes += bytes.length;
    const limit = this.isSnapshot && !this.list ? LIMITS.snapshotFactsBytes : LIMITS.objectBytes;
    if (this.pendingBytes + (this.list ? 0 : this.shell.length) > limit) throw objectTooLarge(limit);
  }

  private take(): string {
    const text = (this.pending.length === 1 ? (this.pending[0] as Buffer) : Buffer.concat(this.pending)).toString();
    this.pending = [];
    this.pendingBytes = 0;
    return text;
  }

  private inShell(bracket: number | undefined): void {
    const text = this.take();
    const { depth } = this.scanner;
    this.shell += text;
    if (depth === 0) return this.end();
    if (depth === 2) this.isSnapshot ||= SNAPSHOT_KIND.test(text);
    if (bracket !== OPEN_ARRAY) return;

    const key = LAST_KEY.exec(text.slice(-KEY_ROOM))?.[1] ?? '';
    if (depth === 1) this.list = { key: 'items', head: {}, depth, items: 0 };
    else if (this.isSnapshot ? depth === LIST_DEPTH && key : depth === 2 && key === 'items') this.openList(key, depth);
  }

  private end(): void {
    this.ended = true;
    this.listener.document(parse(this.shell, 'a document'));
  }

  private openList(key: string, depth: number): void {
    const head = parse(`${this.shell}]${'}'.repeat(depth - 1)}`, 'a document') as RawObject;
    this.list = { key, head, depth, items: 0 };
  }

  private inList(list: OpenList): void {
    const { depth } = this.scanner;
    if (depth > list.depth) return;
    const hasEnded = depth < list.depth;
    // The text starts with the comma after the item before, so a 0 takes the place of that one.
    const text = `${list.items > 0 ? '[0' : '['}${this.take()}${hasEnded ? '' : ']'}`;
    const items = parse(text, `item ${list.items + 1} of a list`) as unknown[];
    for (const item of list.items > 0 ? items.slice(1) : items) {
      list.items++;
      this.listener.item(item, list.key, list.head);
    }
    if (!hasEnded) return;
    this.shell += ']';
    this.list = undefined;
    if (depth === 0) this.end();
  }
}

function parse(text: string, where: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which may be a Secret's.
    throw new BadInput(`${where} in it is not valid JSON. Save it again, straight from the command that made it.`);
  }
}

const LINE_FEED = 0x0a;
const SPACE = 0x20;
const BOM_BYTES = 3;
/** Written by DOS tools at the end of a file, and by `cat` between files that each have a BOM. */
const INVISIBLE = /[\u001a\ufeff]/g; // eslint-disable-line no-control-regex

/** Reads any number of JSON documents, with kubectl's warnings between them, from `start` in the first chunk. */
export async function parseJson(chunks: AsyncIterable<Buffer>, listener: Listener, start = 0): Promise<void> {
  let document: JsonDocument | undefined;
  /** The line so far, between documents. */
  let line: number[] = [];
  let bytesBetween = 0;
  const lineText = (): string => Buffer.from(line).toString().replace(INVISIBLE, '').trim();

  function endLine(): void {
    const text = line.length > 0 ? lineText() : '';
    line = [];
    if (text === '' || text === '---' || isNoise(text)) return;
    throw new BadInput('it has text that is not JSON after a JSON document. Give each format a file of its own.');
  }

  for await (const chunk of chunks) {
    for (let index = start; index < chunk.length;) {
      if (document) {
        index = document.read(chunk, index);
        if (document.ended) document = undefined;
        continue;
      }
      const byte = chunk[index] as number;
      if ((byte === OPEN_OBJECT || byte === OPEN_ARRAY) && line.length <= BOM_BYTES && lineText() === '') {
        document = new JsonDocument(listener);
        line = [];
        bytesBetween = 0;
        continue;
      }
      if (byte === LINE_FEED) endLine();
      else if (byte > SPACE || line.length > 0) line.push(byte);
      if (++bytesBetween > LIMITS.strayBytes)
        throw beyondLimit(`over ${LIMITS.strayBytes / MIB} MiB lies between two documents`);
      index++;
    }
    start = 0;
  }
  if (document) throw truncated('in the middle of a JSON document');
  endLine();
}
