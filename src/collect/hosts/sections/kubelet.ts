import { groupBy, unique } from '../../../base/collections.ts';
import { flagValue, parseFlags } from '../../../cluster/flags.ts';
import type { HostFacts } from '../../../model/host-facts.ts';
import { parseMapping } from '../../../cluster/kubeadm/config.ts';
import { flattenKubeletConfig, KUBELET_CONFIG_FILE } from '../../../cluster/kubeadm/kubelet.ts';
import { keepArgs, keepTree } from '../../../cluster/harmless.ts';
import { script } from '../../../base/script.ts';
import { filesOf, type Section } from '../section.ts';
import { commandLine } from '../systemd-unit.ts';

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
