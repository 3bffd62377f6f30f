/** The settings that shape a plan or a run. To add one, add a row. */
import { isDeepStrictEqual } from 'node:util';
import { customGates, gateIds } from './gates.ts';
import { hooks } from './hooks.ts';
import { PLANNING, row } from './row.ts';
import * as types from './types.ts';
import { extras, EXTRAS_USAGE } from './with.ts';

const higher = (now = 0, approved = 0): boolean => now >= approved;
const off = (now?: boolean): boolean => now === false;
const within = (part: readonly unknown[] = [], whole: readonly unknown[] = []): boolean =>
  part.every((item) => whole.some((other) => isDeepStrictEqual(item, other)));

const main = ['plan', 'apply'] as const;
const checks = { heading: 'Checks', commands: PLANNING, saved: 'value' } as const;
const drains = { ...checks, heading: 'Drains' } as const;
const anyDrain = { ...drains, commands: [...PLANNING, 'rollback'] } as const;
const gates = { ...checks, heading: 'Gates', commands: [...PLANNING, 'verify', 'rollback'] } as const;
const hosts = { ...checks, heading: 'Hosts' } as const;
const beside = { ...checks, heading: 'Beside Kubernetes' } as const;
const kubeadm = {
  ...checks,
  heading: 'Passed to kubeadm',
  commands: [...PLANNING, 'rehearse'],
  recorded: 'value',
} as const;

export const SETTINGS = {
  with: row({
    ...beside,
    flag: '--with <list>',
    key: 'with',
    type: extras,
    help: `also upgrade: ${EXTRAS_USAGE}`,
    commands: [...PLANNING, 'snapshot'],
    main: [...main, 'stage'],
    recorded: 'names',
  }),
  rebootTimeoutSeconds: row({
    ...beside,
    flag: '--reboot-timeout <duration>',
    key: 'rebootTimeout',
    type: types.duration,
    default: 1200,
    help: 'how long a reboot may take',
    safer: higher,
  }),
  calicoManifests: row({
    ...beside,
    flag: '--calico-manifests <path or url>',
    key: 'calicoManifests',
    type: types.localPathOr(/^https?:\/\//),
    help: "a file, folder or mirror with Calico's manifests",
    saved: undefined,
    secret: true,
  }),
  podRange: row({
    flag: '--pod-range <cidr>',
    key: 'podRange',
    type: types.range,
    otherwise: 'a free range',
    help: 'where "fix cidr-overlap" moves the pods',
    commands: ['fix'],
    main: ['fix'],
  }),
  ignore: row({
    ...checks,
    flag: '--ignore <id>',
    key: 'ignore',
    type: types.withReasons,
    default: {},
    help: 'make warnings of the blockers of CHECK or CHECK:namespace/name',
    main: [...main, 'stage'],
    safer: (now = {}, approved = {}) => within(Object.keys(now), Object.keys(approved)),
  }),
  rehearsal: row({
    ...checks,
    flag: '--no-rehearsal',
    key: 'rehearsal',
    type: types.yesOrNo,
    otherwise: 'unless one passed recently',
    help: 'try the new control plane on a copy first',
    helpWhenOff: 'do not try the new control plane on a copy first',
    safer: (now, approved) => now === true || approved === false,
  }),
  externalEtcdBackedUp: row({
    ...checks,
    flag: '--external-etcd-backed-up',
    key: 'externalEtcdBackedUp',
    type: types.yesOrNo,
    default: false,
    help: 'you have a fresh backup of the external etcd',
    saved: undefined,
  }),
  maxParallel: row({
    ...drains,
    flag: '--max-parallel <n>',
    key: 'maxParallel',
    type: types.countOrPercentage,
    default: 1,
    help: 'most workers down at once: 3, or 10%',
    main,
    safer: (now, approved) =>
      now === 1 || (typeof now === typeof approved && parseFloat(`${now}`) <= parseFloat(`${approved}`)),
  }),
  drain: row({
    ...drains,
    flag: '--no-drain',
    type: types.yesOrNo,
    help: 'for a patch release: restart each kubelet without evicting its pods',
  }),
  everyMinor: row({
    ...drains,
    flag: '--every-minor',
    key: 'everyMinor',
    type: types.yesOrNo,
    help: 'drain each worker for every minor',
  }),
  soakSeconds: row({
    ...drains,
    flag: '--soak <duration>',
    key: 'soak',
    type: types.duration,
    help: 'run the gates this long after the first worker',
    main,
    safer: higher,
  }),
  surge: row({
    ...drains,
    flag: '--surge',
    key: 'surge',
    type: types.yesOrNo,
    help: "start an extra pod before evicting a Deployment's last one",
    main,
  }),
  waitForJobsSeconds: row({
    ...drains,
    flag: '--wait-for-jobs [duration]',
    key: 'waitForJobs',
    type: types.duration,
    preset: '1h',
    help: "how long a drain waits for the node's Jobs",
    safer: higher,
  }),
  drainTimeoutSeconds: row({
    ...anyDrain,
    flag: '--drain-timeout <duration>',
    key: 'drainTimeout',
    type: types.duration,
    default: 600,
    help: 'how long a drain may take',
    safer: higher,
  }),
  deleteEmptyDirData: row({
    ...anyDrain,
    flag: '--delete-emptydir-data',
    key: 'deleteEmptyDirData',
    type: types.yesOrNo,
    default: false,
    help: 'evict pods with emptyDir volumes, and lose that data',
    main,
    safer: off,
  }),
  force: row({
    ...anyDrain,
    flag: '--force',
    key: 'force',
    type: types.yesOrNo,
    default: false,
    help: 'evict pods that no controller will create again',
    main,
    safer: off,
  }),
  skipGates: row({
    ...gates,
    flag: '--skip-gate <id>',
    key: 'skipGates',
    type: gateIds,
    default: [],
    help: 'continue without these gates',
    main: ['apply', 'fix'],
    safer: within,
  }),
  gates: row({
    key: 'gates',
    type: customGates,
    help: 'your own gates',
    saved: 'digest',
    safer: (now, approved) => within(approved, now),
  }),
  gateTimeoutSeconds: row({
    ...gates,
    flag: '--gate-timeout <duration>',
    key: 'gateTimeout',
    type: types.duration,
    default: 180,
    help: 'how long a gate may take',
    safer: higher,
  }),
  probeImage: row({
    ...gates,
    flag: '--probe-image <image>',
    key: 'probe.image',
    type: types.text,
    default: 'registry.k8s.io/e2e-test-images/busybox:1.36.1-1',
    otherwise: 'from registry.k8s.io',
    help: "the probe pods' busybox image",
  }),
  probeNamespace: row({
    ...gates,
    flag: '--probe-namespace <name>',
    key: 'probe.namespace',
    type: types.text,
    help: 'an existing namespace for the probe pods',
  }),
  probePullSecrets: row({
    ...gates,
    flag: '--probe-pull-secret <name>',
    key: 'probe.pullSecrets',
    type: types.list,
    default: [],
    help: "the probe image's pull secrets",
  }),
  binaries: row({
    ...hosts,
    flag: '--binaries <dir or url>',
    key: 'binaries',
    type: types.text,
    help: 'where nodes without packages get kubeadm, kubelet and kubectl',
    commands: [...PLANNING, 'rehearse', 'rollback'],
    main: ['stage'],
    recorded: 'value',
    secret: true,
  }),
  keepBackups: row({
    ...hosts,
    flag: '--keep-backups <n>',
    key: 'keepBackups',
    type: types.count,
    default: 3,
    help: 'backups that each node keeps',
    safer: higher,
  }),
  backupCopy: row({
    ...hosts,
    flag: '--backup-copy <dir>',
    key: 'backupCopy',
    type: types.localPath,
    help: 'a local folder for an encrypted copy of the backup',
    helpFor: { rollback: 'an encrypted copy, for control planes that have lost their backup' },
    commands: [...PLANNING, 'rollback'],
    safer: (now) => now !== undefined,
  }),
  fastRestart: row({
    ...hosts,
    flag: '--fast-restart',
    key: 'fastRestart',
    type: types.yesOrNo,
    otherwise: 'unless audit events are batched',
    help: 'stop an API server as soon as it cannot serve',
    helpWhenOff: 'wait for the kubelet to stop an API server that cannot serve',
    safer: off,
  }),
  hooks: row({ key: 'hooks', type: hooks, default: {}, help: 'your own commands', saved: 'digest', recorded: 'names' }),
};

/** These go under `settings.kubeadm`. */
export const KUBEADM = {
  patches: row({
    ...kubeadm,
    flag: '--patches <dir>',
    key: 'kubeadm.patches',
    type: types.text,
    help: 'a folder of patches on each node',
  }),
  skipPhases: row({
    ...kubeadm,
    flag: '--skip-phases <list>',
    key: 'kubeadm.skipPhases',
    type: types.list,
    help: 'phases that kubeadm skips',
  }),
  etcdUpgrade: row({
    ...kubeadm,
    flag: '--etcd-upgrade <true|false>',
    key: 'kubeadm.etcdUpgrade',
    type: types.yesOrNo,
    help: 'whether kubeadm upgrades etcd',
  }),
  ignorePreflightErrors: row({
    ...kubeadm,
    flag: '--ignore-preflight-errors <list>',
    key: 'kubeadm.ignorePreflightErrors',
    type: types.list,
    help: "kubeadm's checks to ignore",
  }),
};
