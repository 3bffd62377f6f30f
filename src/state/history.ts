/** Summaries of runs. They are files, here and on the control planes, since a rollback would take them out of etcd. */
import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text as textOf } from 'node:stream/consumers';
import { messageOf, UpgradeError } from '../base/errors.ts';
import { damagedRecord, parseRecord } from '../base/format.ts';
import { script } from '../base/script.ts';
import type { Host } from '../host/host.ts';
import { lastWords } from '../host/root-failures.ts';
import { HISTORY_FORMAT, type RunSummary, runSummary } from '../model/history.ts';
import { HOST_STATE_DIR } from '../model/marks.ts';
import { stateOfCluster, writeStateFile } from '../system/state-dir.ts';

const FOLDER = `${HOST_STATE_DIR}/history`;
const FORMAT = { version: HISTORY_FORMAT, schema: runSummary, ifDamaged: 'delete the file' };
/** A summary has a few kilobytes. This is enough for one with 50,000 outages. */
const MOST_MIB = 4;
const MOST_BYTES = MOST_MIB * 1024 * 1024;

/** A summary, or a sentence that names the file and says why it cannot be read. */
type StoredSummary = RunSummary | string;

export const saveHere = (server: string, summary: RunSummary): Promise<void> =>
  writeStateFile(join(stateOfCluster('history', server), `${summary.id}.json`), summary);

export const saveOnHost = (host: Host, summary: RunSummary, signal: AbortSignal): Promise<void> =>
  host.upload(`${FOLDER}/${summary.id}.json`, Readable.from([Buffer.from(`${JSON.stringify(summary)}\n`)]), signal);

function parse(text: string, file: string): StoredSummary {
  const where = `The summary ${file}`;
  if (Buffer.byteLength(text) > MOST_BYTES)
    return damagedRecord(where, `it is larger than ${MOST_MIB} MiB`, FORMAT.ifDamaged).message;
  try {
    return parseRecord(FORMAT, text, where);
  } catch (error) {
    return messageOf(error);
  }
}

async function readFileHere(path: string): Promise<StoredSummary> {
  try {
    return parse((await stat(path)).isFile() ? await textOf(createReadStream(path, { end: MOST_BYTES })) : '', path);
  } catch (error) {
    return `The summary ${path} could not be read: ${messageOf(error)}`;
  }
}

export async function readHere(server: string): Promise<StoredSummary[]> {
  const folder = stateOfCluster('history', server);
  const names = await readdir(folder).catch((error: unknown) => {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return [];
    throw error;
  });
  const summaries: StoredSummary[] = [];
  for (const name of names.filter((each) => each.endsWith('.json')))
    summaries.push(await readFileHere(join(folder, name)));
  return summaries;
}

export async function readOnHost(host: Host): Promise<StoredSummary[]> {
  const values = { FOLDER, BYTES: MOST_BYTES + 1 };
  const { code, stdout, stderr } = await host.run(script('collect/history', values), { timeoutSeconds: 60 });
  if (code !== 0) throw new UpgradeError(lastWords(stderr));
  return [...stdout.matchAll(/^([^\t\n]+)\t([^\n]*)\n/gm)].map(([, path, text = '']) =>
    parse(text, `${host.node}:${path}`),
  );
}
