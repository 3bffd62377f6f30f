/** What moves the cursor, starts an escape sequence or reorders text. Tabs and line feeds are left to the callers. */
const UNSAFE = /(?![\t\n])[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Makes control characters visible, as `\u001b`. Tabs and line breaks stay. */
export function clean(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(UNSAFE, escaped);
}

/** As `clean`, for text that must not start a line of its own. */
export function cleanLine(text: string): string {
  return clean(text).replace(/[\t\n]+/g, ' ');
}

/** JSON that is safe on a terminal too, and that parses to the same value. */
export function toJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, undefined, indent).replace(UNSAFE, escaped);
}
