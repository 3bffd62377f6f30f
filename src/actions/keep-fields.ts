import { z } from 'zod';
import { fieldAt, withField, withFields } from '../cluster/changes.ts';
import { objects, type ObjectsOptions } from '../kube/objects.ts';
import { STATE_NAME } from '../model/marks.ts';
import { type FieldEdit, type FieldPath, fieldPath, type ObjectRef } from '../model/remedy.ts';
import type { StepResult } from '../model/stage.ts';
import { Store } from '../state/store.ts';

// The values wait in the cluster while kubeadm runs, so that a rerun from any machine can still put them back.

const schema = z.object({
  formatVersion: z.literal(1),
  fields: z.array(z.object({ path: fieldPath, to: z.unknown().optional() })),
});

export const savedFieldsOf = (name: string): Store<z.infer<typeof schema>> =>
  new Store({
    ...{ name: `${STATE_NAME}-saved-${name}`, key: 'fields.json', version: 1, schema },
    ifDamaged: `delete the ConfigMap, and make your edits to ${name} again by hand`,
  });

/** kubeadm replaces the whole object, so while this label is there, it has not written. */
const UNCHANGED_LABEL = ['metadata', 'labels', `${STATE_NAME}/saved`];

/** A part of `managedFields`. An empty one covers everything below it. */
type Owned = { [key: string]: Owned | undefined };

function owns(owned: Owned | undefined, value: unknown, [key, ...rest]: FieldPath): boolean {
  if (!owned || key === undefined || Object.keys(owned).length === 0) return owned !== undefined;
  const child = fieldAt(value, [key]);
  const namesChild = (entry: string): boolean =>
    entry.startsWith('k:') &&
    Object.entries(JSON.parse(entry.slice(2)) as object).every(([name, wanted]) => fieldAt(child, [name]) === wanted);
  const entry = typeof key === 'string' ? `f:${key}` : Object.keys(owned).find(namesChild);
  return entry !== undefined && owns(owned[entry], child, rest);
}

/** Each single value at or below a path. A list counts as one value unless its items have names. */
function valuesAt(object: unknown, path: FieldPath): FieldEdit[] {
  const value = fieldAt(object, path);
  if (value === undefined) return [];
  const keys: FieldPath = Array.isArray(value)
    ? value.flatMap((item) => fieldAt(item, ['name']) ?? []).map((name) => ({ name: String(name) }))
    : Object.keys(typeof value === 'object' ? (value as object) : {});
  return keys.length > 0 ? keys.flatMap((key) => valuesAt(object, [...path, key])) : [{ path, to: value }];
}

/** What someone has set since kubeadm wrote the object is newer than the saved values, and stays. */
function withSavedFields(live: unknown, saved: readonly FieldEdit[]): unknown {
  if (fieldAt(live, UNCHANGED_LABEL)) return withField(live, UNCHANGED_LABEL, undefined);
  const writers = (fieldAt(live, ['metadata', 'managedFields']) ?? []) as { manager: string; fieldsV1?: Owned }[];
  const newer = saved
    .flatMap(({ path }) => valuesAt(live, path))
    .filter(({ path }) => writers.some(({ manager, fieldsV1 }) => manager !== 'kubeadm' && owns(fieldsV1, live, path)));
  return withFields(live, [...saved, ...newer]);
}

export async function restoreFields({ object }: { object: ObjectRef }, { kube }: ObjectsOptions): Promise<StepResult> {
  const [api, store] = [objects({ kube }), savedFieldsOf(object.name)];
  const saved = await store.read(api);
  if (!saved) return 'already-done';
  await api.update(object, (live) => live && withSavedFields(live, saved.fields));
  await store.remove(api);
  return 'done';
}

export async function saveFields(
  { object, paths }: { object: ObjectRef; paths: FieldPath[] },
  { kube }: ObjectsOptions,
): Promise<StepResult> {
  const api = objects({ kube });
  await restoreFields({ object }, { kube });
  await api.update(object, async (live) => {
    if (!live) return undefined;
    const fields = paths.map((path) => ({ path, to: fieldAt(live, path) }));
    await savedFieldsOf(object.name).write(api, { formatVersion: 1, fields });
    return withField(live, UNCHANGED_LABEL, 'true');
  });
  return 'done';
}
