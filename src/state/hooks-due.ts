import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { parseVersion } from '../cluster/versions.ts';
import type { Host } from '../host/host.ts';
import { HOOKS_DUE_FILE } from '../model/marks.ts';

/** It is only a copy of the annotation, so a host that is down or full does not fail the run. */
export async function writeHooksDue(host: Host, version: string | null): Promise<void> {
  await host.upload(HOOKS_DUE_FILE, Readable.from([Buffer.from(`${version ?? ''}\n`)])).catch(() => undefined);
}

/** A node that has never had hooks has no such file. */
export function hasHooksDue(host: Host): Promise<boolean> {
  const pipe = new PassThrough();
  return Promise.all([text(pipe), host.download(HOOKS_DUE_FILE, pipe)]).then(
    ([content]) => parseVersion(content.trim()) !== undefined,
    () => false,
  );
}
