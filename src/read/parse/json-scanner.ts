import { LIMITS, tooDeep } from './limits.ts';

const code = (character: string): number => character.charCodeAt(0);

const QUOTE = code('"');
export const OPEN_OBJECT = code('{');
const CLOSE_OBJECT = code('}');
export const OPEN_ARRAY = code('[');
const CLOSE_ARRAY = code(']');
const BACKSLASH = code('\\');

/** Finds the brackets of JSON text that arrives in chunks. It checks no syntax: JSON.parse does, piece by piece. */
export class BracketScanner {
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
