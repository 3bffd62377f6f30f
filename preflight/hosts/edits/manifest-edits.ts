import { groupBy } from '../../../src/base/collections.ts';
import { REDACTED } from '../../../src/base/redact.ts';
import { fieldAt } from '../../../src/cluster/changes.ts';
import { flagValue, parseFlags } from '../../../src/cluster/flags.ts';
import { isSameValue } from '../../../src/cluster/harmless.ts';
import { type ClusterConfiguration, type ComponentConfig, extraArgs } from '../../../src/cluster/kubeadm/config.ts';
import { etcdDataDir } from '../../../src/cluster/kubeadm/etcd.ts';
import { fieldEdits } from '../../../src/cluster/kubeadm/fields.ts';
import type { Component } from '../../../src/cluster/objects.ts';
import type { Manifest, Mount } from '../../../src/model/host-facts.ts';
import stockFields from '../facts/stock-fields.json' with { type: 'json' };
import stockManifests from '../facts/stock-manifests.json' with { type: 'json' };
import { acceptedPart, isSafeToDrop } from '../flags/refusals.ts';
import { staticPodFields, stockManifest, type StockManifest } from './stock-manifests.ts';

/** One way in which a manifest differs from what kubeadm would write. */
export interface Edit {
  kind: 'flag' | 'mount' | 'env' | 'resources' | 'container' | 'field';
  /** The flag, mount path, variable, resource, container or field. */
  name: string;
  /** Absent where only kubeadm's configuration has it. */
  now?: string;
  /** Absent where it will be gone. */
  after?: string;
  /** The word that a kubeadm patch would need to make this edit. */
  patchWord: string;
  mount?: Mount;
  /** Each value of a flag, which may be given several times. */
  values?: string[];
  /** The flag is in extraArgs. */
  configured?: boolean;
}

export const SECTION_NAMES: Record<Component, string> = {
  'kube-apiserver': 'apiServer',
  'kube-controller-manager': 'controllerManager',
  'kube-scheduler': 'scheduler',
  etcd: 'etcd.local',
};

export const COMPONENTS = Object.keys(SECTION_NAMES) as Component[];

export const sectionOf = (config: ClusterConfiguration, component: Component): ComponentConfig | undefined =>
  fieldAt(config, SECTION_NAMES[component].split('.')) as ComponentConfig | undefined;

export const withoutSlash = (path: string): string => path.replace(/(.)\/+$/, '$1');

/** An IPv6 cluster has ::1 where others have 127.0.0.1, and the order of a list does not matter. */
const normal = (value: string): string =>
  value
    .replace(/^::1$|\[::1\]/, '127.0.0.1')
    .split(',')
    .map(withoutSlash)
    .sort()
    .join();

/** Flags that older kubeadm versions derived from other settings. */
function isDerived(name: string, value: string, config: ClusterConfiguration): boolean {
  if (name === 'feature-gates')
    return /^IPv6DualStack=\w+$/.test(value) && config.featureGates?.IPv6DualStack !== undefined;
  return (
    name.startsWith('node-cidr-mask-size') &&
    (config.networking?.podSubnet?.includes(':') ?? false) &&
    /v1beta2$/.test(config.apiVersion ?? '')
  );
}

function valuesByName(flags: { name: string; value?: string }[]): Map<string, string> {
  const groups = [...groupBy(flags, ({ name }) => name)];
  return new Map(groups.map(([name, alike]) => [name, alike.map(({ value = 'true' }) => value).join(',')]));
}

function flagEdits(
  manifest: Manifest,
  stock: StockManifest,
  section: ComponentConfig | undefined,
  config: ClusterConfiguration,
  to: string,
): Edit[] {
  // What the target refuses has to go, and the check of removed flags says so where it would stay.
  const accepted = (flags: { name: string; value?: string }[]): { name: string; value: string }[] =>
    flags.flatMap(({ name, value: given = 'true' }) => {
      const value = !isSafeToDrop(name) ? given : acceptedPart(manifest.name ?? '', name, given, to);
      return value === undefined ? [] : [{ name, value }];
    });
  const given = accepted(parseFlags(manifest.args ?? []));
  const present = valuesByName(given);
  const configured = valuesByName(accepted(extraArgs(section)));
  // kubeadm takes these two from the pod's annotation, which an edit of the flags leaves behind.
  const noted =
    manifest.otherFields?.['metadata.annotations.kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint'];
  const [, address, port] = /^\[?(.*?)\]?:(\d+)$/.exec(noted ?? '') ?? [];
  const flags: StockManifest['flags'] = {
    ...stock.flags,
    ...(port && { 'advertise-address': address, 'secure-port': port }),
  };
  const always = stockManifests.alwaysWritten.filter(
    (name) => stock.flags[name] && !(name === 'authorization-mode' && configured.has('authorization-config')),
  );
  return [...new Set([...present.keys(), ...configured.keys(), ...always])].flatMap((name): Edit[] => {
    const now = present.get(name);
    const after = configured.get(name) ?? flags[name];
    if (after === null || (after === undefined && isDerived(name, now ?? '', config))) return [];
    const bothSet = now !== undefined && after !== undefined;
    if (bothSet && isSameValue(normal(now), normal(after))) return [];
    // A patch that removes a flag names only its place.
    const patchWord = now === undefined && !configured.has(name) ? 'command' : `--${name}`;
    const values = given.filter((flag) => flag.name === name).map(({ value }) => value);
    return [{ kind: 'flag', name, now, after, patchWord, values, configured: configured.has(name) }];
  });
}

function mountEdits(manifest: Manifest, stock: StockManifest, section: ComponentConfig | undefined): Edit[] {
  const flexVolumes = extraArgs(section).filter(({ name }) => name === 'flex-volume-plugin-dir');
  const own = [...stock.mounts, ...flexVolumes.map(({ value }) => value)].map((path) => ({
    hostPath: path,
    mountPath: path,
    readOnly:
      manifest.name !== 'etcd' && !path.includes('/volume/exec') && !flexVolumes.some(({ value }) => value === path),
  }));
  const expected = [...own, ...(section?.extraVolumes ?? [])];
  return (manifest.mounts ?? []).flatMap((mount): Edit[] => {
    const name = withoutSlash(mount.mountPath);
    const sources = expected.filter((each) => withoutSlash(each.mountPath) === name);
    const same = sources.filter((each) => withoutSlash(each.hostPath) === withoutSlash(mount.hostPath));
    // A snapshot that has no names of volumes does not say which are read-only.
    if (same.some((each) => !mount.name || !each.readOnly === !mount.readOnly)) return [];
    const after = same.length > 0 ? mount.hostPath : sources.at(-1)?.hostPath;
    return [{ kind: 'mount', name, now: mount.hostPath, after, patchWord: 'volumes', mount }];
  });
}

/** A restore often leaves etcd's data mounted under another name. What counts is the directory on the host. */
function onlyRenamesData({ kind, name }: Edit, manifest: Manifest, config: ClusterConfiguration): boolean {
  const inside = withoutSlash(flagValue(manifest.args, 'data-dir') ?? '');
  const onHost = manifest.mounts?.find(({ mountPath }) => withoutSlash(mountPath) === inside)?.hostPath;
  const staysPut = onHost !== undefined && withoutSlash(onHost) === withoutSlash(etcdDataDir(config));
  const isOverridden = extraArgs(config.etcd?.local).some((arg) => arg.name === 'data-dir');
  return staysPut && !isOverridden && name === (kind === 'flag' ? 'data-dir' : inside);
}

/** `4m0s` in seconds. */
const secondsOf = (duration: string): number =>
  [...duration.matchAll(/(\d+)([hms])/g)].reduce(
    (sum, [, amount, unit = 's']) => sum + Number(amount) * 60 ** 'smh'.indexOf(unit),
    0,
  );

function otherEdits({ otherFields, mounts }: Manifest, component: Component, config: ClusterConfiguration): Edit[] {
  if (!otherFields) return [];
  const stock = staticPodFields(component, secondsOf(config.apiServer?.timeoutForControlPlane ?? '4m'));
  const changed = fieldEdits(otherFields, component, stock)
    .filter(({ path }) => !(config.featureGates?.RootlessControlPlane && path.includes('.securityContext.')))
    .map(({ path, key, now, after }): Edit => {
      const mount = mounts?.find(({ name }) => path.includes(`.volumeMounts[${name}].`));
      return { kind: 'field', name: path, now, after, patchWord: key, mount };
    });
  const removed = stockFields.staticPodProbes
    .map((probe) => ({ probe, path: `spec.containers[${component}].${probe}` }))
    .filter(({ path }) => !Object.keys(otherFields).some((each) => each.startsWith(path)))
    .map(({ probe, path }): Edit => ({ kind: 'field', name: path, after: '', patchWord: probe }));
  return [...changed, ...removed];
}

/** What would change in a manifest, besides its version, if kubeadm rewrote it from `config`. */
export function editsOf(manifest: Manifest, component: Component, config: ClusterConfiguration, to: string): Edit[] {
  const stock = stockManifest(component, config);
  const section = sectionOf(config, component);
  const flagsAndMounts = [...flagEdits(manifest, stock, section, config, to), ...mountEdits(manifest, stock, section)];

  const env = (manifest.envNames ?? []).filter((name) => !section?.extraEnvs?.some((each) => each.name === name));
  const resources = Object.entries(manifest.resources ?? {}).filter(
    ([name, amount]) => stock.resources[name] !== amount,
  );
  return [
    ...flagsAndMounts.filter((edit) => !onlyRenamesData(edit, manifest, config)),
    // kubeadm itself copies proxy settings from its environment.
    ...env
      .filter((name) => !/_proxy$/i.test(name))
      .map((name): Edit => ({ kind: 'env', name, now: manifest.envValues?.[name] ?? '', patchWord: 'env' })),
    ...resources.map(([name, now]): Edit => ({
      kind: 'resources',
      name,
      now,
      after: stock.resources[name],
      patchWord: 'resources',
    })),
    ...(manifest.otherContainers ?? []).map((name): Edit => ({ kind: 'container', name, now: '', patchWord: 'image' })),
    ...otherEdits(manifest, component, config),
  ];
}

/** The key and the value that a patch would need to make the edit. */
export function settingOf({ kind, name, now = '', patchWord, values }: Edit): [string, string] {
  if (kind === 'flag') return [patchWord, values?.at(-1) ?? now];
  if (kind === 'field') return [patchWord, now];
  if (kind === 'resources') return [name.replace(/^\w+\./, ''), now];
  return [kind === 'mount' ? 'mountPath' : 'name', name];
}

export function describeEdit({ kind, name, now, after, mount }: Edit): string {
  const field = name.replace(/^spec\.containers\[.*?\]\./, '');
  if (now === undefined) return `${kind === 'flag' ? `--${name}=${after}` : field}\twill be added`;
  if (kind === 'mount' && now === after)
    return `volume ${now} at ${name}\twill become ${mount?.readOnly ? 'writable' : 'read-only'}`;
  const subject = {
    flag: `--${name}=${now}`,
    mount: `volume ${now || '(not a hostPath)'} at ${name}`,
    env: `env ${name}`,
    resources: `${name} ${now}`,
    container: `container ${name}`,
    field: now === REDACTED ? field : `${field} ${now}`,
  }[kind];
  return `${subject}\t${after === undefined ? 'will be lost' : `will become ${after}`}`;
}
