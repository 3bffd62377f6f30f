import yaml from 'js-yaml';
import { BadInput, LIMITS, beyondLimit, tooDeep } from './limits.ts';

// js-yaml rather than yaml, which is some ten times slower: a dump can be most of a gigabyte.
const { merge } = (yaml as unknown as { types: { merge: yaml.Type } }).types;
/** Timestamps stay text, as they are in JSON. */
const OPTIONS = { schema: yaml.CORE_SCHEMA.extend({ implicit: [merge] }), json: true, maxDepth: LIMITS.depth };

/** Aliases may add this many characters to a document, beyond a few times its own length. */
const ALIAS_ALLOWANCE = 1_000_000;

/** Parses YAML into plain JSON data. `lineOf` turns an index into the text's lines into a line of the file. */
export function parseYamlValue(text: string, lineOf: (index: number) => number): unknown {
  let value: unknown;
  try {
    value = yaml.load(text, OPTIONS);
  } catch (error) {
    if (!(error instanceof yaml.YAMLException)) throw error;
    if (error.reason.includes('maxDepth')) throw tooDeep();
    const where = error.mark ? `line ${lineOf(error.mark.line)}` : 'it';
    throw new BadInput(`${where} is not valid YAML (${error.reason}). If the file was cut short, save it again.`);
  }
  checkExpansion(value, ALIAS_ALLOWANCE + 4 * text.length);
  // The parser's strings are slices, each of which would keep all of `text` in memory.
  return JSON.parse(JSON.stringify(value ?? null));
}

/** Aliases are shared references, so a few lines can stand for gigabytes, or for a cycle. */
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
