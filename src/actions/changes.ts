import { isDeepStrictEqual } from 'node:util';
import { parse, stringify } from 'yaml';
import { UpgradeError } from '../base/errors.ts';
import { listOf } from '../base/words.ts';
import { fieldAt, inverseOf, pathText, refText, withField, withFields } from '../cluster/changes.ts';
import { hasStatus, type Kube } from '../kube/kube.ts';
import { FIX_LABEL, STATE_NAME } from '../model/marks.ts';
import { KINDS, RESOURCE_NAMES } from '../model/objects/kinds.ts';
import type { CreateChange, EditChange, NewObject, ObjectRef, RecordedChange } from '../model/remedy.ts';
import type { StepResult } from '../model/stage.ts';
import type { StepContext } from './context.ts';
import { failureOf } from './shell.ts';

const AS_OURSELVES = { fieldManager: STATE_NAME };
const ATTEMPTS = 5;
/** The exit code of fix/undo.sh for files that have been edited since the fix. */
const EDITED_SINCE = 3;

export const NOT_UNDONE = 'That part of the fix was not undone.';

/** Someone else has been at the object or the file. */
class ChangedSince extends UpgradeError {}

function listPath({ resource, namespace }: ObjectRef, version = KINDS[resource].apiVersions[0]): string {
  const root = version === 'v1' ? '/api/v1' : `/apis/${version}`;
  return `${root}${namespace ? `/namespaces/${encodeURIComponent(namespace)}` : ''}/${KINDS[resource].plural}`;
}

function refOfNew({ kind, metadata }: NewObject): ObjectRef {
  const resource = RESOURCE_NAMES.find((each) => KINDS[each].kind === kind);
  if (!resource) throw new Error(`A fix cannot create a ${kind}.`);
  return { resource, ...metadata };
}

export async function readObject(kube: Kube, ref: ObjectRef): Promise<{ path: string; object: unknown } | undefined> {
  for (const version of KINDS[ref.resource].apiVersions) {
    const path = `${listPath(ref, version)}/${encodeURIComponent(ref.name)}`;
    try {
      return { path, object: await kube.request('GET', path) };
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
    }
  }
  return undefined;
}

/** Writes back what `change` makes of the live object, and starts again if someone else wrote in between. */
export async function updateObject(
  kube: Kube,
  ref: ObjectRef,
  change: (object: unknown) => unknown,
): Promise<StepResult> {
  for (let attempt = 1; ; attempt++) {
    const found = await readObject(kube, ref);
    if (!found) throw new ChangedSince(`${refText(ref)} no longer exists.`);
    const body = change(found.object);
    if (isDeepStrictEqual(body, found.object)) return 'already-done';
    try {
      await kube.request('PUT', found.path, { body, query: AS_OURSELVES });
      return 'done';
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === ATTEMPTS) throw error;
    }
  }
}

function edit(kube: Kube, change: EditChange): Promise<StepResult> {
  const { key, fields } = change;
  return updateObject(kube, change, (object) => {
    // Kubernetes reads YAML 1.1, in which `on` is not a string.
    const tree: unknown = key ? parse(String(fieldAt(object, ['data', key]) ?? ''), { version: '1.1' }) : object;
    const due = fields.filter(({ path, to }) => !isDeepStrictEqual(fieldAt(tree, path), to));
    const foreign = due.filter(({ path, from }) => !isDeepStrictEqual(fieldAt(tree, path), from));
    if (foreign.length > 0)
      throw new ChangedSince(
        `Someone has changed ${listOf(foreign.map(({ path }) => pathText(path)))} of ${refText(change)}.`,
      );
    if (due.length === 0) return object;
    const edited = withFields(tree, due);
    return key
      ? withField(object, ['data', key], stringify(edited, { version: '1.1', indentSeq: false, lineWidth: 0 }))
      : edited;
  });
}

async function create(kube: Kube, { object }: CreateChange, id: string): Promise<StepResult> {
  const body = withField(object, ['metadata', 'labels', FIX_LABEL], id);
  try {
    await kube.request('POST', listPath(refOfNew(object)), { body, query: AS_OURSELVES });
    return 'done';
  } catch (error) {
    if (hasStatus(error, 409)) return 'already-done';
    throw error;
  }
}

async function removeCreated(kube: Kube, { object }: CreateChange, id: string): Promise<StepResult> {
  const ref = refOfNew(object);
  const found = await readObject(kube, ref);
  if (!found || fieldAt(found.object, ['metadata', 'labels', FIX_LABEL]) !== id) return 'already-done';
  const writers = (fieldAt(found.object, ['metadata', 'managedFields']) ?? []) as { manager: string }[];
  const other = writers.find(({ manager }) => manager !== STATE_NAME && manager !== 'kube-controller-manager');
  if (other) throw new ChangedSince(`${other.manager} has written ${refText(ref)} since the fix.`);
  await kube.request('DELETE', found.path);
  return 'done';
}

async function restoreFiles(files: string[], { host, node, step, onOutput }: StepContext): Promise<StepResult> {
  const result = await host(node).run(step.command, { timeoutSeconds: 600, onOutput });
  if (result.code === EDITED_SINCE) throw new ChangedSince(`On ${node}, ${listOf(files)} changed after the fix.`);
  if (result.code !== 0) throw new UpgradeError(failureOf(step, node, result));
  return 'done';
}

export function makeChange(
  { id, change }: { id: string; change: CreateChange | EditChange },
  { kube }: StepContext,
): Promise<StepResult> {
  return change.type === 'create' ? create(kube, change, id) : edit(kube, change);
}

/** A later change is worth more than our copy, so it stays, with a warning. */
export async function undoChange(
  { id, change }: { id: string; change: RecordedChange },
  context: StepContext,
): Promise<StepResult> {
  const { kube, emit } = context;
  try {
    if (change.type === 'host') return await restoreFiles(change.files, context);
    return await (change.type === 'create' ? removeCreated(kube, change, id) : edit(kube, inverseOf(change)));
  } catch (error) {
    if (!(error instanceof ChangedSince)) throw error;
    emit({ type: 'notice', level: 'warning', message: `${error.message} ${NOT_UNDONE}` });
    return 'already-done';
  }
}
