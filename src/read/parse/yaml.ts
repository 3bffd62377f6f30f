import yaml from 'js-yaml';
import { isRecord } from '../../base/collections.ts';
import type { RawObject } from '../trim/raw.ts';
import { BadInput, beyondLimit, truncated, type Listener, LIMITS, MIB, objectTooLarge, tooDeep } from './limits.ts';
import { isNoise } from './noise.ts';

// js-yaml rather than yaml, which is some ten times slower: a dump can be most of a gigabyte.
const { merge } = (yaml as unknown as { types: { merge: yaml.Type } }).types;
/** Timestamps stay text, as they are in JSON. */
const OPTIONS = { schema: yaml.CORE_SCHEMA.extend({ implicit: [merge] }), json: true, maxDepth: LIMITS.depth };

/** Aliases may add this many characters to a document, beyond a few times its own length. */
const ALIAS_ALLOWANCE = 1_000_000;

/** Parses YAML into plain JSON data. `lineOf` turns an index into the text's lines into a line of the file. */
function parseYamlValue(text: string, lineOf: (index: number) => number): unknown {
  let value: unknown;
  try {
    value = yaml.load(text, OPTIONS);
  } catch (error) {
    if (!(error instanceof yaml.YAMLException)) throw error;
    if (error.reason.includes('maxDepth')) throw tooDeep();
    const where = error.mark ? `line ${lineOf(error.mark.line)}` : 'it';
    throw new BadInput(`${where} is not valid YAML (${error.reason}). If the file was truncated, save it again.`);
  }
  checkExpansion(value, ALIAS_ALLOWANCE + 4 * text.length);
  // The parser's strings are slices, each of which would keep all of `text` in memory.
  return JSON.parse(JSON.stringify(value ?? null));
}

/** Aliases are shared references, so a few lines can expand to gigabytes, or form a cycle. */
function checkExpansion(root: unknown, allowance: number): void {
  let left = allowance;
  function visit(value: unknown, depth: number): void {
    left -= typeof value === 'string' ? value.length + 1 : 1;
    if (left < 0) throw beyondLimit('its YAML aliases expand to many times its size');
    if (typeof value !== 'object' || value === null) return;
    if (depth > LIMITS.depth) throw tooDeep();
    for (const [key, field] of Object.entries(value)) {
      if (!Array.isArray(value)) left -= key.length;
      visit(field, depth + 1);
    }
  }
  visit(root, 1);
}

/** A document below this size is parsed whole, so that its items may share anchors. */
const BATCH_CHARACTERS = MIB / 4;
const TOP_KEY = /^\w+(?=:(\s|$))/;
const ITEM_START = /^ *-(?=\s|$)/;

/** Gathers the lines of one YAML document, and passes on the items of a long list in batches. */
class YamlDocument {
  private readonly listener: Listener;
  private readonly firstLine: number;
  private readonly keys = new Set<string>();
  private lines: string[] = [];
  private size = 0;
  /** While in `items`: the index of its first line, and how each item starts. */
  private list: { from: number; dash?: string } | undefined;
  /** Where lines were passed on and dropped, and how many. */
  private dropped = { at: 0, count: 0 };

  constructor(listener: Listener, firstLine: number) {
    this.listener = listener;
    this.firstLine = firstLine;
  }

  /** kubectl's output appended to a file has no `---`, so a new document shows only by a key that comes again. */
  isRepeatedBy(line: string): boolean {
    return line.startsWith('apiVersion:') && this.keys.has('apiVersion');
  }

  add(line: string): void {
    const key = TOP_KEY.exec(line)?.[0];
    if (key) {
      this.keys.add(key);
      this.list = /^items:\s*$/.test(line) ? { from: this.lines.length + 1 } : undefined;
    } else if (this.list) {
      const dash = ITEM_START.exec(line)?.[0];
      this.list.dash ??= dash;
      if (dash && dash === this.list.dash && this.size > BATCH_CHARACTERS) this.passOn(this.list.from);
    }
    this.lines.push(line);
    this.size += line.length + 1;
    if (this.size > LIMITS.objectBytes) throw objectTooLarge(LIMITS.objectBytes);
  }

  end(): void {
    const value = this.parse();
    // kubectl writes a list's kind after its items.
    if (isRecord(value) && 'apiVersion' in value && 'items' in value && !String(value.kind).endsWith('List')) {
      throw truncated('before the `kind: List` line that ends a list');
    }
    if (value !== null) this.listener.document(value);
  }

  private passOn(from: number): void {
    const { items, ...head } = this.parse() as RawObject;
    for (const item of Array.isArray(items) ? items : []) this.listener.item(item, 'items', head);
    this.dropped = { at: from, count: this.dropped.count + this.lines.length - from };
    this.lines = this.lines.slice(0, from);
    this.size = this.lines.join('\n').length;
  }

  private parse(): unknown {
    const { at, count } = this.dropped;
    return parseYamlValue(`${this.lines.join('\n')}\n`, (index) => this.firstLine + index + (index >= at ? count : 0));
  }
}

const SEPARATOR = /^(---|\.\.\.)(\s|$)/;
/** What a support bundle's redactor writes over a value, unquoted. YAML would take it for an alias. */
const BUNDLE_MASK = '***HIDDEN***';

/** Reads any number of YAML documents, with kubectl's warnings between their lines. */
export async function parseYaml(chunks: AsyncIterable<Buffer>, listener: Listener): Promise<void> {
  let lineNumber = 0;
  let document = new YamlDocument(listener, 1);

  function startDocument(): void {
    document.end();
    document = new YamlDocument(listener, lineNumber);
  }

  function readLine(written: string): void {
    const text = written.replaceAll(BUNDLE_MASK, 'REDACTED');
    lineNumber++;
    if (text.startsWith(' ')) return document.add(text);
    // Files that were joined with `cat` may each bring a BOM.
    const line = text.replace(/^\ufeff/, '');
    if (SEPARATOR.test(line)) {
      startDocument();
      return document.add(line.slice('---'.length));
    }
    if (document.isRepeatedBy(line)) startDocument();
    // An empty line in its place keeps the numbering.
    document.add(isNoise(line) || line.startsWith('%YAML') ? '' : line);
  }

  const decoder = new TextDecoder();
  let unfinished = '';
  for await (const chunk of chunks) {
    const lines = decoder.decode(chunk, { stream: true }).split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    if (unfinished.length > LIMITS.objectBytes) throw objectTooLarge(LIMITS.objectBytes);
    lines.forEach(readLine);
  }
  readLine(unfinished);
  document.end();
}
