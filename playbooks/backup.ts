import type { ScriptCall, ScriptValues } from '../src/base/script.ts';
import { sh } from '../src/base/shell.ts';
import { clusterConfiguration, type ClusterConfiguration } from '../src/cluster/kubeadm/config.ts';
import { etcdDataDir, hasExternalEtcd } from '../src/cluster/kubeadm/etcd.ts';
import { socketPath } from '../src/cluster/kubeadm/kubelet.ts';
import { isBehind, type NodeVersions } from '../src/cluster/node-versions.ts';
import { BACKUP_FORMAT, BACKUP_MIB, backupDir, type BackupManifest, COPIES_DIR } from '../src/model/backup.ts';
import type { HostFacts } from '../src/model/host-facts.ts';
import type { Snapshot } from '../src/model/snapshot.ts';
import type { Stage, StageKind } from '../src/model/stage.ts';
import { KEPT_PACKAGES, packageFactsOf, Packages } from './packages.ts';
import { type Hop, MINUTES, type NodeScript, onNode, stage, type Task, typed } from './step.ts';

/** The runtime's socket, if lib/image-store.sh can reach its images. */
export function imageSocket(criSocket?: string): string | undefined {
  const socket = socketPath(criSocket);
  return /containerd|crio/.test(socket) ? socket : undefined;
}

/** ctr comes with containerd. CRI-O has nothing that saves and loads images, but podman shares its store. */
export function canSaveImages({ criSocket, hasPodman = false }: Partial<HostFacts> = {}): boolean {
  return criSocket?.includes('crio') ? hasPodman : imageSocket(criSocket) !== undefined;
}

/** Whether this tool can take the snapshot. With an external etcd that needs an etcdctl on a control plane. */
export function snapshotTaker({
  snapshot,
  nodeVersions,
}: Pick<Hop, 'snapshot' | 'nodeVersions'>): NodeVersions | undefined {
  const planes = nodeVersions.filter((each) => each.controlPlane);
  if (!hasExternalEtcd(snapshot)) return planes[0];
  return planes.find(({ name }) => snapshot.hosts?.[name]?.externalEtcdctl);
}

export function etcdFlags(config: ClusterConfiguration | undefined): string[] {
  const pki = `${config?.certificatesDir ?? '/etc/kubernetes/pki'}/etcd`;
  const { endpoints, caFile, certFile, keyFile } = config?.etcd?.external ?? {
    endpoints: ['https://127.0.0.1:2379'],
    caFile: `${pki}/ca.crt`,
    certFile: `${pki}/healthcheck-client.crt`,
    keyFile: `${pki}/healthcheck-client.key`,
  };
  return Object.entries({ endpoints: endpoints?.[0], cacert: caFile, cert: certFile, key: keyFile })
    .filter(([, value]) => value)
    .map(([flag, value]) => `--${flag}=${value}`);
}

/** A host seldom has etcdctl, so a person uses the one in etcd's pod, which can write only to the data folder. */
function snapshotByHand(snapshot: Snapshot, node: string): string[] {
  const config = clusterConfiguration(snapshot);
  const save = (file: string): string => sh`etcdctl snapshot save ${file} ${etcdFlags(config)}`;
  if (hasExternalEtcd(snapshot)) return [save('etcd.db')];
  const file = `${etcdDataDir(config ?? {})}/etcd.db`;
  const inPod = sh`kubectl --kubeconfig=/etc/kubernetes/admin.conf -n kube-system exec ${`etcd-${node}`} --`;
  return [`${inPod} ${save(file)} && ${sh`mv ${file} .`}`];
}

/** A pattern for the images that the cluster's own components run now. */
function imagesInUse({ resources: { pods = [] } }: Snapshot): string {
  const own = /\/((kube-(apiserver|controller-manager|scheduler|proxy)|etcd|coredns):[\w.-]+)/;
  const names = pods.flatMap(({ metadata, spec }) =>
    metadata.namespace === 'kube-system' ? (own.exec(spec?.containers?.[0]?.image ?? '')?.[1] ?? []) : [],
  );
  return `/(${['pause:.*', ...new Set(names.toSorted())].join('|')})$`;
}

/** The part of a node's backup that does not get out of date. */
interface Copies {
  values: ScriptValues;
  /** For the tests of whether a backup is taken. */
  state: ScriptValues;
  doneWhen: ScriptCall;
  /** Brings the installed packages, where the node has any. */
  fetch: Task[];
}

function copiesOf({ snapshot, from, to, settings }: Hop, { name, kubelet, controlPlane }: NodeVersions): Copies {
  const packages = new Packages(packageFactsOf(snapshot, name), kubelet ?? from, settings);
  const keep = packages.keep();
  const sources = {
    BACKUP: backupDir(to),
    COPIES: COPIES_DIR,
    PROGRAMS: packages.programs,
    IMAGES: controlPlane ? imagesInUse(snapshot) : '',
  };
  const HAS_OLD_KUBELET = !controlPlane && isBehind(snapshot.hosts?.[name]?.binaries?.kubelet ?? to, to);
  const state = { BACKUP: sources.BACKUP, PROGRAMS: sources.PROGRAMS, HAS_OLD_KUBELET };
  const doneWhen = { name: 'backup/has-copies', values: { ...sources, ...state, HAS_PACKAGES: keep !== undefined } };
  const SOCKET = imageSocket(snapshot.hosts?.[name]?.criSocket);
  const fetch =
    keep &&
    onNode(name, {
      name: 'old-packages',
      title: `Fetch the installed packages on ${name}`,
      why: "With them, a rollback needs no repository. If this fails, continue: the backup holds the programs' files too.",
      ifItFails:
        "The backup keeps the programs' files instead. A rollback then leaves the new version in the package list.",
      ...keep,
      doneWhen,
      optional: true,
    });
  return { values: { ...sources, KEPT: KEPT_PACKAGES, SOCKET }, state, doneWhen, fetch: fetch ? [fetch] : [] };
}

/** The snapshot and the settings wait for the backup itself. Without `KEPT`, so do the packages. */
function makeCopies(hop: Hop, node: NodeVersions, KEPT?: string): Task {
  const { name, controlPlane } = node;
  const { values, doneWhen } = copiesOf(hop, node);
  return onNode(name, {
    name: 'copies',
    title: `Copy the installed programs${controlPlane ? ' and images' : ''} on ${name}, for the backup`,
    why: 'They are most of a backup, and do not get out of date. The backup uses them only if they are still what is installed.',
    ifItFails: 'The backup makes the copies itself.',
    script: { name: 'backup/copies', values: { ...values, KEPT, MIB: BACKUP_MIB[controlPlane ? 'plane' : 'worker'] } },
    doneWhen,
    detached: true,
    optional: true,
    timeoutSeconds: 30 * MINUTES,
  });
}

/** For `stage`. */
export function copyAhead(hop: Hop, node: NodeVersions): Task[] {
  return [...copiesOf(hop, node).fetch, makeCopies(hop, node, KEPT_PACKAGES)];
}

function backUpNode(hop: Hop, node: NodeVersions, what: string, own: NodeScript, RETAKE = false): Task[] {
  const { values, state, fetch } = copiesOf(hop, node);
  const backup = onNode(node.name, {
    name: 'backup',
    title: `Back up ${what} on ${node.name}`,
    why: 'This is what upgrade rollback returns to. Once a component has moved, a rerun never replaces it.',
    ...own,
    script: { name: own.script.name, values: { ...values, KEEP: hop.settings.keepBackups, ...own.script.values } },
    doneWhen: { name: 'backup/taken', values: { ...state, RETAKE } },
    timeoutSeconds: 30 * MINUTES,
  });
  return [...fetch, backup];
}

/** Whether no control plane has begun the hop. etcd moves first, so its images may differ only after a rollback. */
function nothingHasMoved({ snapshot, to }: Hop, planes: readonly NodeVersions[]): boolean {
  const etcdImages = new Set(planes.map(({ name }) => snapshot.hosts?.[name]?.staticPodImages?.etcd));
  const wasRolledBack = planes.some(({ name }) => snapshot.hosts?.[name]?.revertedHops?.includes(to));
  return (etcdImages.size === 1 || wasRolledBack) && planes.every(({ apiServer }) => isBehind(apiServer, to));
}

/** Saving the images is the slowest part of a backup, so all control planes do it at once, and early. */
export function copyBesideRehearsal(hop: Hop): Stage[] {
  const planes = hop.nodeVersions.filter((each) => each.controlPlane);
  const title = 'Copy the installed programs and images';
  // The rehearsal gives way to all other work, so a slow node would leave it no processor.
  const isSlow = planes.some(({ name }) => (hop.snapshot.hosts?.[name]?.slowness ?? 1) > 1);
  return stage(
    { name: 'copies', title, kind: 'copies', hop: hop.to, pace: 'together', overlaps: isSlow ? [] : ['rehearsal'] },
    nothingHasMoved(hop, planes) ? planes.map((plane) => makeCopies(hop, plane)) : [],
  );
}

/** A control plane whose backup is from before its API server made this hop. */
export function holderOfBackup({ snapshot, nodeVersions, to }: Hop): NodeVersions | undefined {
  return nodeVersions.find(({ name }) => isBehind(snapshot.hosts?.[name]?.backups?.[to] ?? to, to));
}

function copySnapshot({ to }: Hop, from: string, { name: node, apiServer }: NodeVersions): Task {
  const path = backupDir(to);
  const file = `${path}/etcd.db`;
  // It is too late for a backup of its own, and stopping would not bring the lost one back.
  const optional = !isBehind(apiServer, to);
  return {
    name: 'copy-snapshot',
    node,
    title: `Copy the etcd snapshot from ${from} to ${node}`,
    why: 'Every member must be restored from the same snapshot. Where a node has lost its backup, this rebuilds it.',
    ifItFails: optional
      ? `Keep the backup on ${from}. A rollback is refused while ${node} has no usable one.`
      : undefined,
    command: sh`ssh ${from} sudo cat ${file} | ssh ${node} sudo tee ${file} >/dev/null`,
    guide: [],
    action: { type: 'copy', from, path, optional },
  };
}

/** It is `optional` where the node has moved and has no backup, since that may be impossible to rebuild. */
function saveCopy(node: string, path: string, folder: string, optional: boolean): Task {
  return {
    name: 'save-copy',
    node,
    title: `Keep an encrypted copy of the backup of ${node}`,
    why: "A backup on the node alone is lost with the node's disk. It holds every Secret, so it is encrypted before it is written.",
    ...typed(sh`ssh ${node} sudo tar -c ${path} | age --passphrase >${`${folder}/${node}.tar.age`}`),
    ifItFails: optional ? `Keep any earlier copy of the backup of ${node}: a rollback may need it.` : undefined,
    action: { type: 'save-copy', path, folder, optional },
  };
}

/**
 * Every control plane takes part, chosen or not, since a rollback restores them all. Once the hop has begun, the backup
 * from before it is the only one that can undo it, so no new snapshot is taken and no upgraded node is backed up.
 */
function backUpControlPlanes(hop: Hop): Task[] {
  const { snapshot, nodeVersions, from, to, settings } = hop;
  const config = clusterConfiguration(snapshot);
  const planes = nodeVersions.filter((each) => each.controlPlane);
  const retakes = nothingHasMoved(hop, planes);
  const holder = retakes ? undefined : holderOfBackup(hop);
  const taker = holder ? undefined : snapshotTaker(hop);
  const certificates = config?.certificatesDir?.replace(/^\//, '');
  const manifest: BackupManifest = {
    formatVersion: BACKUP_FORMAT,
    from,
    to,
    etcd: hasExternalEtcd(snapshot) ? 'external' : 'stacked',
    nodes: nodeVersions.map(({ name, address, controlPlane }) => ({ name, address, controlPlane })),
  };
  const shared = {
    FOLDERS: ['etc/kubernetes', ...(certificates && !certificates.startsWith('etc/kubernetes/') ? [certificates] : [])],
    ETCD: manifest.etcd,
    ETCD_FLAGS: etcdFlags(config),
    HAS_OWN_BACKUP: settings.externalEtcdBackedUp,
  };
  const hasMoved = ({ apiServer }: NodeVersions): boolean => holder !== undefined && !isBehind(apiServer, to);
  const backups = planes.flatMap((plane) => {
    if (hasMoved(plane)) return [];
    const TAKES_SNAPSHOT = plane === taker;
    const MANIFEST = JSON.stringify({ ...manifest, from: plane.apiServer ?? from });
    return backUpNode(
      hop,
      plane,
      TAKES_SNAPSHOT ? 'etcd and /etc/kubernetes' : '/etc/kubernetes',
      {
        script: { name: 'backup/control-plane', values: { ...shared, MANIFEST, TAKES_SNAPSHOT } },
        guide: [
          ...(TAKES_SNAPSHOT ? snapshotByHand(snapshot, plane.name) : []),
          sh`tar -chf kubernetes.tar -C / --exclude=etc/kubernetes/tmp ${shared.FOLDERS}`,
        ],
        detached: true,
      },
      retakes,
    );
  });
  const source = holder ?? taker;
  const hasSnapshot = snapshotTaker(hop) !== undefined;
  const others = planes.filter((plane) => plane !== source && (hasSnapshot || hasMoved(plane)));
  const hasLostBackup = (plane: NodeVersions): boolean =>
    hasMoved(plane) && !snapshot.hosts?.[plane.name]?.backups?.[to];
  const { backupCopy } = settings;
  return [
    ...backups,
    ...(source ? others.map((plane) => copySnapshot(hop, source.name, plane)) : []),
    ...(backupCopy ? planes.map((plane) => saveCopy(plane.name, backupDir(to), backupCopy, hasLostBackup(plane))) : []),
  ];
}

export function backUp(hop: Hop, touched: readonly NodeVersions[], withControlPlanes: boolean): Stage[] {
  const common = { kind: 'backup', hop: hop.to } as const;
  const kubelets = touched
    .filter((each) => !(withControlPlanes && each.controlPlane))
    .flatMap((each) => backUpNode(hop, each, 'the kubelet', { script: { name: 'backup/worker', values: {} } }));
  // kubeadm on a control plane leaves the workers' files alone, so it need not wait for their backups.
  const overlaps: StageKind[] | undefined = withControlPlanes ? ['backup', 'control-plane'] : undefined;
  // etcd comes last, so that a rollback loses as few writes as possible.
  return [
    ...stage(
      { ...common, name: 'back-up-kubelets', title: 'Back up the kubelets', pace: 'together', overlaps },
      kubelets,
    ),
    ...stage(
      { ...common, name: 'back-up', title: 'Back up etcd and the control plane' },
      withControlPlanes ? backUpControlPlanes(hop) : [],
    ),
  ];
}
