import { z } from 'zod';
import { fieldAt, withFields } from '../cluster/changes.ts';
import { objects } from '../kube/objects.ts';
import { STATE_NAME } from '../model/marks.ts';
import { type FieldPath, fieldPath, type ObjectRef } from '../model/remedy.ts';
import type { StepResult } from '../model/stage.ts';
import { Store } from '../state/store.ts';
import { updateObject } from './changes.ts';
import type { StepContext } from './context.ts';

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

export async function saveFields(
  { object, paths }: { object: ObjectRef; paths: FieldPath[] },
  { kube }: StepContext,
): Promise<StepResult> {
  const [api, store] = [objects({ kube }), savedFieldsOf(object.name)];
  const [earlier, live] = await Promise.all([store.read(api), api.get(object)]);
  // After an interrupted run, the live object may be kubeadm's already.
  if (earlier || !live) return 'already-done';
  const fields = paths.map((path) => ({ path, to: fieldAt(live, path) }));
  await store.write(api, { formatVersion: 1, fields });
  return 'done';
}

export async function restoreFields({ object }: { object: ObjectRef }, { kube }: StepContext): Promise<StepResult> {
  const [api, store] = [objects({ kube }), savedFieldsOf(object.name)];
  const saved = await store.read(api);
  if (!saved) return 'already-done';
  const result = await updateObject(api, object, (live) => withFields(live, saved.fields));
  await store.remove(api);
  return result;
}
