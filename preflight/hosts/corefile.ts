export interface Plugin {
  name: string;
  options: string[];
}

/** The plugins of every server block, with the first word of each of their options. */
export function pluginsOf(corefile: string): Plugin[] {
  const plugins: Plugin[] = [];
  let depth = 0;
  for (const line of corefile.split('\n')) {
    // A brace counts only as a word of its own, so that placeholders such as {$ZONE} do not.
    const words =
      line
        .replace(/"(?:[^"\\]|\\.)*"/g, 'quoted')
        .replace(/#.*/, '')
        .match(/\S+/g) ?? [];
    let startsEntry = true;
    for (const word of words) {
      if (word === '{') depth++;
      else if (word === '}') depth--;
      else if (startsEntry && depth === 1) plugins.push({ name: word, options: [] });
      else if (startsEntry && depth === 2) plugins.at(-1)?.options.push(word);
      startsEntry = word === '{' || word === '}';
    }
  }
  return plugins;
}
