import { groupBy, unique } from '../../../src/base/collections.ts';
import { REDACTED } from '../../../src/base/redact.ts';
import { lines } from '../../../src/base/shell.ts';
import { listOf } from '../../../src/base/words.ts';
import { editConfigMap, withFields } from '../../../src/cluster/changes.ts';
import { argEdit, type ClusterConfiguration } from '../../../src/cluster/kubeadm/config.ts';
import { keysOf } from '../../../src/cluster/kubeadm/fields.ts';
import { KEPT_PATCHES } from '../../../src/cluster/kubeadm/options.ts';
import type { Component } from '../../../src/cluster/objects.ts';
import type { FieldEdit, FieldPath } from '../../../src/model/remedy.ts';
import type { CheckContext, Draft } from '../../check.ts';
import { remedyOf } from '../changes.ts';
import { SECTION_NAMES, type Edit } from './manifest-edits.ts';
import { addPatch, namesNode, unflatten, whoReadsPatches } from './patches.ts';
import { adviceOn, isSafeToDrop, refusals } from '../flags/refusals.ts';
import { controlPlanes, EDIT_KUBEADM_CONFIG, nodesByName } from '../support.ts';

/** kubeadm gives each control plane its own value of these, unless extraArgs forces one on all. */
const PER_NODE_FLAGS =
  /^(advertise-address|name|(initial-)?advertise-\w+-urls|listen-(client|peer)-urls|initial-cluster)$/;
/** A patch can only add a flag at the end. For these, a second one adds to the first instead of replacing it. */
const LIST_FLAGS =
  /^(authorization-mode|\w+-admission-plugins|etcd-servers|kubelet-preferred-\w+-types|requestheader-.*|controllers|service-account-issuer|api-audiences|tls-cipher-suites)$/;
/** kubeadm derives the probes or the volumes from these, and does not do that again after a patch. */
const DERIVING_FLAGS = /^(\w+-address|secure-port|listen-metrics-urls|data-dir)$/;

/** The API server's flags that kubeadm takes from a field which it also uses itself. extraArgs would not reach that use. */
const OWN_FIELDS: Record<string, string[]> = {
  'etcd-cafile': ['etcd', 'external', 'caFile'],
  'etcd-certfile': ['etcd', 'external', 'certFile'],
  'etcd-keyfile': ['etcd', 'external', 'keyFile'],
  'etcd-servers': ['etcd', 'external', 'endpoints'],
  'service-cluster-ip-range': ['networking', 'serviceSubnet'],
};

function ownField(component: Component, { name, now, configured }: Edit, config: ClusterConfiguration): FieldEdit[] {
  const path = component === 'kube-apiserver' && Object.hasOwn(OWN_FIELDS, name) ? OWN_FIELDS[name] : undefined;
  if (!path || (path[0] === 'etcd' && !config.etcd?.external)) return [];
  const field = { path, to: name === 'etcd-servers' ? now?.split(',') : now };
  return configured ? [field, argEdit(config, ['apiServer'], name)] : [field];
}

type NodeEdit = Edit & { node: string };

const volumeName = ({ name, mount }: Edit): string =>
  mount?.name ??
  name
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(-63)
    .replace(/^-|-$/g, '');

const isEtcdData = (component: Component, { kind, name, now, after }: Edit): boolean =>
  component === 'etcd' && (kind === 'mount' ? after !== undefined && after !== now : name === 'data-dir');

function inConfig(component: Component, edits: Edit[], config: ClusterConfiguration): FieldEdit[] {
  const section = SECTION_NAMES[component].split('.');
  // The directory on the host is what counts, and the mounts come after the flags.
  const data = edits.findLast((edit) => isEtcdData(component, edit));
  return edits.flatMap((edit): FieldEdit[] => {
    const { kind, name, now, mount } = edit;
    if (isEtcdData(component, edit)) return edit === data ? [{ path: [...section, 'dataDir'], to: now }] : [];
    const own = kind === 'flag' ? ownField(component, edit, config) : [];
    if (kind === 'flag') return own.length > 0 ? own : [argEdit(config, section, name, now)];
    const volume = { hostPath: now, mountPath: name, readOnly: mount?.readOnly, pathType: mount?.pathType };
    const path = [...section, 'extraVolumes', { name: volumeName(edit) }];
    return Object.entries(volume).map(([key, to]) => ({ path: [...path, key], to }));
  });
}

function inPod(component: Component, edit: Edit): FieldEdit[] {
  const { kind, name, now, mount } = edit;
  const container: FieldPath = ['spec', 'containers', { name: component }];
  if (kind === 'resources') return [{ path: [...container, 'resources', ...name.split(/\.(.*)/, 2)], to: now }];
  if (kind === 'env') return [{ path: [...container, 'env', { name }, 'value'], to: now }];
  if (kind === 'mount') {
    const volume = { name: volumeName(edit) };
    return [
      { path: ['spec', 'volumes', volume, 'hostPath'], to: { path: now, type: mount?.pathType } },
      { path: [...container, 'volumeMounts', volume, 'mountPath'], to: name },
      { path: [...container, 'volumeMounts', volume, 'readOnly'], to: mount?.readOnly ?? false },
    ];
  }
  if (kind !== 'field') return [];
  const path = keysOf(name).flatMap((key): FieldPath => {
    const [, list, item] = /^(\w+)\[(.+)\]$/.exec(key) ?? [];
    return list && item ? [list, { name: item }] : [key];
  });
  // A mount is merged by its path.
  const mountPath = mount ? [{ path: [...path.slice(0, -1), 'mountPath'], to: mount.mountPath }] : [];
  return [{ path, to: now === undefined ? null : name.startsWith('metadata.') ? now : unflatten(now) }, ...mountPath];
}

function patchesFor(component: Component, edits: Edit[]): object[] {
  const pod = withFields(
    {},
    edits.flatMap((edit) => inPod(component, edit)),
  ) as object;
  const flags = edits
    .filter(({ kind }) => kind === 'flag')
    .map(({ name, now }) => ({ op: 'add', path: '/spec/containers/0/command/-', value: `--${name}=${now}` }));
  return [pod, flags].filter((patch) => Object.keys(patch).length > 0);
}

/** Whether the snapshot holds all that it takes to make the edit again. */
function isKnown({ kind, name, now, values = [] }: Edit, component: Component, to: string): boolean {
  if (kind === 'container' || now === '' || now?.includes(REDACTED) || values.length > 1) return false;
  if (kind === 'flag' && !isSafeToDrop(name) && refusals(component, [{ name, words: [] }], to).length > 0) return false;
  // A strategic patch cannot reach an item by its number, and a list of words was kept as one.
  return kind === 'field' ? !/\[\d+\]|\.(ports\[|capabilities)/.test(name) : now !== undefined;
}

function canPatch({ kind, name, now = '', after }: Edit): boolean {
  if (kind !== 'flag') return true;
  return DERIVING_FLAGS.test(name) ? now.includes('0.0.0.0') : after === undefined || !LIST_FLAGS.test(name);
}

/** The shared configuration takes only what all control planes have alike, since it will be forced on each. */
export function keepEdits(
  context: CheckContext,
  component: Component,
  edits: NodeEdit[],
  config: ClusterConfiguration,
): Pick<Draft, 'remedy' | 'fix'> {
  // What only extraArgs has may have been put there for this upgrade to apply.
  const isForced = ({ kind, name, now, configured }: Edit): boolean =>
    kind === 'flag' && configured === true && (now === undefined || PER_NODE_FLAGS.test(name));
  const nodes = nodesByName(context);
  const canShare = (edit: NodeEdit): boolean =>
    edit.kind === 'flag'
      ? !PER_NODE_FLAGS.test(edit.name) && edit.name !== 'secure-port' && !namesNode(nodes.get(edit.node), edit.now)
      : edit.kind === 'mount' && (component !== 'etcd' || isEtcdData(component, edit));
  const toKeep = edits.filter((edit) => !isForced(edit));
  const known = toKeep.filter((edit) => isKnown(edit, component, context.to));
  const alike = [...groupBy(known, ({ kind, name, now }) => `${kind} ${name} ${now}`).values()];
  const shared = alike.filter((same) => same.length === controlPlanes(context).length && same.every(canShare));
  const own = alike.flatMap((same) => (shared.includes(same) ? [] : same.filter(canPatch)));
  const byHand = toKeep.filter((edit) => !own.includes(edit) && !shared.flat().includes(edit));

  const once = shared.flatMap((same) => same.slice(0, 1));
  const changes = [
    ...editConfigMap(context.snapshot, 'kubeadm-config', inConfig(component, once, config)),
    ...[...groupBy(own, ({ node }) => node)].flatMap(([node, all]) =>
      patchesFor(component, all).map((patch) => addPatch(context, node, component, patch)),
    ),
  ];
  const overruled = unique([...once, ...own].filter(({ configured }) => configured).map(({ name }) => name));
  const price = overruled.length > 0 ? `That overrules what extraArgs says of ${listOf(overruled)}.` : undefined;
  const forced = unique(edits.filter(isForced).map(({ name }) => name));
  const rest = unique(byHand.map(({ kind, name, patchWord }) => (kind === 'field' ? patchWord : `${kind} ${name}`)));
  return {
    remedy: remedyOf(`Keep the edits to ${component}.yaml`, changes, price),
    fix: lines(
      own.length > 0 && whoReadsPatches(context),
      rest.length > 0 &&
        `Keep ${listOf(rest)} as the manifest has it, in a kubeadm patch: ${context.settings.kubeadm.patches || KEPT_PATCHES}/${component}.yaml on that node.`,
      ...unique(byHand.map(({ name }) => adviceOn(name) && `--${name}: ${adviceOn(name)}`)),
      byHand.some(({ name }) => ['secure-port', 'advertise-address'].includes(name)) &&
        "The patch must also set the probes' host and port: kubeadm does not take them from these flags.",
      forced.length > 0 &&
        `Unless every control plane should get it, remove ${listOf(forced)} from ${SECTION_NAMES[component]}.extraArgs:\n${EDIT_KUBEADM_CONFIG}`,
    ),
  };
}
