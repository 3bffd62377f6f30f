import { BACKUP_MIB } from '../../src/model/backup.ts';
import type { Disk, DiskUse, HostFacts } from '../../src/model/host-facts.ts';
import { imagesByNode } from '../../src/cluster/kubeadm/images.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { futureSetting, sharedSettings, type SharedSettings } from './flags/future-kubelet.ts';
import { finding, hostsWith, nodesByName, nodesToMove, planesToMove, size } from './support.ts';

const MIB = 1024 ** 2;
// Low estimates, so that a disk with less is sure to run out.
const STAGED_BYTES = 150 * MIB;
const LARGEST_PROGRAM_BYTES = 50 * MIB;
const IMAGE_BYTES = 70 * MIB;
const MANY_OLD_BACKUPS_BYTES = 5 * 1024 * MIB;

/** The kubelet's own defaults, which apply only while evictionHard is wholly unset. */
const EVICTION = [
  { use: 'kubelet', signal: 'nodefs.available', fallback: '10%' },
  { use: 'images', signal: 'imagefs.available', fallback: '15%' },
] as const;

function needsOf(host: HostFacts, movesPlane: boolean, images: number): Record<DiskUse, number> {
  const sizes = host.etcd?.members.map(({ dbBytes = 0 }) => dbBytes) ?? [];
  const snapshot = movesPlane ? Math.max(0, ...sizes) : 0;
  const toDownload = Math.max(0, STAGED_BYTES - (host.downloadedBytes ?? 0));
  const toCopy = Math.max(0, BACKUP_MIB[movesPlane ? 'plane' : 'worker'] * MIB - (host.copiedBytes ?? 0));
  return {
    // The snapshot is verified by restoring it, which takes as much again.
    state: toDownload + toCopy + 2 * snapshot,
    programs: LARGEST_PROGRAM_BYTES,
    images: images * IMAGE_BYTES,
    // kubeadm copies etcd's whole data directory there.
    kubernetes: movesPlane ? (host.etcdDataBytes ?? 0) : 0,
    // The snapshot is written beside the data, and only needs room of its own where it then moves to another disk.
    etcd: host.disks?.some(({ uses }) => uses.includes('etcd') && uses.includes('state')) ? 0 : snapshot,
    kubelet: 0,
  };
}

function bytesOf(threshold: string, total: number): number {
  const [, amount = '0', unit = ''] = /^([\d.]+)(.*)$/.exec(threshold) ?? [];
  // The kubelet reads 100% as "never evict".
  if (unit === '%') return amount === '100' ? 0 : (total * Number(amount)) / 100;
  return (
    Number(amount) * (unit.endsWith('i') ? 1024 : 1000) ** (unit ? 'KMGT'.indexOf(unit.charAt(0).toUpperCase()) + 1 : 0)
  );
}

/** The free space below which the kubelet evicts pods. */
function evictionFloor(host: HostFacts, disk: Disk, shared: SharedSettings | undefined): number {
  const isSet = Object.keys(shared?.settings ?? host.kubeletConfig ?? {}).some((path) =>
    path.startsWith('evictionHard.'),
  );
  const floors = EVICTION.filter(({ use }) => disk.uses.includes(use)).map(({ signal, fallback }) =>
    bytesOf(futureSetting(host, shared, `evictionHard.${signal}`) ?? (isSet ? '0' : fallback), disk.totalBytes),
  );
  return Math.max(0, ...floors);
}

function run(context: CheckContext): Draft[] {
  const moving = nodesToMove(context);
  const hosts = hostsWith(context, moving, 'disks', 'the free disk space');
  if (moving.length > 0 && hosts.length === 0) return context.skip("no host's disks were read");
  const planes = planesToMove(context);
  const nodes = nodesByName(context);
  const shared = sharedSettings(context);
  const imagesOf = imagesByNode(context.snapshot, context.to, context.settings);

  const seen = hosts.flatMap(([node, host]) => {
    const object = nodes.get(node);
    const toPull = (object ? imagesOf(object) : []).filter(
      ({ component, reference }) => component !== 'pause' && host.images?.[reference]?.state !== 'present',
    );
    const needs = needsOf(host, planes.includes(node), toPull.length);
    return host.disks.map((disk) => {
      const needed = disk.uses.reduce((sum, use) => sum + needs[use], 0);
      const floor = evictionFloor(host, disk, shared);
      const text = `${disk.mount}\t${size(disk.freeBytes)} free\tneeds at least ${size(needed)}`;
      return { node, text, needed, floor, left: disk.freeBytes - needed };
    });
  });

  const oldBackups = Math.max(0, ...hosts.map(([, host]) => host.kubeadmBackupBytes ?? 0));
  const fix = [
    'Free space there. These are safe to clear:',
    '  sudo journalctl --vacuum-size=100M',
    '  sudo apt-get clean || sudo dnf clean packages',
    ...(oldBackups > 100 * MIB
      ? [
          `kubeadm's backups from earlier upgrades take up to ${size(oldBackups)}:`,
          '  sudo du -h -d 1 /etc/kubernetes/tmp',
        ]
      : []),
  ].join('\n');
  const hoarding = hosts.flatMap(([node, { kubeadmBackupBytes: bytes = 0 }]) =>
    bytes > MANY_OLD_BACKUPS_BYTES ? [{ node, text: `/etc/kubernetes/tmp\t${size(bytes)}` }] : [],
  );
  const tight = seen.filter(({ left, floor, needed }) => needed > 0 && left >= 0 && left < Math.max(floor, needed));
  return [
    ...finding(
      seen.filter(({ left }) => left < 0),
      (on) => ({
        severity: 'blocker',
        onlyStopsNodes: true,
        message: `The upgrade does not fit on the disk of ${on}`,
        impact: 'A download or a backup would fail part-way, and a full disk stops etcd.',
        fix,
      }),
    ),
    ...finding(
      tight.map(({ node, text, floor }) => ({ node, text: floor > 0 ? `${text}\tevicts below ${size(floor)}` : text })),
      (on) => ({
        severity: 'warning',
        message: `The upgrade leaves little disk space on ${on}`,
        impact: 'Under disk pressure the kubelet evicts pods, and deletes the images that were just pulled.',
        fix,
      }),
    ),
    ...finding(hoarding, (on) => ({
      severity: 'warning',
      message: `kubeadm's old copies of etcd take much of the disk on ${on}`,
      impact: 'Each upgrade adds one, and nothing removes them.',
      fix: 'List them, and delete the kubeadm-backup-etcd folders that you no longer need:\n  sudo du -h -d 1 /etc/kubernetes/tmp',
    })),
  ];
}

export const diskSpace: Check = {
  id: 'disk-space',
  title: 'Room on the disks',
  looksAt:
    "The free space on each filesystem that gets the staged packages, the new images, the backup (the old programs, packages and images, and etcd's snapshot with a trial restore of it) and kubeadm's copy of etcd's data; and what is left against the kubelet's eviction thresholds.",
  why: "kubeadm copies etcd's data directory at every upgrade and never removes the copies. A disk that fills up stops etcd, and one that nearly does makes the kubelet evict pods.",
  fix: 'Clear old backups in /etc/kubernetes/tmp, unused images and the journal, or grow the disk.',
  needs: ['hosts'],
  run,
};
