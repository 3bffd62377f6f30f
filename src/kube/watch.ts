import type { IncomingMessage } from 'node:http';
import { refusal, type Status } from './failures.ts';
import { bodyOf, textOf } from './http.ts';
import { METADATA_ONLY, type WatchEvent, type WatchOptions } from './kube.ts';
import type { Transport } from './transport.ts';

type Line<Item> = WatchEvent<Item> | { type: 'ERROR'; object: Status } | { type: 'BOOKMARK' };

const WATCH_SECONDS = 120;
/** The server ends the stream; our own limit is for one that has vanished. */
const GRACE_SECONDS = 10;

export async function watchChanges<Item>(
  transport: Transport,
  path: string,
  onEvent: (event: WatchEvent<Item>) => void,
  { timeoutSeconds = WATCH_SECONDS, onOpen, query, signal, accept }: WatchOptions = {},
): Promise<void> {
  async function follow(response: IncomingMessage): Promise<void> {
    onOpen?.();
    for await (const text of linesOf(response)) {
      const line = JSON.parse(text) as Line<Item>;
      if (line.type === 'ERROR') throw refusal(line.object.code ?? 500, JSON.stringify(line.object));
      if (line.type !== 'BOOKMARK') onEvent(line);
    }
  }

  try {
    const resourceVersion = query?.resourceVersion ?? (await presentVersion(transport, path, { query, signal }));
    const watching = { ...query, watch: true, resourceVersion, timeoutSeconds: Math.ceil(timeoutSeconds) };
    const options = { query: watching, timeoutSeconds: timeoutSeconds + GRACE_SECONDS, signal, accept };
    await transport('GET', path, options, follow);
  } catch (error) {
    if (!signal?.aborted) throw error;
  }
}

/** A watch that names no version would first replay every object. */
async function presentVersion(transport: Transport, path: string, options: WatchOptions): Promise<string | undefined> {
  // Without the selectors, which could make the server search a whole list for its one item. RBAC needs the name.
  const byName = String(options.query?.fieldSelector).startsWith('metadata.name=');
  const query = { limit: 1, fieldSelector: byName ? options.query?.fieldSelector : undefined };
  return transport('GET', path, { ...options, query, accept: METADATA_ONLY }, async (response) => {
    const list = JSON.parse(await textOf(response)) as { metadata?: { resourceVersion?: string } };
    return list.metadata?.resourceVersion;
  });
}

async function* linesOf(response: IncomingMessage): AsyncGenerator<string> {
  let unfinished = '';
  for await (const chunk of bodyOf(response).setEncoding('utf8')) {
    const lines = (unfinished + String(chunk)).split('\n');
    unfinished = lines.pop() ?? '';
    yield* lines.filter(Boolean);
  }
}
