import { groupBy, unique } from '../../../src/base/collections.ts';
import { REDACTED } from '../../../src/base/redact.ts';
import { lines } from '../../../src/base/shell.ts';
import { listOf } from '../../../src/base/words.ts';
import { editConfigMap, withFields } from '../../../src/cluster/changes.ts';
import { flagValue } from '../../../src/cluster/flags.ts';
import { isSameValue } from '../../../src/cluster/harmless.ts';
import { readsKubeadmConfig } from '../../../src/cluster/kubeadm/kubelet.ts';
import { atLeast } from '../../../src/cluster/versions.ts';
import type { Node } from '../../../src/model/objects/node.ts';
import type { FieldEdit } from '../../../src/model/remedy.ts';
import type { Check, CheckContext, Draft } from '../../check.ts';
import { remedyOf } from '../changes.ts';
import { editShared, overrideOf, sharedSettings, type SharedSettings } from '../flags/future-kubelet.ts';
import { refusedGate } from '../flags/refusals.ts';
import { type FactsWith, finding, nodesByName, requireHosts, STOPS } from '../support.ts';
import { addPatch, isPatched, namesNode, unflatten, whoReadsPatches } from './patches.ts';

/** What a setting is when neither the file nor the ConfigMap has it. */
const DEFAULTS: Record<string, string> = { cpuManagerPolicy: 'none', memoryManagerPolicy: 'None', failSwapOn: 'true' };

/** Settings that map names, which may hold dots, to text. */
const TEXT_MAPS =
  /^(eviction(Hard|Soft|SoftGracePeriod|MinimumReclaim)|(kube|system|qos)Reserved|\w+PolicyOptions)\.(.+)$/;
/** These differ from node to node, even where there is only one. */
const PER_NODE = /^(providerID|tls(Cert|PrivateKey)File|resolvConf|containerRuntimeEndpoint)$/;

function keysOf(path: string): string[] {
  const inMap = TEXT_MAPS.exec(path);
  return inMap ? [inMap[1] ?? '', inMap.at(-1) ?? ''] : path.split('.');
}

interface Change {
  path: string;
  now?: string;
  after?: string;
}

function changesOn(host: FactsWith<'kubeletConfig'>, shared: Record<string, string>, to: string): Change[] {
  const local = host.kubeletConfig;
  const changes = unique([...Object.keys(local), ...Object.keys(shared)]).map((path) => {
    const isDriver = path === 'cgroupDriver';
    return {
      path,
      now: local[path] ?? (isDriver ? 'cgroupfs' : DEFAULTS[path]),
      after: shared[path] ?? (isDriver ? (atLeast(to, '1.22') ? 'systemd' : 'cgroupfs') : DEFAULTS[path]),
    };
  });
  return changes.filter(({ path, now, after }) => {
    if (isSameValue(now, after)) return false;
    // kubeadm sets these two for each node by itself.
    if (path === 'resolvConf' && [now, after].includes('/run/systemd/resolve/resolv.conf') && !(now && after))
      return false;
    if (path === 'containerRuntimeEndpoint' && atLeast(to, '1.34')) return false;
    // These only let the kubelet start, and the runtime check asks for them.
    if (['failCgroupV1', 'failSwapOn'].includes(path) && !(path in local) && after === 'false') return false;
    const [first = '', ...rest] = keysOf(path);
    const last = rest.at(-1) ?? first;
    if (first === 'featureGates' && refusedGate(last, now ?? after ?? '', to).some(({ certain }) => certain))
      return false;
    const setting: [string, string] | undefined = now === undefined ? undefined : [last, now];
    // An older kubeadm ignores the patch file.
    const isKept = atLeast(to, '1.25') && isPatched(host, 'kubeletconfiguration', setting ? last : first, setting);
    return overrideOf(host, path) === undefined && !isKept;
  });
}

/** From 1.31 the kubelet takes its cgroup driver from a runtime that can name it. */
function asksRuntime(node: Node | undefined, to: string): boolean {
  const [name, version = ''] = (node?.status?.nodeInfo?.containerRuntimeVersion ?? '').split('://');
  return atLeast(to, '1.31') && atLeast(version, name === 'containerd' ? '2.0' : name === 'cri-o' ? '1.28' : '999');
}

function harmOf({ path }: Change, node: Node | undefined, to: string): string | undefined {
  if (path === 'cgroupDriver' && !asksRuntime(node, to))
    return "With a cgroup driver other than the runtime's, pods do not stay up.";
  if (/^(cpu|memory)ManagerPolicy$/.test(path))
    return 'The kubelet does not start when its policy differs from its saved state.';
  return undefined;
}

function fieldOf({ path, now = '' }: Change): FieldEdit {
  const isText = TEXT_MAPS.test(path) || ['reservedSystemCPUs', 'providerID'].includes(path);
  return { path: keysOf(path), to: isText ? now : unflatten(now) };
}

/** Keeps what every kubelet has alike in the ConfigMap, and the rest in patches. */
function keepSettings(
  context: CheckContext,
  changes: (Change & { node: string })[],
  shared: SharedSettings,
): Pick<Draft, 'remedy' | 'fix'> {
  const { snapshot, to } = context;
  // What only the ConfigMap has may have been put there for this upgrade to apply.
  const brought = unique(changes.filter(({ now }) => now === undefined).map(({ path }) => path));
  const known = changes.filter(({ now }) => now !== undefined && !now.includes(REDACTED) && now !== '(hidden)');
  const alike = [...groupBy(known, ({ path, now }) => `${path}=${now}`).values()];
  const nodes = nodesByName(context);
  const isCommon = (same: typeof changes): boolean =>
    same.length === nodes.size &&
    !same.some(({ node, path, now }) => PER_NODE.test(path) || namesNode(nodes.get(node), now));
  const common = alike.filter(isCommon).flatMap((same) => same.slice(0, 1));
  const own = atLeast(to, '1.25') ? alike.filter((same) => !isCommon(same)).flat() : [];
  const kept = new Set([...common, ...own].map(({ path }) => path));
  const rest = unique(changes.map(({ path }) => path)).filter((path) => !kept.has(path) && !brought.includes(path));
  const overruled = common.filter(({ path }) => path in shared.settings).map(({ path }) => path);
  const patches = [...groupBy(own, ({ node }) => node)].map(([node, all]) =>
    addPatch(context, node, 'kubeletconfiguration', withFields({}, all.map(fieldOf)) as object),
  );
  return {
    remedy: remedyOf(
      "Keep the kubelets' own settings",
      [...editConfigMap(snapshot, shared.name, common.map(fieldOf)), ...patches],
      overruled.length > 0 ? `That overrules what the ConfigMap says of ${listOf(overruled)}.` : undefined,
    ),
    fix: lines(
      own.length > 0 && whoReadsPatches(context),
      rest.length > 0 &&
        `Keep ${listOf(rest)} as flags in those nodes' KUBELET_EXTRA_ARGS, which kubeadm leaves alone.`,
      brought.length > 0 &&
        `Unless every node should get it, remove ${listOf(brought)} from the ConfigMap:\n${editShared(shared)}`,
    ),
  };
}

function run(context: CheckContext): Draft[] {
  const { to, toDrain, settings } = context;
  if (toDrain.length === 0 || settings.kubeadm.skipPhases?.includes('kubelet-config')) return [];
  const shared = sharedSettings(context);
  if (!shared) return context.skip('the kubelet-config ConfigMap was not read');
  const read = requireHosts(context, toDrain, 'kubeletConfig', "the kubelet's settings");
  const hosts = read.filter(([, host]) => readsKubeadmConfig(host));
  const others = read.filter(([, host]) => !readsKubeadmConfig(host));

  const nodes = nodesByName(context);
  const seen = hosts.flatMap(([node, host]) =>
    changesOn(host, shared.settings, to).map((change) => ({
      ...change,
      node,
      harm: harmOf(change, nodes.get(node), to),
      text: `${change.path}\t${change.now ?? '(unset)'}\twill become ${change.after ?? '(unset)'}`,
    })),
  );
  const objects = [`ConfigMap/kube-system/${shared.name}`];
  // One remedy serves both findings.
  const keep = keepSettings(context, seen, shared);
  const harmless = seen.filter(({ harm }) => !harm);
  const harmful = seen.filter(({ harm }) => harm);
  return [
    ...finding(harmful, (on) => ({
      ...STOPS,
      message: `kubeadm will overwrite a setting that the kubelet on ${on} depends on`,
      impact: unique(harmful.map(({ harm }) => harm)).join(' '),
      objects,
      faults: harmful.map(({ node, path }) => ({ object: `Node/${node}`, detail: path })),
      ...keep,
    })),
    ...finding(harmless, (on) => ({
      severity: 'warning',
      message: `kubeadm will overwrite local kubelet settings on ${on}`,
      objects,
      ...keep,
    })),
    ...finding(
      others.map(([node, { kubeletArgs }]) => ({ node, text: `--config ${flagValue(kubeletArgs, 'config')}` })),
      (on) => ({
        severity: 'info',
        message: `The kubelet on ${on} does not read the configuration that kubeadm writes`,
        fix: 'Its own file stays as it is, and is the one that these checks judge. If Kubespray or another installer keeps it, give that the new version too, or its next run will go back.',
      }),
    ),
  ];
}

export const kubeletConfigDrift: Check = {
  id: 'kubelet-config-drift',
  title: 'Local kubelet settings',
  looksAt:
    "Each node's /var/lib/kubelet/config.yaml against the kubelet-config ConfigMap, leaving out what a flag, a drop-in or a kubeadm patch keeps.",
  why: 'kubeadm replaces that file with the ConfigMap on every node. A lost maxPods or reservation shows up days later; a changed cgroup driver or CPU manager policy stops the node at once.',
  fix: '`upgrade fix` puts shared settings in the ConfigMap, and settings of single nodes in a kubeletconfiguration patch.',
  needs: ['hosts', 'configMaps'],
  run,
};
