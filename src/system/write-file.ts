import { randomUUID } from 'node:crypto';
import { constants, createWriteStream } from 'node:fs';
import { access, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { messageOf } from '../base/errors.ts';

const OWNER_ONLY = 0o600;

const CAUSES: Record<string, string> = {
  ENOENT: 'its folder does not exist',
  ENOTDIR: 'its folder does not exist',
  EACCES: 'permission is denied',
  EISDIR: 'it is a folder',
  ENOSPC: 'the disk is full',
};

export const whyNotWritten = (error: unknown): string =>
  CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);

/** The file that a write replaces, behind any link. Undefined for a device or a pipe, which must not be replaced. */
async function fileToReplace(path: string): Promise<string | undefined> {
  const existing = await stat(path).catch(() => undefined);
  if (existing?.isDirectory()) throw new Error(CAUSES.EISDIR);
  if (!existing) return path;
  return existing.isFile() ? realpath(path) : undefined;
}

/** Throws if `writeWhole` would be refused. It creates nothing. */
export async function checkWritable(path: string): Promise<void> {
  const file = await fileToReplace(path);
  await access(file ? `${dirname(file)}/` : path, constants.W_OK);
}

/** After a failure or a kill, the path has its old content or the new, and never a part of it. */
export async function writeWhole(path: string, content: string | Readable, mode = OWNER_ONLY): Promise<void> {
  const source = typeof content === 'string' ? Readable.from([content]) : content;
  const file = await fileToReplace(path);
  if (!file) return pipeline(source, createWriteStream(path));
  const draft = `${file}.${randomUUID()}.part`;
  try {
    await pipeline(source, createWriteStream(draft, { flags: 'wx', mode, flush: true }));
    await rename(draft, file);
  } finally {
    await rm(draft, { force: true });
  }
}
