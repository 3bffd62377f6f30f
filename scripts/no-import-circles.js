import { existsSync, readFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import ts from 'typescript';

const known = new Map();

/** The project's own files that a file imports, types included. */
function importsOf(file) {
  if (!known.has(file)) {
    const names = ts.preProcessFile(readFileSync(file, 'utf8')).importedFiles.map(({ fileName }) => fileName);
    const own = names.filter((name) => /^\..*\.ts$/.test(name)).map((name) => resolve(dirname(file), name));
    known.set(file, own.filter(existsSync));
  }
  return known.get(file);
}

/** The files on a way of imports from `file` to `goal`, if there is one. */
function wayTo(goal, file, seen = new Set()) {
  for (const next of importsOf(file)) {
    if (next === goal) return [next];
    if (seen.has(next)) continue;
    const rest = wayTo(goal, next, seen.add(next));
    if (rest) return [next, ...rest];
  }
  return undefined;
}

/** An ESLint rule. Unlike the usual plugin's, it also counts imports of types. */
export default {
  create: (context) => ({
    Program(node) {
      const circle = wayTo(context.filename, context.filename)?.map((file) => relative(context.cwd, file));
      if (circle) context.report({ node, message: `Imports go in a circle: ${circle.join(' > ')}` });
    },
  }),
};
