import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline, Readable, type Writable } from 'node:stream';
import { UpgradeError, UsageError, messageOf } from '../base/errors.ts';
import type { Bytes } from '../system/decode.ts';
import { naming } from './parse/file.ts';
import { BadInput, LIMITS, truncated } from './parse/limits.ts';

/** A file in a folder or an archive. */
export interface Member {
  /** Its path from there. */
  name: string;
  /** In an archive, its bytes. They last until the next member is asked for. */
  content?: Bytes;
  /** Why it is not even opened. */
  skipped?: string;
}

const TAR_BLOCK = 512;
export const TAR_HEAD_BYTES = TAR_BLOCK;
export const isTar = (head: Buffer): boolean => /^ustar(\0| {2}\0)/.test(head.toString('latin1', 257, 265));

const HIDDEN = /(^|\/)(\.(?!\.?\/)|node_modules(\/|$))/;
/** These quote objects often enough, and are never a dump. */
const LOG_OR_NOTES = /(^|\/)(logs\.txt[^/]*|podlogs\/.*\.txt)$|\.(log|md|rst|adoc|sh|tpl|j2)(\.gz)?$/i;

function whyNotOpened(name: string): string | undefined {
  if (HIDDEN.test(name)) return 'hidden';
  return LOG_OR_NOTES.test(name) ? 'a log, a script or notes, by its name' : undefined;
}

/** The files of a folder, in the order of their names. */
export async function* folderMembers(root: string, folder = '', depth = 1): AsyncGenerator<Member> {
  const entries = await readdir(join(root, folder)).catch((error: unknown) => {
    throw new UsageError(`Cannot read ${join(root, folder)}: ${messageOf(error)}. Check its owner and mode.`);
  });
  for (const entry of entries.sort()) {
    const name = folder ? `${folder}/${entry}` : entry;
    const stats = await stat(join(root, name)).catch(() => undefined);
    if (!stats?.isDirectory())
      yield { name, skipped: whyNotOpened(name) ?? (stats?.isFile() ? undefined : 'not a file') };
    else if (HIDDEN.test(name)) yield { name, skipped: 'hidden' };
    else if (depth < LIMITS.folderDepth) yield* folderMembers(root, name, depth + 1);
    else yield { name, skipped: `over ${LIMITS.folderDepth} levels deep` };
  }
}

/** The files of a tar archive, as they stream by. Nothing is unpacked to disk, so a name cannot lead anywhere. */
export async function* tarMembers(path: string, bytes: Bytes): AsyncGenerator<Member> {
  const archive = (await import('tar-stream')).extract();
  const damaged = (error: unknown): unknown =>
    error instanceof UpgradeError
      ? error
      : naming(path, new BadInput(`its tar data is damaged or truncated (${messageOf(error)}). Copy it again.`));
  async function* contentOf(entry: AsyncIterable<unknown>): AsyncGenerator<Buffer> {
    try {
      yield* entry as Bytes;
    } catch (error) {
      throw damaged(error);
    }
  }

  let size = 0;
  let lastEnd = 0;
  const source = Readable.from(bytes, { objectMode: false });
  // A failure destroys the archive, and so reaches its reader without the callback.
  pipeline(source, archive as unknown as Writable, () => {});
  source.on('data', (chunk: Buffer) => (size += chunk.length));
  try {
    for await (const entry of archive) {
      const { type, size: length } = entry.header;
      const name = entry.header.name.replace(/^\.\//, '');
      const chunks = contentOf(entry);
      // Without `return`: a reader that stops early must not close the whole archive.
      const content = { [Symbol.asyncIterator]: () => ({ next: () => chunks.next() }) };
      if (type !== 'directory')
        yield { name, content, skipped: whyNotOpened(name) ?? (type === 'file' ? undefined : 'not a file') };
      while (!(await chunks.next()).done);
      lastEnd = entry.offset + TAR_BLOCK + length;
    }
  } catch (error) {
    throw damaged(error);
  }
  // Empty blocks end an archive. Without them, an archive that ends between two files would look complete.
  if (size < lastEnd + TAR_BLOCK) throw naming(path, truncated('between two of its files'));
}
