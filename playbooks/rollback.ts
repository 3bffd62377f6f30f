import type { ScriptValues } from '../src/base/script.ts';
import { sh } from '../src/base/shell.ts';
import type { NodeVersions } from '../src/cluster/node-versions.ts';
import { isReady, KUBE_COMPONENTS } from '../src/cluster/objects.ts';
import { type BackupManifest, backupStamp, ROLLBACK_MARKS, type StoredBackup } from '../src/model/backup.ts';
import { HOOKS_DUE_MARK, HOST_STATE_DIR, STATE_NAME } from '../src/model/marks.ts';
import type { PackageFacts, Program } from '../src/model/package-facts.ts';
import type { Stage } from '../src/model/stage.ts';
import { gatesBeforeDrain, lastGates, nodeGate } from './gates.ts';
import { drain, uncordon } from './kubelet.ts';
import { Packages } from './packages.ts';
import { type Hop, MINUTES, type NodeScript, onNode, restoringService, stage, type Task, typed } from './step.ts';

export interface RestorableNode {
  name: string;
  controlPlane: boolean;
  backup: StoredBackup;
  /** The version of the kubelet that it returns to. */
  kubelet: string;
  packages: PackageFacts;
  containerdSocket?: string;
  /** The encrypted copy that replaces a lost or damaged backup. */
  copy?: string;
  /** The control plane from whose backup this one's is made, where there is no such copy. */
  rebuiltFrom?: string;
}

type Setting = Pick<Hop, 'snapshot' | 'settings'>;

/** Keeps the files and data that a rollback replaces. */
export const replacedDir = (backup: StoredBackup): string => `${HOST_STATE_DIR}/replaced/${backupStamp(backup)}`;

/** One part of a rollback, which is skipped while the node shows that `done` holds. */
function part({ backup }: RestorableNode, name: string, values: ScriptValues, done?: string): NodeScript {
  const BACKUP = backup.path;
  return {
    script: { name: `rollback/${name}`, values: { BACKUP, ...values } },
    doneWhen: done ? { name: 'rollback/done', values: { BACKUP, PART: done } } : undefined,
    detached: true,
    timeoutSeconds: 30 * MINUTES,
  };
}

function loadCopy({ name, backup }: RestorableNode, folder: string): Task[] {
  const BACKUP = backup.path;
  const why = 'Its own backup is lost, damaged or from during the upgrade.';
  const values = { BACKUP, TAKEN_AT: backup.takenAt, MARKS: ROLLBACK_MARKS };
  return [
    onNode(name, {
      name: 'expect-copy',
      title: `Make room for the backup on ${name}`,
      why,
      script: { name: 'backup/expect-copy', values: { BACKUP } },
    }),
    {
      name: 'load-copy',
      node: name,
      title: `Decrypt the copy of the backup onto ${name}`,
      why,
      ...typed(
        sh`cd ${folder}`,
        sh`for file in files/*; do age -d -i key.age "$file" | ssh ${name} sudo tee ${BACKUP}.partial/"$(basename "$file" .age)" >/dev/null; done`,
      ),
      action: { type: 'load-copy', folder },
    },
    onNode(name, {
      name: 'accept-copy',
      title: `Replace the backup on ${name} with the copy`,
      why: 'It must be complete, and belong to this cluster.',
      script: { name: 'backup/accept-copy', values },
    }),
  ];
}

function rebuild({ name, backup: { path } }: RestorableNode, from: string): Task {
  return {
    name: 'rebuild-backup',
    node: name,
    title: `Rebuild the backup on ${name} from the one on ${from}`,
    why: "The snapshot, programs and images come from there. The keys are this node's own, and kubeadm has kept its old manifests.",
    ifItFails: `Nothing was changed. Keep the backup on ${from}. If you have a copy of the one on ${name}, name it with --backup-copy.`,
    ...typed(
      sh`ssh ${from} sudo tar -c ${path} --exclude=kubernetes.tar --exclude=kubelet.tar | ssh ${name} sudo tar -x -C /`,
      sh`: ${`make those two files on ${name}, with the manifests in /etc/kubernetes/tmp/kubeadm-backup-manifests-*`}`,
    ),
    action: { type: 'rebuild-backup', from, path },
  };
}

function verify(node: RestorableNode): Task {
  return onNode(node.name, {
    name: 'verify',
    title: `Verify the backup on ${node.name}`,
    why: 'Nothing on a node changes until its backup has passed its checksums.',
    script: part(node, 'verify', {}).script,
    guide: [sh`(cd ${node.backup.path} && sha256sum --check SHA256SUMS)`],
  });
}

function restorePackages(node: RestorableNode, { settings }: Setting): Task[] {
  const { name, backup, kubelet, packages } = node;
  const { doneWhen } = part(node, '', {}, 'programs');
  if (backup.hasPrograms) {
    const restore = new Packages(packages, kubelet, settings).restoreFrom(backup.path);
    if (!restore) return [];
    const task = onNode(name, {
      name: 'packages',
      title: `Install the ${kubelet} packages on ${name}`,
      why: "They come from the backup. If this fails, continue: the next step puts back the programs' own files.",
      ifItFails: `The programs' own files go back next. The package list on ${name} may still name the newer version.`,
      ...restore,
      doneWhen,
      optional: true,
    });
    return [task];
  }
  const fetch = (step: string, version: string, programs: Program[]): Task =>
    onNode(name, {
      name: step,
      title: `Install ${programs.join(', ')} ${version} on ${name}`,
      why: 'This backup holds no programs, so they come from where the node gets them.',
      ...new Packages(packages, version, settings).install(programs, { goingBack: true }),
      doneWhen,
    });
  const { kubeadm = kubelet } = backup;
  return kubeadm === kubelet
    ? [fetch('packages', kubelet, ['kubeadm', 'kubelet', 'kubectl'])]
    : [fetch('kubeadm', kubeadm, ['kubeadm']), fetch('packages', kubelet, ['kubelet', 'kubectl'])];
}

function restoreKubelet(node: RestorableNode, setting: Setting): Task[] {
  const { name, controlPlane, backup, kubelet } = node;
  const values = { REPLACED: replacedDir(backup), RESTARTS: !controlPlane };
  const task = onNode(name, {
    name: controlPlane ? 'kubelet-restored' : 'rolled-back',
    title: `Move the kubelet on ${name} back to ${kubelet}`,
    why: 'A kubelet may not be newer than the API server.',
    ...part(node, 'kubelet', values, controlPlane ? 'programs' : 'kubelet'),
    guide: [
      sh`tar -xf ${backup.path}/kubelet.tar -C /var/lib/kubelet`,
      ...(controlPlane ? [] : ['systemctl restart kubelet']),
    ],
  });
  // A stop between the two would leave the old kubelet with the new one's settings.
  return [...restorePackages(node, setting), task].map((each, index) => (index > 0 ? restoringService(each) : each));
}

function loadImages(node: RestorableNode): Task[] {
  if (!node.backup.hasImages || !node.containerdSocket) return [];
  const task = onNode(node.name, {
    name: 'images',
    title: `Load the old images on ${node.name}`,
    why: 'The kubelet may have removed them, and the registry may be down.',
    ifItFails: 'The kubelet pulls any image that is missing.',
    ...part(node, 'images', { SOCKET: node.containerdSocket }, 'kubelet'),
    guide: [sh`ctr -n k8s.io images import ${node.backup.path}/images.tar`],
    optional: true,
  });
  return [task];
}

function unpackSnapshot(node: RestorableNode): Task {
  return onNode(node.name, {
    name: 'unpack-snapshot',
    title: `Unpack the etcd snapshot on ${node.name}`,
    why: 'It is unpacked beside the live data, and read back. The revision is raised, so that every client reloads its cache.',
    ...part(node, 'unpack-snapshot', { SOCKET: node.containerdSocket }, 'data'),
    guide: [
      sh`cd ${node.backup.path}`,
      `members=$(awk -F', ' '{ print $3 "=" $4 }' etcd-members | paste -sd,)`,
      `own=$(tar -xOf kubernetes.tar etc/kubernetes/manifests/etcd.yaml | grep -oE -- '--(name|initial-advertise-peer-urls)=.*')`,
      './etcdutl snapshot restore etcd.db --data-dir=$(cat etcd-data-dir)/restored --initial-cluster=$members $own --bump-revision=1000000000 --mark-compacted',
    ],
  });
}

function stopControlPlane(node: RestorableNode, stacked: boolean): Task {
  const COMPONENTS = [...KUBE_COMPONENTS, ...(stacked ? ['etcd'] : [])];
  return onNode(node.name, {
    name: 'stopped',
    title: `Stop the control plane on ${node.name}`,
    why: 'No API server or etcd member may run while the data changes. Without manifests, a reboot cannot start them either.',
    ...part(node, 'stop', { REPLACED: replacedDir(node.backup), COMPONENTS }, 'data'),
    guide: [
      'systemctl stop kubelet',
      sh`rm ${COMPONENTS.map((component) => `/etc/kubernetes/manifests/${component}.yaml`)}`,
      sh`pkill --ns 1 --nslist net -x ${COMPONENTS.map((component) => component.slice(0, 15)).join('|')}`,
    ],
  });
}

function swapData(node: RestorableNode): Task {
  return onNode(node.name, {
    name: 'data-restored',
    title: `Put the restored etcd data in place on ${node.name}`,
    why: 'The data that it replaces is kept, in case something written since the backup is needed.',
    ...part(node, 'swap-data', { REPLACED: replacedDir(node.backup) }, 'data'),
  });
}

function startControlPlane(node: RestorableNode): Task {
  const task = onNode(node.name, {
    name: 'rolled-back',
    title: `Start the old control plane on ${node.name}`,
    why: 'The old manifests and certificates come back, and the kubelet starts what they describe.',
    ...part(node, 'start', {}, 'kubelet'),
    guide: [sh`tar -xf ${node.backup.path}/kubernetes.tar -C /`, 'systemctl restart kubelet'],
  });
  return { ...task, restarts: 'control-plane' };
}

/** The backup does not know that a beforeNode hook has run, perhaps to take a node out of a load balancer. */
function forgetRun(planes: readonly RestorableNode[], hooksDue: string[], version: string): Task {
  return {
    name: 'forget-run',
    title: 'Clear the lock and the record of the undone run',
    why: 'The restored etcd still holds them, from the moment of the backup.',
    ifItFails: 'The backup is in place on every control plane, and a rerun does not restore it twice.',
    ...typed(
      ...hooksDue.map((name) => sh`kubectl annotate --overwrite node ${name} ${`${HOOKS_DUE_MARK}=${version}`}`),
      sh`kubectl -n kube-system delete --ignore-not-found lease/${STATE_NAME} configmap/${STATE_NAME}`,
    ),
    action: { type: 'forget-run', controlPlanes: planes.map(({ name }) => name), hooksDue, version },
  };
}

/** The whole order of a rollback. The control planes wait for no worker, and no worker can stop them. */
export function rollBack(
  manifest: BackupManifest,
  nodes: readonly RestorableNode[],
  setting: Setting,
  hooksDue: string[] = [],
): Stage[] {
  const stacked = manifest.etcd === 'stacked';
  const planes = nodes.filter((node) => node.controlPlane);
  const workers = nodes.filter((node) => !node.controlPlane);
  const members = stacked ? planes : [];
  const common = { kind: 'rollback', hop: manifest.from, prefix: 'rollback', pace: 'together' } as const;
  const restore = { ...common, kind: 'restore', pace: 'serial' } as const;
  // Each part ends on every control plane before the next begins on any, and a stop does not come between them.
  const swap = [
    ...planes.map((node) => stopControlPlane(node, stacked)),
    ...members.map(swapData),
    ...planes.map(startControlPlane),
  ].map(restoringService);
  return [
    ...stage(
      { ...common, name: 'verify', title: "Verify the control planes' backups" },
      planes.flatMap((node) => [
        ...(node.copy ? loadCopy(node, node.copy) : []),
        ...(node.rebuiltFrom ? [rebuild(node, node.rebuiltFrom)] : []),
        verify(node),
      ]),
    ),
    ...stage(
      { ...common, name: 'unpack', title: 'Unpack the snapshot and the old images' },
      planes.flatMap((node) => [...(stacked ? [unpackSnapshot(node)] : []), ...loadImages(node)]),
    ),
    ...stage(
      { ...common, name: 'control-plane-kubelets', title: "Put the control planes' old programs back" },
      planes.flatMap((node) => restoreKubelet(node, setting)),
    ),
    ...stage(
      { ...common, name: 'workers', title: 'Move the workers back', overlaps: ['restore'], toleratesFailure: true },
      workers.flatMap((node) => [verify(node), ...restoreKubelet(node, setting)]),
    ),
    ...stage({ ...restore, name: 'restore', title: 'Restore the control plane' }, [
      ...swap,
      forgetRun(planes, hooksDue, manifest.from),
    ]),
    ...stage({ ...common, name: 'last-gates', title: 'Run the gates', pace: 'serial' }, [lastGates(setting)]),
  ];
}

export type RestorableWorker = RestorableNode & { now: NodeVersions };

function rollBackWorker(worker: RestorableWorker, all: string[], setting: Setting): Task[] {
  const { name, kubelet, now } = worker;
  // The mark names the upgrade's version, so that an apply that finds it continues with that.
  const draining = { ...setting, to: now.leftAt ?? now.kubelet ?? kubelet, moves: new Map() };
  // A kubelet that is down ends no pod, so its drain would never finish.
  const emptying = isReady(now.node) ? [gatesBeforeDrain(setting, name, all), drain(draining, name)] : [];
  const returning = [...restoreKubelet(worker, setting), nodeGate(setting, name, kubelet, false), uncordon(now)];
  return [verify(worker), ...emptying, ...returning.map(restoringService)];
}

/** Takes workers back to their old kubelets, one at a time, under a control plane that stays as it is. */
export function rollBackWorkers(workers: readonly RestorableWorker[], to: string, setting: Setting): Stage[] {
  const common = { kind: 'rollback', hop: to, prefix: 'rollback' } as const;
  const names = workers.map(({ name }) => name);
  return [
    ...stage(
      { ...common, name: 'workers', title: 'Drain each worker, and move it back' },
      workers.flatMap((worker) => rollBackWorker(worker, names, setting)),
    ),
    ...stage({ ...common, name: 'last-gates', title: 'Run the gates' }, [lastGates(setting)]),
  ];
}
