import { z } from 'zod';
import type { Kube } from '../kube/kube.ts';
import { objects, objectsOnce } from '../kube/objects.ts';
import { STATE_NAME } from '../model/marks.ts';
import { RESOURCE_NAMES } from '../model/objects/kinds.ts';
import { type AppliedFix, fieldPath } from '../model/remedy.ts';
import { Store } from './store.ts';

const text = z.string();
const identity = { name: text, namespace: text.optional() };
const field = z.object({
  path: fieldPath,
  from: z.unknown().optional(),
  to: z.unknown().optional(),
});
const change = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('create'),
    object: z.object({ apiVersion: text, kind: text, metadata: z.object(identity) }),
  }),
  z.object({
    type: z.literal('edit'),
    resource: z.enum(RESOURCE_NAMES),
    ...identity,
    key: text.optional(),
    fields: z.array(field),
  }),
  z.object({ type: z.literal('host'), node: text, files: z.array(text) }),
]);
const fix: z.ZodType<AppliedFix> = z.object({
  // It names a folder on the nodes.
  id: text.regex(/^[a-z][a-z\d-]*$/),
  check: text,
  title: text,
  objects: z.array(text),
  temporary: z.boolean().optional(),
  appliedAt: text,
  changes: z.array(change),
});
const schema = z.object({ formatVersion: z.literal(1), fixes: z.array(fix) });
const FIXES = new Store({
  ...{ name: `${STATE_NAME}-fixes`, key: 'fixes.json', version: 1, schema },
  ifDamaged: 'delete the ConfigMap, after which its fixes cannot be undone',
});

/** The fixes that are not undone, oldest first. */
export const readFixes = async (kube: Kube): Promise<AppliedFix[]> =>
  (await FIXES.read(objectsOnce(kube)))?.fixes ?? [];

/** Replaces or removes one entry. The caller holds the lock. */
export async function recordFix(kube: Kube, id: string, entry: AppliedFix | undefined): Promise<void> {
  const api = objects({ kube });
  const others = (await FIXES.read(api))?.fixes.filter((each) => each.id !== id) ?? [];
  const fixes = entry ? [...others, entry] : others;
  await (fixes.length > 0 ? FIXES.write(api, schema.parse({ formatVersion: 1, fixes })) : FIXES.remove(api));
}
