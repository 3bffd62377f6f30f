import { createReadStream } from 'node:fs';
import { Readable, pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import isGzip from 'is-gzip';
import { UpgradeError, UsageError, messageOf } from '../base/errors.ts';

export type Bytes = AsyncIterable<Buffer>;

const CHUNK_BYTES = 1 << 20;
const MAX_TEXT_MIB = 16;
/** Enough for gzip's mark or a BOM. */
const MARK_BYTES = 3;

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file. Check the path.',
  ENOTDIR: 'there is no such file. Check the path.',
  EACCES: 'permission is denied. Check its owner and mode.',
  EISDIR: 'it is a folder. Name a file.',
  Z_BUF_ERROR: 'its gzip data is truncated. Copy or save it again.',
  Z_DATA_ERROR: 'its gzip data is damaged. Copy or save it again.',
};

/** How messages name a path; `-` is standard input. */
export const displayName = (path: string): string => (path === '-' ? 'standard input' : path);

/**
 * A file's content as chunks of UTF-8 without a BOM, whether it was saved so, as UTF-16 or gzipped.
 * `content` replaces a file that is not on disk.
 */
export async function* readUtf8(path: string, content?: Bytes): AsyncGenerator<Buffer> {
  try {
    const file = content ?? (path === '-' ? process.stdin : createReadStream(path, { highWaterMark: CHUNK_BYTES }));
    yield* toUtf8(unzipped(file));
  } catch (error) {
    if (error instanceof UpgradeError) throw error;
    const cause = CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
    throw new UsageError(`Cannot read ${displayName(path)}: ${cause}`, { cause: error });
  }
}

/** A small text file, with line feeds for line ends. */
export async function readTextFile(path: string): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of readUtf8(path)) {
    size += chunk.length;
    if (size > MAX_TEXT_MIB * 2 ** 20) {
      throw new UsageError(`Cannot read ${displayName(path)}: it is larger than ${MAX_TEXT_MIB} MiB. Check the path.`);
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString().replace(/\r\n?/g, '\n');
}

async function* unzipped(source: Bytes): AsyncGenerator<Buffer> {
  const { head, whole } = await peek(source, MARK_BYTES);
  if (!isGzip(head)) return yield* whole;
  // A failure destroys the last stream, and so reaches its reader without the callback.
  yield* pipeline(Readable.from(whole, { objectMode: false }), createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
}

/** Text without a BOM is UTF-8 already, and decoding it would cost seconds for each gigabyte. */
async function* toUtf8(source: Bytes): AsyncGenerator<Buffer> {
  // Reading comes first: until then, nothing listens for the error of a file that cannot be opened.
  const { head, whole } = await peek(source, MARK_BYTES);
  const { getBOMEncoding } = await import('@exodus/bytes/encoding-lite.js');
  const encoding = getBOMEncoding(head);
  if (!encoding) return yield* whole;
  const decoder = new TextDecoder(encoding);
  for await (const chunk of whole) yield Buffer.from(decoder.decode(chunk, { stream: true }));
}

/** Looks at the first `size` bytes or more. `whole` starts with them again. */
export async function peek(source: Bytes, size: number): Promise<{ head: Buffer; whole: Bytes }> {
  const iterator = source[Symbol.asyncIterator]();
  const chunks: Buffer[] = [];
  for (let length = 0; length < size;) {
    const next = await iterator.next();
    if (next.done) break;
    chunks.push(next.value);
    length += next.value.length;
  }
  const head = Buffer.concat(chunks);
  async function* whole(): AsyncGenerator<Buffer> {
    try {
      yield head;
      yield* { [Symbol.asyncIterator]: () => iterator };
    } finally {
      // Closes the file also when the reader stops at the head.
      await iterator.return?.();
    }
  }
  return { head, whole: whole() };
}
