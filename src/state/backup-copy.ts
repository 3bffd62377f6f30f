import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream, existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Decrypter, Encrypter, generateX25519Identity, identityToRecipient } from 'age-encryption';
import { z } from 'zod';
import { messageOf, UpgradeError, UsageError } from '../base/errors.ts';
import { parseRecord } from '../base/format.ts';
import { parseBackup } from '../cluster/backups.ts';
import type { Host } from '../host/host.ts';
import { backupStamp, type StoredBackup } from '../model/backup.ts';
import type { StepResult } from '../model/stage.ts';
import { checksum, listingOf, newestFirst } from './backups.ts';

const INDEX = 'copy.json';
const KEY = 'key.age';

const indexSchema = z.object({
  formatVersion: z.literal(1),
  server: z.string(),
  node: z.string(),
  /** The backup's line from backup/list.sh. */
  listing: z.string(),
  /** Each file's SHA-256, before encryption. */
  files: z.record(z.string().regex(/^\w[\w%+~.:-]*$/), z.string()),
});

/** One control plane's backup, as age files on this machine. */
export interface BackupCopy extends z.infer<typeof indexSchema> {
  folder: string;
  backup: StoredBackup;
}

const fileIn = (folder: string, name: string): string => join(folder, 'files', `${name}.age`);
const toWeb = (stream: Readable): ReadableStream<Uint8Array> => Readable.toWeb(stream) as ReadableStream<Uint8Array>;

async function readCopy(folder: string): Promise<BackupCopy> {
  const path = join(folder, INDEX);
  const format = { version: 1, schema: indexSchema, ifDamaged: 'move its folder out of --backup-copy' };
  const text = await readFile(path, 'utf8').catch((error: unknown) => {
    throw new UpgradeError(`${path} cannot be read: ${messageOf(error)}`);
  });
  const index = parseRecord(format, text, path);
  return { ...index, folder, backup: parseBackup(index.listing, index.node) };
}

/** Newest first. */
export async function findCopies(folder: string): Promise<BackupCopy[]> {
  const paths = await readdir(folder, { recursive: true }).catch((error: unknown) => {
    throw new UsageError(`--backup-copy cannot be read: ${messageOf(error)}`);
  });
  const folders = paths.filter((path) => basename(path) === INDEX).map((path) => join(folder, dirname(path)));
  const copies = await Promise.all(folders.filter((each) => !each.endsWith('.partial')).map(readCopy));
  return copies.toSorted((left, right) => newestFirst(left.backup, right.backup));
}

/** The passphrase opens a key, and the key opens the files, so that scrypt runs only once. */
async function unlock(folder: string, passphrase: string): Promise<(name: string) => Promise<Readable>> {
  const [byPassphrase, byKey] = [new Decrypter(), new Decrypter()];
  byPassphrase.addPassphrase(passphrase);
  const key = await byPassphrase.decrypt(await readFile(join(folder, KEY)), 'text').catch((cause: unknown) => {
    throw new UpgradeError(`The passphrase does not open the copy in ${folder}.`, undefined, { cause });
  });
  byKey.addIdentity(key.trim());
  return async (name) => Readable.from(await byKey.decrypt(toWeb(createReadStream(fileIn(folder, name)))));
}

async function writeKey(folder: string, passphrase: string): Promise<Encrypter> {
  const key = await generateX25519Identity();
  const [byPassphrase, byKey] = [new Encrypter(), new Encrypter()];
  byPassphrase.setPassphrase(passphrase);
  await writeFile(join(folder, KEY), await byPassphrase.encrypt(`${key}\n`), { flush: true });
  byKey.addRecipient(await identityToRecipient(key));
  return byKey;
}

interface CopyOptions {
  folder: string;
  server: string;
  passphrase: string;
  signal?: AbortSignal;
}

/** Encrypts a backup as it is downloaded, and gives the copy its name once every file has decrypted to the node's own. */
export async function saveCopy(host: Host, path: string, options: CopyOptions): Promise<StepResult> {
  const { server, passphrase, signal } = options;
  const { listing, files: names, backup } = await listingOf(host, path, signal);
  const folder = join(options.folder, `${backupStamp(backup)}-${host.node}`);
  if (existsSync(folder)) return unlock(folder, passphrase).then(() => 'already-done');

  const partial = `${folder}.partial`;
  const index = indexSchema.parse({
    ...{ formatVersion: 1, server, node: host.node, listing },
    files: Object.fromEntries(names.map((name) => [name, ''])),
  });
  try {
    await mkdir(join(partial, 'files'), { recursive: true, mode: 0o700 });
    const encrypter = await writeKey(partial, passphrase);
    const decrypt = await unlock(partial, passphrase);
    for (const name of names) {
      const plain = new PassThrough();
      const encrypted = await encrypter.encrypt(toWeb(plain));
      await Promise.all([
        host.download(`${path}/${name}`, plain, signal),
        pipeline(encrypted, createWriteStream(fileIn(partial, name), { flush: true })),
      ]).finally(() => plain.destroy());
      const hash = createHash('sha256');
      for await (const piece of await decrypt(name)) hash.update(piece as Uint8Array);
      index.files[name] = hash.digest('hex');
      if (index.files[name] !== (await checksum(host, `${path}/${name}`, signal)))
        throw new UpgradeError(`The copy of ${name} from ${host.node} was damaged in transfer.`);
    }
    await writeFile(join(partial, INDEX), `${JSON.stringify(index, undefined, 2)}\n`, { flush: true });
    await rename(partial, folder);
    return 'done';
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
}

/** Decrypts a copy into the folder that backup/expect-copy.sh has made. No decrypted data is written on this machine. */
export async function loadCopy(host: Host, folder: string, passphrase: string, signal?: AbortSignal): Promise<void> {
  const { backup, files } = await readCopy(folder);
  const decrypt = await unlock(folder, passphrase);
  for (const [name, sum] of Object.entries(files)) {
    const path = `${backup.path}.partial/${name}`;
    try {
      await host.upload(path, await decrypt(name), signal);
      if ((await checksum(host, path, signal)) !== sum) throw new Error('it was damaged in transfer');
    } catch (cause) {
      signal?.throwIfAborted();
      const message = `${fileIn(folder, name)} could not be decrypted onto ${host.node}: ${messageOf(cause)}`;
      throw new UpgradeError(message, undefined, { cause });
    }
  }
}
