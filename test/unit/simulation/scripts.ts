import { dirname } from 'node:path';
import { minorNumber } from '../../../src/cluster/versions.ts';
import { GOING_BACK_SCRIPTS, takeMergedSettings } from './going-back.ts';
import type { Backup, Machine } from './machine.ts';
import { OS_SCRIPTS } from './os.ts';
import { checksumOf, imageOf, takenBackup } from './reads.ts';

const NO_REPOSITORY = 'E: Failed to fetch https://pkgs.k8s.io/';
const NO_API = 'error: dial tcp 192.0.2.10:6443: connect: connection refused';

/** Yields the seconds between its effects, at any of which the power may go. It returns its error, if it fails. */
type Script = (machine: Machine, values) => Generator<number, string | undefined>;

function seal(machine: Machine, { BACKUP, KEEP }, own?: Partial<Backup>): void {
  const { backups, configuredBy } = machine;
  const [takenAt, before, taken] = [Math.floor(Date.now() / 1000), backups.get(BACKUP), takenBackup(machine, BACKUP)];
  machine.copies = undefined;
  if (before) backups.set(taken ? `${BACKUP}-earlier` : `${BACKUP}-rolled-back-${takenAt}`, before);
  const programs = taken?.programs.kubelet === machine.programs.kubelet ? taken.programs : { ...machine.programs };
  backups.set(BACKUP, { takenAt, marks: new Set(), configuredBy, programs, edits: { ...machine.edits }, ...own });
  const others = [...backups].filter(([path]) => path !== BACKUP).toSorted(([, a], [, b]) => b.takenAt - a.takenAt);
  for (const [path] of others.slice(KEEP - 1)) backups.delete(path);
}

function* fetching({ hasRepository }: Machine) {
  yield 2;
  return hasRepository ? undefined : NO_REPOSITORY;
}

function* download(machine: Machine, { STAGE }) {
  if (!machine.staged.has(STAGE) && (yield* fetching(machine))) return NO_REPOSITORY;
  machine.staged.set(STAGE, 'complete');
}

function* install(machine: Machine, { STAGE, PROGRAMS, VERSION }) {
  if (machine.staged.get(STAGE) !== 'complete' && (yield* fetching(machine))) return NO_REPOSITORY;
  yield 1;
  for (const [program] of PROGRAMS.map((each) => each.split('=')))
    if (program !== 'kubectl') machine.install(program, VERSION);
  yield 1;
}

function* kubeadm(machine: Machine, { COMMAND }) {
  const { cluster, name, programs } = machine;
  yield 3;
  if (!cluster.apiIsUp) return NO_API;
  const applies = COMMAND[2] === 'apply';
  const version = applies ? COMMAND[3].slice(1) : cluster.api.recorded;
  const hasBackup = ({ backups }: Machine) =>
    [...backups].some(([path, { snapshot, marks }]) => path.endsWith(version) && snapshot && !marks.has('stopped'));
  cluster.require(programs.kubeadm === version, `${name} ran kubeadm ${programs.kubeadm} for ${version}`);
  cluster.require(minorNumber(version) - minorNumber(machine.apiServer!) <= 1, `${name} skipped a minor`);
  cluster.require(
    cluster.members.every((member) => hasBackup(member) || member.apiServer === version),
    `${name} moved to ${version} without a whole backup`,
  );
  const now = Math.floor(Date.now() / 1000);
  if (!cluster.hasExternalEtcd) machine.etcdCopies.set(`/etc/kubernetes/tmp/kubeadm-backup-etcd-${now}`, now);
  for (const component of Object.keys(machine.manifests!)) {
    machine.keptManifests.push([component, machine.manifests![component]]);
    machine.manifests![component] = version;
    Reflect.deleteProperty(machine.edits, component);
    machine.started = !['etcd', 'kube-apiserver'].includes(component);
    yield 8;
    machine.started = true;
  }
  if (!cluster.apiIsUp) return NO_API;
  if (applies) cluster.api.recorded = version;
  machine.configure(minorNumber(version));
  yield 1;
  if (!cluster.apiIsUp) return NO_API;
  if (cluster.members.every(({ apiServer }) => apiServer === version)) cluster.api.proxy = version;
  machine.written = { version, manifests: { ...machine.manifests }, configuredBy: machine.configuredBy };
}

/** A model of each script that changes a node. models.test.ts compares each with its script. */
export const SCRIPTS: Record<string, Script> = {
  ...OS_SCRIPTS,
  ...GOING_BACK_SCRIPTS,
  'backup/apt-packages': fetching,
  *'upgrade/pull-images'(machine, { LIST }) {
    if (yield* fetching(machine)) return NO_REPOSITORY;
    machine.pulled.add(LIST[0]);
  },
  'backup/rpm-packages': fetching,
  'packages/apt-download': download,
  'packages/rpm-download': download,
  'packages/binary-download': download,
  'packages/apt-install': install,
  'packages/rpm-install': install,
  'packages/binary-install': install,
  *'packages/fetch'(machine, { STAGE }) {
    if (yield* fetching(machine)) return NO_REPOSITORY;
    machine.staged.set(STAGE, 'fetched');
  },
  *'upgrade/install-helper'() {
    yield 0.1;
  },
  'upgrade/kubeadm': kubeadm,
  *'upgrade/configure-kubelet'(machine, { COMMAND: [program], MARK }) {
    const { cluster, name, staged, programs } = machine;
    const folder = program === 'kubeadm' ? undefined : program.split('/usr/')[0];
    if (folder && !staged.has(folder)) return `${program}: No such file or directory`;
    yield 1;
    if (!cluster.apiIsUp) return NO_API;
    const minor = minorNumber(folder?.split('/').at(-1) ?? programs.kubeadm);
    cluster.require(machine.isPlane || minor - machine.configuredBy <= 1, `kubeadm skipped a minor on ${name}`);
    if (minor < minorNumber(cluster.api.recorded)) cluster.outsideSkew.push(`kubeadm 1.${minor} on ${name}`);
    machine.configure(minor);
    const version = folder?.split('/').at(-1) ?? programs.kubeadm;
    machine.written = { ...(machine.written?.version === version && machine.written), version, configuredBy: minor };
    if (MARK) machine.configured.set(dirname(MARK), minor);
  },
  *'upgrade/restart-kubelet'(machine, { MINOR }) {
    const { cluster, name, programs } = machine;
    const isAhead = cluster.members.some(
      ({ apiServer }) => apiServer && minorNumber(programs.kubelet) > minorNumber(apiServer),
    );
    cluster.require(!isAhead, `the kubelet on ${name} went ahead of an API server`);
    // No drain can end where the kubelet or the API server is down.
    const isDown = !machine.kubelet || (machine.isPlane && !cluster.serving.includes(machine));
    const moves = machine.kubelet !== programs.kubelet && !isDown;
    const mayStay = cluster.settings.drain === false && cluster.api.node(name).spec.unschedulable;
    cluster.require(!moves || mayStay || cluster.isDrained(name), `the kubelet on ${name} moved without a drain`);
    machine.settingsAreOutdated = false;
    machine.restartKubelet();
    yield 1;
    for (const folder of machine.staged.keys())
      if (minorNumber(folder.split('/').at(-1)!) <= Number(MINOR))
        for (const each of [machine.staged, machine.configured]) each.delete(folder);
  },

  *'backup/copies'(machine, { KEPT }) {
    yield 2;
    machine.copies = { programs: { ...machine.programs }, hasPackages: Boolean(KEPT) };
  },
  *'backup/worker'(machine, values) {
    yield 1;
    seal(machine, values);
  },
  *'backup/control-plane'(machine, { MANIFEST, TAKES_SNAPSHOT, ...values }) {
    yield 3;
    if (!machine.cluster.apiIsUp) return 'etcd is not running here.';
    const snapshot = TAKES_SNAPSHOT === 'true' ? machine.cluster.saveSnapshot() : undefined;
    yield 1;
    seal(machine, values, { manifest: MANIFEST, manifests: { ...machine.manifests }, snapshot });
  },
  *'backup/accept-file'({ backups, uploads }, { FILE, SUM }) {
    yield 0.1;
    const content = uploads.get(`${FILE}.partial`);
    uploads.delete(`${FILE}.partial`);
    if (!content || checksumOf(content) !== SUM) return 'sha256sum: WARNING: 1 computed checksum did NOT match';
    if (backups.has(dirname(FILE))) backups.get(dirname(FILE))!.snapshot = content;
    else uploads.set(FILE, content);
  },
  *'backup/expect-copy'({ uploads }, { BACKUP }) {
    for (const path of uploads.keys()) if (path.startsWith(BACKUP)) uploads.delete(path);
    yield 0.1;
  },
  *'backup/rebuild'(machine, { BACKUP }) {
    yield 1;
    const backup = JSON.parse(machine.uploads.get(`${BACKUP}.partial/programs`)!);
    const own = [...Object.entries(machine.manifests ?? {}), ...machine.keptManifests].map((each) => imageOf(...each));
    const lost = Object.entries<string>(backup.manifests).find((each) => !own.includes(imageOf(...each)));
    if (lost) return `This node has no manifest for ${imageOf(...lost)}, not even in /etc/kubernetes/tmp.`;
    machine.backups.set(BACKUP, { ...backup, marks: new Set() });
  },

  *'clean/remove'({ backups, staged, configured, etcdCopies }, { PATHS }) {
    yield 0.1;
    for (const path of PATHS) for (const each of [backups, staged, configured, etcdCopies]) each.delete(path);
  },

  *'rollback/images'() {
    yield 2;
  },
  *'rollback/unpack-snapshot'(machine, { BACKUP, DROPPED }) {
    machine.unpacked = undefined;
    machine.dropped = DROPPED.split(' ').filter(Boolean);
    yield 2;
    machine.unpacked = machine.backups.get(BACKUP)!.snapshot;
  },
  *'rollback/packages'(machine, { BACKUP }) {
    for (const folder of machine.staged.keys()) machine.staged.set(folder, 'fetched');
    for (const [program, version] of Object.entries(machine.backups.get(BACKUP)!.programs)) {
      yield 3;
      if (machine.programs[program] !== version) machine.install(program, version);
    }
  },
  *'rollback/kubelet'(machine, { BACKUP, RESTARTS, SETTINGS, MARK }) {
    const { programs, marks, configuredBy, edits } = machine.backups.get(BACKUP)!;
    machine.programs = { ...programs };
    if (SETTINGS === 'merged') takeMergedSettings(machine);
    if (SETTINGS === 'backup') {
      machine.configure(configuredBy);
      machine.edits.config = edits?.config ?? [];
    }
    yield 1;
    if (RESTARTS === 'true') machine.restartKubelet();
    yield 0.2;
    marks.add(MARK);
  },
  *'rollback/stop'(machine, { BACKUP, WITHOUT }) {
    const { marks } = machine.backups.get(BACKUP)!;
    marks.delete('data-restored');
    for (const mark of [...WITHOUT.split(' ').filter(Boolean), 'stopped']) marks.add(mark);
    machine.kubelet = machine.manifests = undefined;
    machine.started = false;
    yield 3;
  },
  *'rollback/swap-data'(machine, { BACKUP }) {
    if (!machine.unpacked) return 'Nothing is restored in /var/lib/etcd.';
    machine.cluster.require(!machine.serves, `etcd's data on ${machine.name} was swapped while it ran`);
    machine.cluster.restore(machine, machine.unpacked, machine.dropped);
    machine.unpacked = undefined;
    yield 0.5;
    machine.backups.get(BACKUP)!.marks.add('data-restored');
  },
  *'rollback/start'(machine, { BACKUP }) {
    const { manifests, marks, edits } = machine.backups.get(BACKUP)!;
    if (!marks.has('rolled-back')) [machine.manifests, machine.edits] = [{ ...manifests }, { ...edits }];
    yield 0.5;
    machine.restartKubelet();
    yield 0.5;
    marks.add('rolled-back');
  },
};
