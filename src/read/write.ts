import { randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { realpath, rename, rm, stat } from 'node:fs/promises';
import { Readable, type Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { UpgradeError, messageOf } from '../base/errors.ts';
import type { Snapshot } from '../model/snapshot.ts';

const OBJECTS_PER_WRITE = 200;

const CAUSES: Record<string, string> = {
  ENOENT: 'its folder does not exist',
  EACCES: 'permission is denied',
  EISDIR: 'it is a folder',
  ENOSPC: 'the disk is full',
};

/** Saves a snapshot for its owner alone, whole or not at all. A name ending in `.gz` is gzipped; `-` is standard output. */
export async function writeSnapshot(snapshot: Snapshot, path: string): Promise<void> {
  const text = Readable.from(serialise({ ...snapshot, calico: undefined }));
  const writeTo = (file: Writable): Promise<void> =>
    path.endsWith('.gz') ? pipeline(text, createGzip(), file) : pipeline(text, file);
  try {
    if (path === '-') return await pipeline(text, process.stdout, { end: false });
    const existing = await stat(path).catch(() => undefined);
    // A device or a pipe must be written to, never replaced.
    if (existing && !existing.isFile()) return await writeTo(createWriteStream(path));
    await replaceFile(existing ? await realpath(path) : path, writeTo);
  } catch (error) {
    const cause = CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
    throw new UpgradeError(`Cannot write ${path}: ${cause}. Choose another path.`, undefined, { cause: error });
  }
}

async function replaceFile(path: string, writeTo: (file: Writable) => Promise<void>): Promise<void> {
  const draft = `${path}.${randomUUID()}.part`;
  try {
    await writeTo(createWriteStream(draft, { flags: 'wx', mode: 0o600, flush: true }));
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}

/** JSON with an object or a host on each line. The version comes first, so that a reader knows it before any object. */
function* serialise({ kind, formatVersion, resources, hosts, ...rest }: Snapshot): Generator<string> {
  const member = ([key, value]: [string, unknown]): string => `${JSON.stringify(key)}: ${JSON.stringify(value)}`;
  const isSet = ([, value]: [string, unknown]): boolean => value !== undefined;

  yield `{\n  ${Object.entries({ kind, formatVersion, ...rest })
    .filter(isSet)
    .map(member)
    .join(',\n  ')},\n`;
  yield '  "resources": {';
  for (const [index, [name, objects]] of Object.entries(resources).filter(isSet).entries()) {
    yield `${index > 0 ? ',' : ''}\n    "${name}": [`;
    yield* lines<unknown>(objects, '      ', JSON.stringify);
    yield objects.length > 0 ? '\n    ]' : ']';
  }
  yield '\n  }';
  if (hosts) {
    yield ',\n  "hosts": {';
    yield* lines(Object.entries(hosts), '    ', member);
    yield '\n  }';
  }
  yield '\n}\n';
}

function* lines<Item>(items: Item[], indent: string, render: (item: Item) => string): Generator<string> {
  for (let start = 0; start < items.length; start += OBJECTS_PER_WRITE) {
    const batch = items.slice(start, start + OBJECTS_PER_WRITE).map((item) => `\n${indent}${render(item)}`);
    yield (start > 0 ? ',' : '') + batch.join(',');
  }
}
