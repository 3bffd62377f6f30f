import { z } from 'zod';
import { fieldAt, withFields } from '../cluster/changes.ts';
import { objects } from '../kube/objects.ts';
import { STATE_NAME } from '../model/marks.ts';
import { type FieldPath, fieldPath, type ObjectRef } from '../model/remedy.ts';
import type { StepResult } from '../model/stage.ts';
import { deleteData, readData, writeData } from '../state/record.ts';
import { updateObject } from './changes.ts';
import type { StepContext } from './context.ts';

// The values wait in the cluster while kubeadm runs, so that a rerun from any machine can still put them back.

const KEY = 'fields.json';
const schema = z.object({
  formatVersion: z.literal(1),
  fields: z.array(z.object({ path: fieldPath, to: z.unknown().optional() })),
});

const storeOf = ({ name }: ObjectRef): string => `${STATE_NAME}-saved-${name}`;

export async function saveFields(
  { object, paths }: { object: ObjectRef; paths: FieldPath[] },
  { kube }: StepContext,
): Promise<StepResult> {
  const [earlier, live] = await Promise.all([readData(kube, storeOf(object)), objects({ kube }).get(object)]);
  // After an interrupted run, the live object may be kubeadm's already.
  if (earlier || !live) return 'already-done';
  const fields = paths.map((path) => ({ path, to: fieldAt(live, path) }));
  await writeData(kube, storeOf(object), { [KEY]: JSON.stringify({ formatVersion: 1, fields }) });
  return 'done';
}

export async function restoreFields({ object }: { object: ObjectRef }, { kube }: StepContext): Promise<StepResult> {
  const saved = await readData(kube, storeOf(object));
  if (!saved) return 'already-done';
  const { fields } = schema.parse(JSON.parse(saved[KEY] ?? ''));
  const result = await updateObject(objects({ kube }), object, (live) => withFields(live, fields));
  await deleteData(kube, storeOf(object));
  return result;
}
