import { quote } from 'shlex';

export { quote };

type Word = string | number | readonly string[];

function render(word: Word): string {
  return typeof word === 'object' ? word.map(quote).join(' ') : quote(String(word));
}

/** Builds shell text in which each value is one quoted word, and each array a list of them. Backslashes stay as typed. */
export function sh(parts: TemplateStringsArray, ...words: Word[]): string {
  // The template's own escapes for `${` and a backtick are JavaScript's, not the shell's.
  const literals = parts.raw.map((part) => part.replace(/\\(\$\{|`)/g, '$1'));
  return String.raw({ raw: literals }, ...words.map(render));
}

/** Joins the lines of a script, leaving out those that do not apply. */
export function lines(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join('\n');
}
