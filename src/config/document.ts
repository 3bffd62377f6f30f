import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from 'yaml';
import { messageOf, UsageError } from '../model/errors.ts';
import type { Path } from './problems.ts';

const MOST_MIB = 2;
const MOST_NESTING = 50;
/** What kubectl prints on top when its output is captured together with its errors. */
const WARNINGS = /^(?:(?:Warning: |[EIW]\d{4} \d\d:).*\n)+/;

export interface ConfigDocument {
  data: unknown;
  /** The line of this key or, if it is missing, of what should hold it. */
  lineOf(path: Path): number;
}

function refuseOutsized(text: string, name: string): void {
  if (text.length > MOST_MIB * 2 ** 20) throw new UsageError(`${name} is over ${MOST_MIB} MiB, so it is not a config.`);
  if (text.includes('\0')) throw new UsageError(`${name} is not a text file, so it is not a config.`);
  if (new RegExp(`(?:[[{-]\\s*){${MOST_NESTING}}[[{]|(?:- ){${MOST_NESTING}}`).test(text.replace(/-{2,}/g, ''))) {
    throw new UsageError(`${name} nests more than ${MOST_NESTING} levels deep, so it is not a config.`);
  }
}

export function readDocument(text: string, name: string): ConfigDocument {
  refuseOutsized(text, name);
  const lineCounter = new LineCounter();
  const source = text.replace(WARNINGS, (warnings) => warnings.replace(/.+/g, ''));
  const document = parseDocument(source, { lineCounter, merge: true, prettyErrors: false, logLevel: 'error' });
  const [error] = document.errors;
  if (error) {
    const cause = error.code === 'MULTIPLE_DOCS' ? 'a second document begins, and a config is only one' : error.message;
    throw new UsageError(`${name}:${lineCounter.linePos(error.pos[0]).line}: this YAML cannot be read: ${cause}.`);
  }
  // As a number, 1.30 would be 1.3.
  const to = isMap(document.contents) && document.get('to', true);
  if (isScalar(to) && typeof to.value === 'number') to.value = to.source;

  function lineOf(path: Path): number {
    if (path.length === 0) return 1;
    const parent = document.getIn(path.slice(0, -1), true);
    const last = path.at(-1);
    let node: unknown;
    if (isMap(parent)) node = parent.items.find(({ key }) => String(key) === String(last))?.key;
    if (isSeq(parent)) node = parent.items[Number(last)];
    return isNode(node) && node.range ? lineCounter.linePos(node.range[0]).line : lineOf(path.slice(0, -1));
  }

  try {
    return { data: document.toJS() ?? {}, lineOf };
  } catch (cause) {
    throw new UsageError(`${name}: this YAML cannot be read: ${messageOf(cause)}.`, { cause });
  }
}
