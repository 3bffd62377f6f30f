import { setMaxListeners } from 'node:events';
import { keyOf } from '../cluster/objects.ts';
import type { LiveMetadata } from '../model/objects/live.ts';
import type { Kube, ListOptions, WatchEvent } from './kube.ts';
import { pause } from './retry.ts';

/** A shorter list costs less to read again than to follow. */
const LEAST_MIRRORED = 100;
/** A watch can die in silence, so each is short, and its clean end shows that the server is still there. */
const WATCH_SECONDS = 3;
const MOST_AGE_MS = 3 * WATCH_SECONDS * 1000;
/** For a proxy that ends every watch at once. */
const LEAST_WATCH_MS = 1000;

type Stored = { metadata: LiveMetadata };

interface Mirror<Item> {
  /** Undefined for an object that is not kept. */
  items: Map<string, Item | undefined>;
  resourceVersion?: string;
  /** No change before this time is missing. */
  wholeAt: number;
  /** Ends with the present watch. */
  watching?: Promise<unknown>;
}

/**
 * A Kube that reads each long list with a `mirrorAs` once, and then follows its changes until `signal` aborts.
 * Any doubt about the copy, such as a watch that fails or falls silent, has the list read again.
 */
export function mirroring(kube: Kube, signal: AbortSignal): Kube {
  const mirrors = new Map<string, Mirror<unknown>>();
  setMaxListeners(0, signal);

  async function follow(
    key: string,
    path: string,
    mirror: Mirror<unknown>,
    keep: (raw: unknown) => unknown,
  ): Promise<void> {
    function onEvent({ type, object }: WatchEvent<Stored>): void {
      mirror.resourceVersion = object.metadata.resourceVersion;
      if (type === 'DELETED') mirror.items.delete(keyOf(object));
      else mirror.items.set(keyOf(object), keep(object));
    }
    mirrors.set(key, mirror);
    try {
      while (!signal.aborted && mirrors.get(key) === mirror) {
        const options = { query: { resourceVersion: mirror.resourceVersion }, timeoutSeconds: WATCH_SECONDS, signal };
        mirror.watching = Promise.all([kube.watch(path, onEvent, options), pause(LEAST_WATCH_MS, signal)]);
        await mirror.watching;
        mirror.wholeAt = Date.now();
      }
    } catch {
      // The next list meets the same fault, if it lasts, and reports it.
    }
    if (mirrors.get(key) === mirror) mirrors.delete(key);
  }

  async function list<Item>(path: string, options: ListOptions<Item> = {}): Promise<Item[]> {
    const { mirrorAs, mirrorSince = 0, keep = (raw) => raw as Item } = options;
    if (!mirrorAs) return kube.list(path, options);
    const key = `${mirrorAs} ${path}`;
    let mirror = mirrors.get(key) as Mirror<Item> | undefined;
    if (mirror && mirror.wholeAt < mirrorSince)
      await Promise.race([mirror.watching?.catch(() => undefined), pause((WATCH_SECONDS + 1) * 1000, signal)]);
    if (!mirror || mirror.wholeAt < Math.max(mirrorSince, Date.now() - MOST_AGE_MS)) {
      let resourceVersion: string | undefined;
      const entries = await kube.list(path, {
        ...options,
        keep: (raw) => [keyOf(raw as Stored), keep(raw)] as const,
        onPage: (_, version) => (resourceVersion = version),
      });
      mirror = { items: new Map(entries), resourceVersion, wholeAt: Date.now() };
      if (resourceVersion && entries.length >= LEAST_MIRRORED) void follow(key, path, mirror, keep);
    }
    return [...mirror.items.values()].filter((item) => item !== undefined);
  }

  return {
    ...kube,
    get slowness() {
      return kube.slowness;
    },
    list,
    request: (...call) => kube.request(...call),
    text: (...call) => kube.text(...call),
    watch: (...call) => kube.watch(...call),
    exec: (...call) => kube.exec(...call),
    close: () => kube.close(),
  };
}
