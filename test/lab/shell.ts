import { setMaxListeners } from 'node:events';
import { chmod, mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { $ as zx } from 'zx';

/** Aborting it ends every command that was started with `$`. */
export const interruption = new AbortController();
setMaxListeners(0, interruption.signal);

export const $ = zx({ quiet: true, signal: interruption.signal });

/** For cleaning up, which goes on after an interruption and past what is already gone. */
export const attempt = zx({ quiet: true, nothrow: true });

/** Like Promise.all, but it lets every task end before it fails, so that none is still at work during a clean-up. */
export async function together(tasks: Promise<unknown>[]): Promise<void> {
  await Promise.allSettled(tasks);
  await Promise.all(tasks);
}

/** Writes files under a folder. One that begins with `#!` is made executable. */
export async function writeTree(root: string, files: Record<string, string | Buffer>): Promise<void> {
  for (const [name, content] of Object.entries(files)) {
    const path = join(root, name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, content);
    if (typeof content === 'string' && content.startsWith('#!')) await chmod(path, 0o755);
  }
}
