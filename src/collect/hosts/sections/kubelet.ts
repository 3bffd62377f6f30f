import { split } from 'shlex';
import { groupBy, unique } from '../../../base/collections.ts';
import { script } from '../../../base/script.ts';
import { flagValue, parseFlags } from '../../../cluster/flags.ts';
import { keepArgs, keepTree } from '../../../cluster/harmless.ts';
import { parseMapping } from '../../../cluster/kubeadm/config.ts';
import { flattenKubeletConfig, KUBELET_CONFIG_FILE } from '../../../cluster/kubeadm/kubelet.ts';
import type { HostFacts } from '../../../model/host-facts.ts';
import { filesOf, type Section } from '../section.ts';

/** A word of a service's command line, and the file that it came from. */
interface SourcedWord {
  word: string;
  file: string;
}

interface Setting {
  key: string;
  value: string;
  file: string;
}

/** The settings that `systemctl cat` prints, each under the name of its file. */
function unitSettings(text: string): Setting[] {
  const settings: Setting[] = [];
  let file = '';
  let pending = '';
  let previous = '';
  for (const line of text.split('\n').map((each) => each.trim())) {
    const header = previous === '' && /^# (\/\S+\.(service|conf))$/.exec(line);
    previous = line;
    if (header) file = header[1] ?? '';
    if (/^[#;]/.test(line)) continue;
    if (line.endsWith('\\')) {
      pending += `${line.slice(0, -1)} `;
      continue;
    }
    const [, key, value = ''] = /^(\w+)\s*=\s*(.*)$/.exec(pending + line) ?? [];
    if (key) settings.push({ key, value, file });
    pending = '';
  }
  return settings;
}

/** An empty assignment clears the list so far. */
function listSetting(settings: Setting[], key: string): Setting[] {
  const all = settings.filter((setting) => setting.key === key);
  return all.slice(all.findLastIndex(({ value }) => value === '') + 1);
}

/** Unlike a shell, systemd takes the whole rest of the line as the value, with or without quotes. */
function environmentFile(text: string, file: string): Setting[] {
  const joined = text.replace(/^\s*[#;].*$/gm, '').replaceAll('\\\n', '');
  const assignments = joined.matchAll(/^[ \t]*(\w+)[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*)"|'([^']*)'|)(.*)$/gm);
  return [...assignments].map(([, key = '', doubleQuoted, singleQuoted, rest = '']) => {
    const quoted = doubleQuoted?.replace(/\\(["\\$`])/g, '$1') ?? singleQuoted ?? '';
    return { key, value: quoted + rest.trimEnd(), file };
  });
}

/** systemd forgives a quote that is never closed. */
function wordsOf(text: string): string[] {
  try {
    return split(text);
  } catch {
    return text.replace(/["']/g, '').split(/\s+/).filter(Boolean);
  }
}

/** The command line that systemd would start, from `systemctl cat` and the environment files that it names. */
function commandLine(unit: string, files: ReadonlyMap<string, string>): SourcedWord[] {
  const settings = unitSettings(unit);
  const inline = listSetting(settings, 'Environment').flatMap(({ value, file }) =>
    wordsOf(value).map((word) => ({ key: word.split('=', 1)[0] ?? '', value: word.replace(/^[^=]*=?/, ''), file })),
  );
  const fromFiles = listSetting(settings, 'EnvironmentFile').flatMap(({ value }) => {
    const path = value.replace(/^-/, '');
    return environmentFile(files.get(path) ?? '', path);
  });
  const variables = new Map([...inline, ...fromFiles].map((setting) => [setting.key, setting]));

  const start = listSetting(settings, 'ExecStart').at(-1);
  if (!start) throw new Error('its unit has no ExecStart');
  return wordsOf(start.value).flatMap((word) => {
    if (!/^\$\w+$/.test(word)) {
      return [{ word: word.replace(/\$\{(\w+)\}/g, (_, name) => variables.get(name)?.value ?? ''), file: start.file }];
    }
    const variable = variables.get(word.slice(1));
    return variable ? wordsOf(variable.value).map((each) => ({ word: each, file: variable.file })) : [];
  });
}

function settingsIn(text: string | undefined): Record<string, string> | undefined {
  const config = parseMapping(text);
  return config && flattenKubeletConfig(keepTree(config) as object);
}

function parse(output: string): Partial<HostFacts> {
  const files = filesOf(output);
  const [program, ...words] = commandLine(files.get('unit') ?? '', files);
  if (!program?.word.endsWith('kubelet')) throw new Error('its unit starts it through another program');
  const args = words.map(({ word }) => word);
  const flagFiles = [...groupBy(words, ({ file }) => file)].map(([file, own]) => [
    file,
    unique(parseFlags(own.map(({ word }) => word)).map(({ name }) => name)),
  ]);

  const folder = flagValue(args, 'config-dir');
  const dropIns = [...files].filter(([path]) => folder && path.startsWith(folder) && path.endsWith('.conf'));
  const kubeletDropIns: Record<string, string> = Object.assign({}, ...dropIns.map(([, text]) => settingsIn(text)));
  const kubeletConfig = settingsIn(files.get(flagValue(args, 'config') ?? KUBELET_CONFIG_FILE));
  return {
    kubeletArgs: keepArgs(args),
    kubeletFlagFiles: Object.fromEntries(flagFiles),
    kubeletConfig,
    kubeletDropIns: dropIns.length > 0 ? kubeletDropIns : undefined,
    criSocket:
      flagValue(args, 'container-runtime-endpoint') ??
      kubeletDropIns.containerRuntimeEndpoint ??
      kubeletConfig?.containerRuntimeEndpoint,
  };
}

export const kubelet: Section = { name: "the kubelet's settings", script: script('collect/kubelet'), parse };
