import { editConfigMap } from '../../../src/cluster/changes.ts';
import { configMapOf } from '../../../src/cluster/objects.ts';
import { groupBy } from '../../../src/base/collections.ts';
import { parseFlags, type Flag } from '../../../src/cluster/flags.ts';
import { bundleOf } from '../../../src/cluster/kubeadm/images.ts';
import { clusterConfiguration, extraArgs, parseMapping } from '../../../src/cluster/kubeadm/config.ts';
import { KEPT_PATCHES } from '../../../src/cluster/kubeadm/patches.ts';
import { atLeast, minorOf } from '../../../src/cluster/versions.ts';
import type { Check, CheckContext, Draft } from '../../check.ts';
import { dropSetting, withoutArg } from './drop-setting.ts';
import { NEWEST_FOR_COMPONENT_FLAGS, NEWEST_FOR_KUBELET_FLAGS } from '../facts/flags.ts';
import { isPatched } from '../edits/patches.ts';
import { kubeletFindings } from './kubelet-refusals.ts';
import { advice, headline, NEWEST_FOR_GATES, refusals, refusedGate, type Refusal } from './refusals.ts';
import { beyondTable, EDIT_KUBEADM_CONFIG, finding, KUBEADM_CONFIG, planesToMove, replacesAddon } from '../support.ts';

const SECTIONS = {
  'kube-apiserver': 'apiServer',
  'kube-controller-manager': 'controllerManager',
  'kube-scheduler': 'scheduler',
} as const;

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

/** kubeadm writes the manifests afresh, so only extraArgs and patches can bring an old flag into the new ones. */
function componentFindings(context: CheckContext): Draft[] {
  const { snapshot, to } = context;
  const planes = planesToMove(context);
  const config = clusterConfiguration(snapshot);
  if (planes.length === 0) return [];
  if (!config) context.missing("kubeadm's ClusterConfiguration was not read");

  return Object.entries({ ...SECTIONS, etcd: 'etcd.local' } as const).flatMap(([program, section]) => {
    const judge = (flags: Flag[]): Refusal[] =>
      program === 'etcd' ? etcdRefusals(flags, context, config?.etcd?.local?.imageTag) : refusals(program, flags, to);
    const configured = extraArgs(section === 'etcd.local' ? config?.etcd?.local : config?.[section]);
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
      'Take it out of config.conf:\n  kubectl -n kube-system edit configmap kube-proxy',
    ),
  }));
}

function run(context: CheckContext): Draft[] {
  const drafts = [...kubeletFindings(context), ...componentFindings(context), ...proxyFindings(context)];
  if (minorOf(context.from) === minorOf(context.to)) return drafts;
  const notes = `Read the release notes of ${minorOf(context.to)} for the flags and feature gates that you set.`;
  const tables = [
    beyondTable(
      context,
      NEWEST_FOR_KUBELET_FLAGS,
      'removed flags',
      `${notes} The run tries the new kubelet's flags before anything restarts.`,
    ),
    beyondTable(context, NEWEST_FOR_GATES, 'feature gates', notes),
    beyondTable(context, NEWEST_FOR_COMPONENT_FLAGS, 'control-plane flags', notes),
  ];
  return [...drafts, ...tables.flat().slice(0, 1)];
}

export const removedFlags: Check = {
  id: 'removed-flags',
  title: 'Flags that the target refuses',
  looksAt:
    "The flags that each kubelet will get at its next start, the extraArgs and patches of the control plane, and the feature gates and admission plugins in them and in the kubelet's and kube-proxy's configuration. Flags that kubeadm removes by itself are passed over.",
  why: 'A program exits at once on a flag or gate that it no longer knows. For a kubelet, that happens after its node was drained.',
  fix: "Remove the setting from the file or ConfigMap that the finding names. After staging, the run also tries each node's flags on the new kubelet, which catches what the tables miss.",
  needs: ['configMaps'],
  uses: ['hosts'],
  perHop: true,
  run,
};
