import { spawnSync } from 'node:child_process';
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { Host } from '../../../src/host/host.ts';
import { BACKUPS_DIR } from '../../../src/model/backup.ts';
import { findCopies, loadCopy, saveCopy } from '../../../src/state/backup-copy.ts';

const root = await mkdtemp(join(tmpdir(), 'backup-copy-'));
const backup = join(root, 'backups', '1.33.4');
const options = { folder: join(root, 'copies'), server: 'https://cp:6443', passphrase: 'correct horse' };
const MANIFEST = { formatVersion: 2, from: '1.32.3', to: '1.33.4', etcd: 'stacked', nodes: [] };
const FILES = {
  SHA256SUMS: '',
  'backup.json': `${JSON.stringify(MANIFEST)}\n`,
  'etcd.db': 'a Secret '.repeat(50_000),
  versions: 'kubelet v1.32.3\n',
};

/** A stand-in for a node: this machine's bash, with the backups in a scratch folder. */
const host: Host = {
  node: 'cp',
  async run(script) {
    const { status, stdout, stderr } = spawnSync('bash', ['-c', script.replace(BACKUPS_DIR, join(root, 'backups'))], {
      encoding: 'utf8',
    });
    return { code: status ?? 1, stdout, stderr };
  },
  download: (path, sink) => pipeline(createReadStream(path), sink),
  upload: (path, source) => pipeline(source, createWriteStream(path)),
};

beforeAll(async () => {
  for (const folder of [backup, `${backup}.partial`]) await mkdir(folder, { recursive: true });
  for (const [name, text] of Object.entries({ ...FILES, stopped: '' })) await writeFile(join(backup, name), text);
});
afterAll(() => rm(root, { recursive: true }));

test.runIf(process.platform === 'linux')(
  'a copy is whole or absent, unreadable at rest, and comes back as it was',
  async () => {
    const garbling: Host = { ...host, download: (_, sink) => host.download(join(backup, 'versions'), sink) };
    await expect(saveCopy(garbling, backup, options)).rejects.toThrow('was damaged in transfer');
    expect(await readdir(options.folder)).toEqual([]);

    expect(await saveCopy(host, backup, options)).toBe('done');
    const { folder, ...copy } = (await findCopies(options.folder))[0]!;
    const snapshot = join(folder, 'files', 'etcd.db.age');
    const encrypted = await readFile(snapshot);
    expect(copy).toMatchObject({ formatVersion: 1, node: 'cp', backup: { kubelet: '1.32.3', manifest: MANIFEST } });
    expect(encrypted.includes('a Secret')).toBe(false);
    expect((await stat(folder)).mode & 0o077).toBe(0);

    await loadCopy(host, folder, options.passphrase);
    const names = await readdir(`${backup}.partial`);
    const texts = await Promise.all(
      names.map(async (name) => [name, await readFile(`${backup}.partial/${name}`, 'utf8')]),
    );
    expect(Object.fromEntries(texts)).toEqual(FILES);

    await expect(saveCopy(host, backup, { ...options, passphrase: 'wrong' })).rejects.toThrow(
      'passphrase does not open',
    );
    await writeFile(snapshot, encrypted.subarray(0, -100));
    await expect(loadCopy(host, folder, options.passphrase)).rejects.toThrow('etcd.db.age could not be decrypted');
  },
);

test.runIf(process.platform === 'linux')('a copy that fb88ca0 wrote opens whole', async () => {
  const [copy] = await findCopies(join(import.meta.dirname, '../../cli/releases/fb88ca0/stored'));
  await rm(`${backup}.partial`, { recursive: true });
  await mkdir(`${backup}.partial`);
  const here = (text: string) => text.replaceAll(copy!.backup.path, backup);
  const moved: Host = {
    ...host,
    run: (script) => host.run(here(script)),
    upload: (path, from) => host.upload(here(path), from),
  };
  await loadCopy(moved, copy!.folder, options.passphrase);
  expect(copy!.backup.manifest).toEqual(MANIFEST);
  expect(await readFile(`${backup}.partial/etcd.db`, 'utf8')).toBe('a Secret '.repeat(5));
});
