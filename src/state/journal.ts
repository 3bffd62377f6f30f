import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { parseHint } from '../base/format.ts';
import { stateOfCluster, writeStateFile } from '../system/state-dir.ts';

/**
 * This machine's note of its last run on a cluster. The cluster is the source of truth. The note only tells a rerun
 * that an API that does not answer is probably restarting, and worth waiting for.
 */
const journal = z.object({ formatVersion: z.literal(1), server: z.string(), to: z.string(), finished: z.boolean() });
export type Journal = z.infer<typeof journal>;

const pathFor = (server: string): string => `${stateOfCluster('journal', server)}.json`;

export async function readJournal(server: string): Promise<Journal | undefined> {
  return parseHint(journal, await readFile(pathFor(server), 'utf8').catch(() => undefined));
}

/** A journal that cannot be written costs only that hint, so it never fails a run. */
export async function writeJournal(entry: Omit<Journal, 'formatVersion'>): Promise<void> {
  await writeStateFile(pathFor(entry.server), { formatVersion: 1, ...entry }).catch(() => undefined);
}
