import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { GOING_BACK_READS } from './going-back.ts';
import { imageOf } from './images.ts';
import type { Machine } from './machine.ts';
import { OS_READS } from './os.ts';
import { each, onDisk, PACKAGE_READS } from './packages.ts';

export function takenBackup({ backups }: Machine, path: string) {
  const backup = backups.get(path);
  return backup?.marks.has('rolled-back') ? undefined : backup;
}

function currentBackup(machine: Machine, { BACKUP, HAS_OLD_KUBELET }) {
  const backup = takenBackup(machine, BACKUP);
  return HAS_OLD_KUBELET === 'true' && backup?.programs.kubelet !== machine.programs.kubelet ? undefined : backup;
}

/** A snapshot that SHA256SUMS lists with another checksum. */
export const BAD_CHECKSUM = 'bad-checksum';

const EXTERNAL_ETCD = [
  'etcdctl yes',
  'endpoint https://192.0.2.5:2379 {"health":"true"}',
  "## the external etcd's health: 0 ",
];

const INSTALLER = ['installer apt-get', 'exists /var/lib/etcd', '## the programs and files: 0 '];

export { imageOf };

function manifest([name, version]: [string, string]): string {
  const image = imageOf(name, version);
  const pod = { kind: 'Pod', metadata: { name }, spec: { containers: [{ name, image, command: [name] }] } };
  return `> /etc/kubernetes/manifests/${name}.yaml\n|${JSON.stringify(pod)}`;
}

export const checksumOf = (content: string): string => createHash('sha256').update(content).digest('hex');

function listBackups({ backups }: Machine): string {
  const listed = [...backups].map(([path, { takenAt, programs, snapshot, marks, manifest, manifests = {} }]) => {
    const files = ['programs', ...(manifest ? ['images.tar'] : []), ...(snapshot ? ['etcd.db'] : []), ...marks];
    const versions = `kubeadm v${programs.kubeadm} kubelet v${programs.kubelet}`;
    const images = Object.entries(manifests).map(([name, version]) => `${name}=${imageOf(name, version)}`);
    return `${[path, takenAt, 1, files.join(' '), versions, manifest, images.join(' ')].join('\t')}\n`;
  });
  return listed.join('');
}

function listFiles({ backups, staged, etcdCopies }: Machine): string {
  const now = Math.floor(Date.now() / 1000);
  const others = [...backups.keys(), ...staged.keys()].map((path) => [path, now]);
  return [...etcdCopies, ...others].map(([path, time]) => `1\t${time}\t${path}\n`).join('');
}

function installedVersions(machine: Machine): string {
  const { settingsAreOutdated, staged, loaded, configuredBy, configured } = machine;
  const isNotLoaded = [...staged.values()].includes('complete') && machine.kubelet && loaded !== configuredBy;
  return [
    each((program) => `${program} v${onDisk(machine, program)}`),
    settingsAreOutdated ? 'settings outdated' : isNotLoaded ? 'settings not-loaded' : '',
    ...[...configured].flatMap(([folder, minor]) =>
      minor === configuredBy ? `configured-by ${folder.split('/').at(-1)}` : [],
    ),
    listBackups(machine),
  ].join('\n');
}

function partIsDone(machine: Machine, { BACKUP, PART }): boolean {
  const { marks, programs, manifests } = machine.backups.get(BACKUP)!;
  const programsAreOld = isDeepStrictEqual(machine.programs, programs);
  const untouched = !machine.apiServer || machine.apiServer === manifests?.['kube-apiserver'];
  return {
    programs: (marks.has('kubelet-restored') || marks.has('rolled-back')) && programsAreOld,
    data: marks.has('rolled-back') || (marks.has('data-restored') && untouched),
    kubelet: marks.has('rolled-back') && programsAreOld && machine.kubelet === programs.kubelet,
  }[PART];
}

/** A model of each script that changes nothing: its output, or whether it succeeds. */
export const READS: Record<string, (machine: Machine, values) => string | boolean> = {
  ...OS_READS,
  ...PACKAGE_READS,
  ...GOING_BACK_READS,
  // Of a host's facts, only those that say how far it has got. Preflight reports the others as unread.
  'collect/sections': (machine) =>
    [
      installedVersions(machine),
      '## the installed versions: 0 ',
      ...Object.entries(machine.manifests ?? {}).map(manifest),
      '## the static pod manifests: 0 ',
      ...(machine.isPlane && machine.cluster.hasExternalEtcd ? EXTERNAL_ETCD : []),
      ...(machine.packages === 'binary' ? INSTALLER : []),
    ].join('\n'),
  'packages/downloaded': ({ staged }, { STAGE }) => staged.get(STAGE) === 'complete',
  'packages/fetched': ({ staged }, { STAGE }) => staged.has(STAGE),
  'packages/installed': (machine, { PROGRAMS, VERSION }) =>
    PROGRAMS.every((program) => onDisk(machine, program.split('=')[0]) === VERSION),
  'upgrade/images-pulled': ({ pulled }, { LIST }) => pulled.has(LIST[0]),
  'upgrade/try-kubelet': ({ staged }, { KUBELET }) => staged.has(KUBELET.split('/usr/')[0]),
  'upgrade/diff-manifests': ({ staged }, { KUBEADM }) => staged.has(KUBEADM.split('/usr/')[0]),
  'rehearsal/run': (_, { VERSIONS }) => VERSIONS.map((hop) => `rehearsal\tseconds\t${hop}\t\t1`).join('\n'),
  'rehearsal/back': (_, { VERSIONS }) => `rehearsal\tseconds\t${VERSIONS[0]}\t\t1`,
  'upgrade/kubelet-log': ({ failing, programs }) => failing.get(`kubelet ${programs.kubelet}`) ?? '',

  'backup/has-copies': (machine, values) =>
    currentBackup(machine, values) !== undefined ||
    (isDeepStrictEqual(machine.copies?.programs, machine.programs) &&
      (machine.copies!.hasPackages || String(values.HAS_PACKAGES) === 'false')),
  'backup/taken'(machine, { RETAKE, ...values }) {
    const backup = currentBackup(machine, values);
    if (!backup || RETAKE === 'false') return backup !== undefined;
    const isSame = (name: string) =>
      !machine.manifests![name] || imageOf(name, backup.manifests![name]) === imageOf(name, machine.manifests![name]);
    return (
      backup.manifests !== undefined && isSame('kube-apiserver') && !isSame('etcd') && !backup.marks.has('reverted')
    );
  },
  'backup/checksum': (machine, { FILE }) => (machine.read(FILE) ? `${checksumOf(machine.read(FILE)!)}  -\n` : ''),
  'backup/list': listBackups,
  'clean/list': listFiles,

  // The simulated restarts take no standby.
  'restart/read-state': () => false,
  'rollback/verify': ({ backups }, { BACKUP, KEEPS_DATA }) =>
    backups.has(BACKUP) && (KEEPS_DATA === 'true' || backups.get(BACKUP)!.snapshot !== BAD_CHECKSUM),
  'rollback/done': partIsDone,
  'rollback/members'(machine) {
    const { serving, peersOf } = machine.cluster;
    const members = serving.includes(machine) ? peersOf(machine) : [];
    return members
      .map((each) =>
        each.data === machine.data ? `${serving.includes(each) ? 'healthy' : 'down'} ${each.name}` : 'unnamed 9e02',
      )
      .join('\n');
  },
  // The simulated etcd has no revisions.
  'collect/changed-keys': ({ backups }, { BACKUP }) => backups.has(BACKUP),
  'rollback/component-logs': () => '',
  'rollback/versions': ({ kubelet = '', manifests = {}, keptManifests }) =>
    [
      `kubelet ${kubelet}`,
      ...Object.entries(manifests).map(([name, version]) => `${name} ${imageOf(name, version)}`),
      ...keptManifests.map((each) => `kept ${imageOf(...each)}`),
    ].join('\n'),
};
