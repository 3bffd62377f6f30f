/** Writes Calico's objects. Each is replaced whole, so that what a release drops goes, whichever client had set it. */
import { isDeepStrictEqual } from 'node:util';
import { mergeObject } from '../../cluster/calico/carry.ts';
import { counterpart, idOf, withoutDefaults } from '../../cluster/calico/objects.ts';
import { fieldAt } from '../../cluster/changes.ts';
import { ApiError, hasStatus, type Kube } from '../../kube/kube.ts';
import { listPathOf, objectPathOf, readLive } from '../../kube/objects.ts';
import { retrying } from '../../kube/retry.ts';
import { STATE_NAME } from '../../model/marks.ts';
import type { NewObject } from '../../model/remedy.ts';

export const PATIENCE = { seconds: 120 };
const ATTEMPTS = 5;

type Change = (live: NewObject | undefined) => NewObject | undefined;

async function writeOnce(kube: Kube, object: NewObject, change: Change, dryRun?: 'All'): Promise<void> {
  const stored = await readLive(kube, object);
  const live = stored && withoutDefaults(stored);
  const wanted = change(live);
  if (!wanted || isDeepStrictEqual(withoutDefaults(wanted), live)) return;
  const body = {
    ...wanted,
    metadata: { ...wanted.metadata, resourceVersion: fieldAt(stored, ['metadata', 'resourceVersion']) },
  };
  const query = { fieldManager: STATE_NAME, dryRun };
  await (live
    ? kube.request('PUT', objectPathOf(object), { body, query })
    : kube.request('POST', listPathOf(object), { body, query }));
}

/** Starts again if someone else wrote in between. */
async function persisting(object: NewObject, once: () => Promise<void>): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await retrying(once, PATIENCE);
    } catch (error) {
      if (hasStatus(error, 409) && attempt < ATTEMPTS) continue;
      if (error instanceof ApiError) error.message = `${idOf(object)} could not be written: ${error.message}`;
      throw error;
    }
  }
}

/** Stores what `change` makes of the live object. */
export const write = (kube: Kube, object: NewObject, change: Change, dryRun?: 'All'): Promise<void> =>
  persisting(object, () => writeOnce(kube, object, change, dryRun));

/** Makes the change from `from` to `to`, and keeps what anyone has edited since those were saved. */
export const towards =
  (to: NewObject, from: readonly NewObject[]): Change =>
  (live) =>
    live ? mergeObject(counterpart(to, from), live, to) : to;

export async function writeAll(kube: Kube, to: readonly NewObject[], from: readonly NewObject[]): Promise<void> {
  for (const object of to) await write(kube, object, towards(object, from));
}

/** The release's definition, under the live labels and annotations. */
export async function writeCrd(kube: Kube, crd: NewObject, dryRun?: 'All'): Promise<void> {
  const once = async (): Promise<void> => {
    const live = await readLive(kube, crd);
    const merged = (key: string): object => ({
      ...(fieldAt(live, ['metadata', key]) as object),
      ...(fieldAt(crd, ['metadata', key]) as object),
    });
    const metadata = { ...(live ?? crd).metadata, labels: merged('labels'), annotations: merged('annotations') };
    const options = {
      body: { ...crd, metadata, status: live?.status },
      query: { fieldManager: STATE_NAME, dryRun },
      timeoutSeconds: 60,
    };
    await (live ? kube.request('PUT', objectPathOf(crd), options) : kube.request('POST', listPathOf(crd), options));
  };
  await persisting(crd, once);
}
