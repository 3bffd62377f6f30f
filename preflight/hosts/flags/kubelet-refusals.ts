import { groupBy, unique } from '../../../src/base/collections.ts';
import { editConfigMap } from '../../../src/cluster/changes.ts';
import { flagValue, parseFlags } from '../../../src/cluster/flags.ts';
import type { HostFacts } from '../../../src/model/host-facts.ts';
import { KUBELET_CONFIG_FILE, kubeletFlagsAfter, readsKubeadmConfig } from '../../../src/cluster/kubeadm/kubelet.ts';
import { sh } from '../../../src/base/shell.ts';
import { listOf } from '../../../src/base/words.ts';
import type { CheckContext, Draft } from '../../check.ts';
import { editFile } from '../changes.ts';
import { dropSetting, withoutFlag } from './drop-setting.ts';
import { editShared, futureSetting, sharedSettings, type SharedSettings } from './future-kubelet.ts';
import { isPatched } from '../edits/patches.ts';
import { advice, headline, refusals, refusedGate, type Refusal } from './refusals.ts';
import { finding, hostsWith } from '../support.ts';

function gatesIn(settings: Record<string, string> | undefined, to: string): Refusal[] {
  const gates = Object.entries(settings ?? {}).filter(([path]) => path.startsWith('featureGates.'));
  return gates.flatMap(([path, value]) => refusedGate(path.slice('featureGates.'.length), value, to));
}

/** `expression` is the sed program that takes it out of the file. */
type InFile = Refusal & { file: string; expression?: string };

/** The refusals among what is the node's own, each with the file to edit. */
function onKubelet(host: HostFacts, shared: SharedSettings | undefined, to: string): InFile[] {
  const { kubeletArgs = [], kubeletFlagFiles = {} } = kubeletFlagsAfter(host, to);
  const cloudGate = futureSetting(host, shared, 'featureGates.DisableCloudProviders');
  const flags = parseFlags(kubeletArgs);
  const inFlags = refusals('kubelet', flags, to, cloudGate).flatMap((refusal) => {
    const files = Object.keys(kubeletFlagFiles).filter((file) => kubeletFlagFiles[file]?.includes(refusal.flag));
    const flag = flags.find(({ name }) => name === refusal.flag);
    return files.length > 0
      ? files.map((file) => ({ ...refusal, file, expression: flag && withoutFlag(refusal, flag, file) }))
      : [{ ...refusal, file: "the kubelet's unit" }];
  });
  const inDropIns = gatesIn(host.kubeletDropIns, to).map((refusal) => ({ ...refusal, file: 'a file in --config-dir' }));
  const inConfig = gatesIn(host.kubeletConfig, to).flatMap((refusal) => {
    const expression = `/^ +${refusal.name}: *\\w+ *$/d`;
    if (!readsKubeadmConfig(host)) return [{ ...refusal, file: flagValue(kubeletArgs, 'config') ?? '', expression }];
    if (isPatched(host, 'kubeletconfiguration', refusal.name)) return [{ ...refusal, file: 'your kubeadm patches' }];
    return shared ? [] : [{ ...refusal, file: KUBELET_CONFIG_FILE }];
  });
  return [...inFlags, ...inDropIns, ...inConfig];
}

export function kubeletFindings(context: CheckContext): Draft[] {
  const { to, toDrain } = context;
  const shared = sharedSettings(context);
  const impact = 'The kubelet would not start again, and the node would stay drained.';
  const found = hostsWith(context, toDrain, 'kubeletArgs', "the kubelet's settings").flatMap(([node, host]) =>
    onKubelet(host, shared, to).map((refusal) => ({
      ...refusal,
      node,
      text: `${refusal.file}\t${refusal.label}\t${refusal.reason}`,
    })),
  );
  const own = [...groupBy(found, ({ label }) => label).values()].flatMap((alike) => {
    const [refusal] = alike;
    if (!refusal) return [];
    const files = unique(alike.map(({ file }) => file));
    const commands = files.filter((file) => file.startsWith('/')).map((file) => sh`  sudoedit ${file}`);
    const fix = [`${advice(refusal, listOf(files))}, on each node.`, ...commands].join('\n');
    // The kubelet reads the file at its next start, which comes after the drain.
    const edits = alike.flatMap(({ node, file, expression }) => (expression ? editFile(node, file, expression) : []));
    const mend = dropSetting(context, refusal, edits.length === alike.length ? edits : [], fix);
    return finding(alike, () => ({ ...headline('kubelet', refusal, to), onlyStopsNodes: true, impact, ...mend }));
  });
  const isRead = toDrain.some((node) => readsKubeadmConfig(context.snapshot.hosts?.[node] ?? {}));
  const inConfigMap = gatesIn(isRead ? shared?.settings : undefined, to).map((refusal) => ({
    ...headline('kubelet', refusal, to),
    objects: [`ConfigMap/kube-system/${shared?.name}`],
    evidence: [`featureGates.${refusal.name}\t${refusal.reason}`],
    impact,
    ...dropSetting(
      context,
      refusal,
      editConfigMap(context.snapshot, shared?.name ?? '', [{ path: ['featureGates', refusal.name] }]),
      `Take it out of featureGates:\n${editShared(shared)}`,
    ),
  }));
  return [...own, ...inConfigMap];
}
