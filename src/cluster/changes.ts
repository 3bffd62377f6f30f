import { isDeepStrictEqual } from 'node:util';
import { Document, isScalar, stringify, visit } from 'yaml';
import { sh } from '../base/shell.ts';
import { KINDS } from '../model/objects/kinds.ts';
import type { Change, EditChange, FieldEdit, FieldPath, ObjectRef } from '../model/remedy.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { parseMapping } from './kubeadm/config.ts';
import { configMapOf } from './objects.ts';

// What a remedy's changes do to an object, and how a person would make them.

type Tree = Record<string, unknown>;

const isNamed = (name: string) => (item: unknown) => (item as Tree | null)?.name === name;

export function fieldAt(root: unknown, path: FieldPath): unknown {
  const child = (parent: unknown, key: FieldPath[number]): unknown => {
    if (typeof key === 'object') return Array.isArray(parent) ? parent.find(isNamed(key.name)) : undefined;
    return parent && Object.hasOwn(parent, key) ? (parent as Tree)[key] : undefined;
  };
  return path.reduce(child, root) ?? undefined;
}

/** A copy with the field set. Removing a field also removes the parents that it leaves empty. */
export function withField(root: unknown, [key, ...rest]: FieldPath, value: unknown): unknown {
  if (key === undefined) return value;
  const old = fieldAt(root, [key]);
  const child = withField(old ?? (typeof key === 'object' && value !== undefined ? key : undefined), rest, value);
  if (typeof key === 'string') {
    const entries = Object.entries({ ...(root as Tree), [key]: child }).filter(([, each]) => each !== undefined);
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }
  const items: unknown[] = Array.isArray(root) ? root : [];
  const kept = isDeepStrictEqual(child, key) ? undefined : child;
  const list = old ? items.map((item) => (item === old ? kept : item)) : [...items, kept];
  return list.some((item) => item !== undefined) ? list.filter((item) => item !== undefined) : undefined;
}

export const withFields = (root: unknown, fields: readonly FieldEdit[]): unknown =>
  fields.reduce((tree, { path, to }) => withField(tree, path, to), root);

export const inverseOf = (edit: EditChange): EditChange => ({
  ...edit,
  fields: edit.fields.map(({ path, from, to }) => ({ path, from: to, to: from })),
});

/** Sets fields in one of kubeadm's ConfigMaps, from what the snapshot has there. */
export function editConfigMap(snapshot: Snapshot, name: string, fields: readonly FieldEdit[]): EditChange[] {
  const key = { 'kubeadm-config': 'ClusterConfiguration', 'kube-proxy': 'config.conf' }[name] ?? 'kubelet';
  const now = parseMapping(configMapOf(snapshot, name)?.data?.[key]);
  const edits = fields.map(({ path, to }) => ({ path, from: fieldAt(now, path), to }));
  if (edits.length === 0) return [];
  return [{ type: 'edit', resource: 'configMaps', namespace: 'kube-system', name, key, fields: edits }];
}

/** `apiServer.extraArgs[audit-log-path].value`. */
export const pathText = (path: FieldPath): string =>
  path
    .map((key) => (typeof key === 'string' ? `.${key}` : `[${key.name}]`))
    .join('')
    .slice(1);

export const refText = ({ resource, namespace, name }: ObjectRef): string =>
  [KINDS[resource].kind, namespace, name].filter(Boolean).join('/');

/** It is one List and no here-document, so that it survives being indented. */
function applyCommand(items: object[]): string {
  const list = new Document({ apiVersion: 'v1', kind: 'List', items }, { aliasDuplicateObjects: false });
  visit(list, {
    Seq(_key, sequence) {
      sequence.flow = sequence.items.every(isScalar);
    },
  });
  const yaml = list.toString({ indentSeq: false, flowCollectionPadding: false, lineWidth: 72 });
  return sh`printf %s ${`\n${yaml}`} | kubectl apply -f -`;
}

function editCommand({ resource, namespace, name, key, fields }: EditChange): string {
  const kubectl = namespace ? sh`kubectl -n ${namespace}` : 'kubectl';
  const target = sh`${resource === 'budgets' ? 'pdb' : KINDS[resource].kind.toLowerCase()} ${name}`;
  if (key === undefined && fields.every(({ path }) => path.every((each) => typeof each === 'string'))) {
    const removing = fields.map(({ path, to = null }) => ({ path, to }));
    return `${kubectl} patch ${target} --type merge -p ${sh`${JSON.stringify(withFields({}, removing))}`}`;
  }
  const added = withFields(undefined, fields);
  const notes = [
    ...fields.filter(({ to }) => to === undefined).map(({ path }) => `remove ${pathText(path)}`),
    ...(added ? ['merge in:', stringify(added, { lineWidth: 0, version: '1.1' }).trimEnd()] : []),
  ];
  return `${kubectl} edit ${target}\n${`${key ? `Under ${key}, ` : ''}${notes.join('\n')}`.replace(/^/gm, '# ')}`;
}

/** What a person would type for these changes. Objects that are created share one command. */
export function commandsFor(changes: readonly Change[]): string[] {
  const objects = changes.flatMap((change) => (change.type === 'create' ? change.object : []));
  return changes.flatMap((change) => {
    if (change.type === 'create') return change.object === objects[0] ? applyCommand(objects) : [];
    return change.type === 'edit' ? editCommand(change) : change.guide;
  });
}
