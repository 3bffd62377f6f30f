import { COPIES_DIR } from '../../../model/backup.ts';
import type { Disk, DiskUse } from '../../../model/host-facts.ts';
import { HOST_STATE_DIR } from '../../../model/marks.ts';
import { script } from '../../../base/script.ts';
import { valueOf, valuesOf, type Section } from '../section.ts';

const KIB = 1024;

function parseDisks(output: string): Disk[] {
  const disks = new Map<string, Disk>();
  for (const line of valuesOf(output, 'disk')) {
    const [, use, total, free, mount] = /^(\w+) .*?\s(\d+)\s+\d+\s+(\d+)\s+\S+\s+(\/.*)$/.exec(line) ?? [];
    if (!mount) throw new Error('df printed no sizes');
    const disk = disks.get(mount) ?? {
      mount,
      uses: [],
      totalBytes: Number(total) * KIB,
      freeBytes: Number(free) * KIB,
    };
    disk.uses.push(use as DiskUse);
    // A filesystem that makes inodes as it needs them reports none.
    const [inodes, freeInodes] = valueOf(output, `inodes ${use}`)?.split(' ').map(Number) ?? [];
    const options = valueOf(output, `options ${use}`)?.split(',') ?? [];
    if (inodes) disk.freeInodes = freeInodes;
    if (options.includes('ro')) disk.readOnly = true;
    if (options.includes('noexec')) disk.noexec = true;
    disks.set(mount, disk);
  }
  return [...disks.values()];
}

function bytesOf(output: string, key: string): number | undefined {
  const size = Number.parseInt(valueOf(output, key) ?? '');
  return Number.isNaN(size) ? undefined : size * KIB;
}

export const disks: Section = {
  name: 'the free disk space',
  script: script('collect/disks', { STATE_DIR: HOST_STATE_DIR, COPIES: COPIES_DIR }),
  parse: (output) => ({
    disks: parseDisks(output),
    etcdDataBytes: bytesOf(output, 'etcd'),
    kubeadmBackupBytes: bytesOf(output, 'backups'),
    stagedVersions: valuesOf(output, 'staged'),
    copiedBytes: bytesOf(output, 'copies'),
  }),
};
