import { groupBy, unique } from '../../../src/base/collections.ts';
import { sh } from '../../../src/base/shell.ts';
import { listOf } from '../../../src/base/words.ts';
import { editConfigMap } from '../../../src/cluster/changes.ts';
import { type Flag, flagValue, parseFlags } from '../../../src/cluster/flags.ts';
import { clusterConfiguration, extraArgs, parseMapping } from '../../../src/cluster/kubeadm/config.ts';
import { bundleOf } from '../../../src/cluster/kubeadm/images.ts';
import { KUBELET_CONFIG_FILE, kubeletFlagsAfter, readsKubeadmConfig } from '../../../src/cluster/kubeadm/kubelet.ts';
import { KEPT_PATCHES } from '../../../src/cluster/kubeadm/options.ts';
import { configMapOf } from '../../../src/cluster/objects.ts';
import { KUBEADM_CONFIG } from '../../../src/cluster/ranges/cluster-range.ts';
import { atLeast, minorOf } from '../../../src/cluster/versions.ts';
import type { HostFacts } from '../../../src/model/host-facts.ts';
import type { Check, CheckContext, Draft } from '../../check.ts';
import { editFile } from '../changes.ts';
import { COMPONENTS, SECTION_NAMES, sectionOf } from '../edits/manifest-edits.ts';
import { isPatched } from '../edits/patches.ts';
import gates from '../facts/feature-gates.json' with { type: 'json' };
import flagFacts from '../facts/flags.json' with { type: 'json' };
import { beyondTable, EDIT_KUBEADM_CONFIG, finding, hostsWith, planesToMove, replacesAddon } from '../support.ts';
import { editShared, futureSetting, sharedSettings, type SharedSettings } from './future-kubelet.ts';
import {
  advice,
  dropSetting,
  headline,
  type Refusal,
  refusals,
  refusedGate,
  withoutArg,
  withoutFlag,
} from './refusals.ts';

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

function kubeletFindings(context: CheckContext): Draft[] {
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
    const fixes = dropSetting(context, refusal, edits.length === alike.length ? edits : [], fix);
    return finding(alike, () => ({ ...headline('kubelet', refusal, to), onlyStopsNodes: true, impact, ...fixes }));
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
      `Remove it from featureGates:\n${editShared(shared)}`,
    ),
  }));
  return [...own, ...inConfigMap];
}

function etcdRefusals(flags: Flag[], { to, settings }: CheckContext, pinnedTag: string | undefined): Refusal[] {
  if (settings.kubeadm.etcdUpgrade === false || !atLeast(pinnedTag ?? bundleOf(to)?.etcd ?? '0', '3.7')) return [];
  const gone = flags.filter(({ name }) => name.startsWith('experimental-'));
  return gone.map(({ name }) => ({
    name,
    label: `--${name}`,
    flag: name,
    reason: 'removed in etcd 3.7',
    certain: true,
  }));
}

/** kubeadm rewrites the manifests, so only extraArgs and patches can bring an old flag into the new ones. */
function componentFindings(context: CheckContext): Draft[] {
  const { snapshot, to } = context;
  const planes = planesToMove(context);
  const config = clusterConfiguration(snapshot);
  if (planes.length === 0) return [];
  if (!config) context.missing("kubeadm's ClusterConfiguration was not read");

  return COMPONENTS.flatMap((program) => {
    const section = SECTION_NAMES[program];
    const judge = (flags: Flag[]): Refusal[] =>
      program === 'etcd' ? etcdRefusals(flags, context, config?.etcd?.local?.imageTag) : refusals(program, flags, to);
    const configured = extraArgs(sectionOf(config ?? {}, program));
    const inConfig = judge(parseFlags(configured.map(({ name, value }) => `--${name}=${value}`)));
    const inPatches = planes.flatMap((node) => {
      const host = snapshot.hosts?.[node];
      const args = host?.manifests?.find((each) => each.name === program && each.args)?.args ?? [];
      const patched = parseFlags(args).filter(({ name }) => host && isPatched(host, program, `--${name}`));
      return judge(patched).map((refusal) => ({ ...refusal, node, text: `a kubeadm patch\t${refusal.reason}` }));
    });
    const subject = program === 'etcd' ? 'etcd in Kubernetes' : program;
    const impact = `The new ${program} would not start, and kubeadm would give up after some minutes of outage.`;
    return [
      ...inConfig.map((refusal) => ({
        ...headline(subject, refusal, to),
        nodes: planes,
        objects: [KUBEADM_CONFIG],
        evidence: [`${section}.extraArgs\t${refusal.label}\t${refusal.reason}`],
        impact,
        ...dropSetting(
          context,
          refusal,
          editConfigMap(snapshot, 'kubeadm-config', withoutArg(refusal, config ?? {}, section.split('.'))),
          `${advice(refusal, `${section}.extraArgs`)}:\n${EDIT_KUBEADM_CONFIG}`,
        ),
      })),
      ...[...groupBy(inPatches, ({ label }) => label).values()].flatMap(([refusal, ...others]) => {
        if (!refusal) return [];
        const fix = `${advice(refusal, `the ${program} patch in ${context.settings.kubeadm.patches || KEPT_PATCHES}`)}.`;
        return finding([refusal, ...others], () => ({ ...headline(subject, refusal, to), impact, fix }));
      }),
    ];
  });
}

function proxyFindings(context: CheckContext): Draft[] {
  const { snapshot, to } = context;
  if (planesToMove(context).length === 0 || !replacesAddon(context, 'kube-proxy')) return [];
  const text = configMapOf(snapshot, 'kube-proxy')?.data?.['config.conf'];
  const { featureGates, mode } = parseMapping<{ featureGates?: object; mode?: string }>(text) ?? {};
  const refused = Object.entries(featureGates ?? {}).flatMap(([name, value]) => refusedGate(name, String(value), to));
  if (mode === 'userspace' && atLeast(to, '1.26')) {
    refused.push({ name: mode, label: 'mode userspace', flag: 'proxy-mode', reason: 'removed in 1.26', certain: true });
  }
  return refused.map((refusal) => ({
    ...headline('kube-proxy', refusal, to),
    objects: ['ConfigMap/kube-system/kube-proxy'],
    evidence: [`config.conf\t${refusal.label}\t${refusal.reason}`],
    impact: 'The new kube-proxy would crash, and Services on its node would go stale.',
    ...dropSetting(
      context,
      refusal,
      editConfigMap(snapshot, 'kube-proxy', [{ path: ['featureGates', refusal.name] }]),
      'Remove it from config.conf:\n  kubectl -n kube-system edit configmap kube-proxy',
    ),
  }));
}

function run(context: CheckContext): Draft[] {
  const drafts = [...kubeletFindings(context), ...componentFindings(context), ...proxyFindings(context)];
  if (minorOf(context.from) === minorOf(context.to)) return drafts;
  const notes = `Read the release notes of ${minorOf(context.to)} for the flags and feature gates that you set.`;
  const trial = "The run tries the new kubelet's flags before anything restarts.";
  const tables = [
    ...beyondTable(context, flagFacts.newest, 'removed flags', `${notes} ${trial}`),
    ...beyondTable(context, gates.newest, 'feature gates', notes),
  ];
  return [...drafts, ...tables.slice(0, 1)];
}

export const removedFlags: Check = {
  id: 'removed-flags',
  title: 'Flags that the target refuses',
  looksAt:
    "The flags that each kubelet will get at its next start, the extraArgs and patches of the control plane, and the feature gates and admission plugins in them and in the kubelet's and kube-proxy's configuration. Flags that kubeadm removes by itself are not reported.",
  why: 'A program exits at once on a flag or gate that it no longer knows. For a kubelet, that happens after its node was drained.',
  fix: "Remove the setting from the file or ConfigMap that the finding names. After staging, the run also tries each node's flags on the new kubelet, which catches what the tables miss.",
  needs: ['configMaps'],
  uses: ['hosts'],
  perHop: true,
  run,
};
