import { messageOf } from '../../base/errors.ts';
import type { HostFacts } from '../../model/host-facts.ts';
import { redactText } from '../../base/redact.ts';
import { scriptText } from '../../base/script.ts';
import { lines, quote } from '../../base/shell.ts';

/** A file of playbooks/scripts/collect, and the parser of what it prints. */
export interface Section {
  /** Completes "could not read …". */
  name: string;
  /** Runs in a subshell, under `set -e`. */
  script: string;
  parse(output: string): Partial<HostFacts>;
}

/** One script for all the sections. collect/sections.sh says how their output is framed. */
export function hostScript(sections: readonly Section[]): string {
  const blocks = sections.map(({ name, script }) => `\nsection() {\n${script}\n}\nrun_section ${quote(name)}`);
  return lines(scriptText('collect/sections'), ...blocks);
}

export interface SectionResults {
  facts: Partial<HostFacts>;
  /** One sentence for each section that failed. */
  problems: string[];
}

export function parseSections(sections: readonly Section[], stdout: string): SectionResults {
  const printed = new Map<string, { output: string; code: string; complaint: string }>();
  let start = 0;
  for (const match of stdout.matchAll(/^## (.+?): (\d+) (.*)$/gm)) {
    const [line, name = '', code = '', complaint = ''] = match;
    printed.set(name, { output: stdout.slice(start, match.index).trim(), code, complaint });
    start = match.index + line.length;
  }

  const results: SectionResults = { facts: {}, problems: [] };
  for (const section of sections) {
    try {
      const result = printed.get(section.name);
      if (!result) throw new Error('the script ended early');
      if (result.code !== '0') throw new Error(result.complaint || `exit code ${result.code}`);
      Object.assign(results.facts, section.parse(result.output));
    } catch (error) {
      results.problems.push(`could not read ${section.name}: ${redactText(messageOf(error)).slice(0, 200)}`);
    }
  }
  return results;
}

/** The files that `show` or `print_as` printed, by path and in order. */
export function filesOf(output: string): Map<string, string> {
  const files = new Map<string, string>();
  let path = '';
  for (const line of output.split('\n')) {
    if (line.startsWith('> ')) files.set((path = line.slice(2)), '');
    else if (line.startsWith('|')) files.set(path, `${files.get(path) ?? ''}${line.slice(1)}\n`);
  }
  return files;
}

/** The rest of each line that starts with `key` and a space. */
export function valuesOf(output: string, key: string): string[] {
  const matching = output.split('\n').filter((line) => line.startsWith(`${key} `));
  return matching.map((line) => line.slice(key.length + 1).trim()).filter(Boolean);
}

export const valueOf = (output: string, key: string): string | undefined => valuesOf(output, key)[0];
