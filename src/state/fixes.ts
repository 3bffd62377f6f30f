import { z } from 'zod';
import { asInDrain } from '../forecast/relaxed.ts';
import type { Kube } from '../kube/kube.ts';
import { objects, objectsOnce, unlessForbidden } from '../kube/objects.ts';
import { STATE_NAME } from '../model/marks.ts';
import type { Resources } from '../model/objects/catalog.ts';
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
  waiting: z.boolean().optional(),
  unfinished: z.boolean().optional(),
  changes: z.array(change),
});
const schema = z.object({ formatVersion: z.literal(1), fixes: z.array(fix) });
const FIXES = new Store({
  ...{ name: `${STATE_NAME}-fixes`, key: 'fixes.json', version: 1, schema },
  ifDamaged: 'delete the ConfigMap, after which its fixes cannot be undone',
});

/** The fixes that are not undone, oldest first. */
export const readFixes = async (kube: Kube, api = objectsOnce(kube)): Promise<AppliedFix[]> =>
  (await FIXES.read(api))?.fixes ?? [];

/** Replaces or removes one entry. The caller holds the lock. */
export async function recordFix(kube: Kube, id: string, entry: AppliedFix | undefined): Promise<void> {
  const api = objects({ kube });
  const fixes = (await FIXES.read(api))?.fixes ?? [];
  const place = fixes.findIndex((each) => each.id === id);
  fixes.splice(place < 0 ? fixes.length : place, 1, ...(entry ? [entry] : []));
  await (fixes.length > 0 ? FIXES.write(api, schema.parse({ formatVersion: 1, fixes })) : FIXES.remove(api));
}

/** For a forecast: each budget as a drain will have it. */
export async function withRelaxedBudgets(kube: Kube, resources: Resources): Promise<Resources> {
  const { budgets } = resources;
  const fixes = budgets?.length ? await unlessForbidden(readFixes(kube)) : undefined;
  return fixes?.length ? { ...resources, budgets: budgets?.map((budget) => asInDrain(budget, fixes)) } : resources;
}
