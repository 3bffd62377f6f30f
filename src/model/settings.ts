import type { CustomGate, GateId } from './gate.ts';

export const HOOK_POINTS = ['beforeRun', 'afterRun', 'beforeNode', 'afterNode', 'beforeDrain', 'afterDrain'] as const;
export type HookPoint = (typeof HOOK_POINTS)[number];

export interface Hook {
  name?: string;
  run: string;
  /** `node` is the node concerned; for a hook of the whole run, the first control plane. */
  on: 'local' | 'node';
  timeoutSeconds: number;
}

/** Options that are handed on to kubeadm. */
export interface KubeadmOptions {
  patches?: string;
  skipPhases?: string[];
  etcdUpgrade?: boolean;
  ignorePreflightErrors?: string[];
}

/** What `--with` moves beside Kubernetes. In place of a version, `true` leaves it to the plan. */
export interface Extras {
  calico?: true | string;
  containerd?: true | string;
  os?: true;
  /** `true`: where the OS asks for it. */
  reboot?: true | 'always';
}

/** The user's choices, from flags and upgrade.yaml together, as checks and playbooks see them. */
export interface Settings {
  /** Check IDs, or `CHECK:namespace/name` for one object, each with the user's reason or an empty string. */
  ignore: Record<string, string>;
  skipGates: GateId[];
  /** The user's own. */
  gates?: CustomGate[];
  deleteEmptyDirData: boolean;
  force: boolean;
  /** A Deployment that a drain would leave with no Ready pod, or whose budget allows nothing, first gets an extra one. */
  surge?: boolean;
  /** How long a drain waits for the Jobs on its node. Without it they are evicted. */
  waitForJobsSeconds?: number;
  /** A count, or a percentage of the workers such as `25%`. */
  maxParallel: number | `${number}%`;
  /** False keeps the pods on their nodes, which only a patch release allows. */
  drain?: boolean;
  /** Drain each worker for every minor. Without it, a worker's kubelet skips those that it may. */
  everyMinor?: boolean;
  /** How long a run holds after its first worker, with the gates running. */
  soakSeconds?: number;
  gateTimeoutSeconds: number;
  drainTimeoutSeconds: number;
  probeImage: string;
  probeNamespace?: string;
  probePullSecrets: string[];
  /** A directory on the nodes, or a URL, that holds plain binaries for nodes without packages. */
  binaries?: string;
  /** The user has their own backup of an external etcd. */
  externalEtcdBackedUp: boolean;
  keepBackups: number;
  /** A folder on this machine for an encrypted copy of the control planes' backups. */
  backupCopy?: string;
  /** End an API server that can no longer serve. Unless it is set, that is done where it loses no audit events. */
  fastRestart?: boolean;
  /** Absent, there is a rehearsal unless one of the same inputs has passed lately. */
  rehearsal?: boolean;
  with?: Extras;
  /** How long a node may take to come back from a reboot. */
  rebootTimeoutSeconds?: number;
  /** A file, a folder or a URL with Calico's manifests, in place of Calico's own releases. */
  calicoManifests?: string;
  /** Where `fix cidr-overlap` moves the pods. Without it, it chooses a free range. */
  podRange?: string;
  kubeadm: KubeadmOptions;
  hooks: Partial<Record<HookPoint, Hook[]>>;
  /** The objects of `--cni-manifest`. */
  cniManifest?: Record<string, unknown>[];
}

export const DEFAULT_SETTINGS: Settings = {
  ignore: {},
  skipGates: [],
  deleteEmptyDirData: false,
  force: false,
  maxParallel: 1,
  gateTimeoutSeconds: 180,
  drainTimeoutSeconds: 600,
  probeImage: 'registry.k8s.io/e2e-test-images/busybox:1.36.1-1',
  probePullSecrets: [],
  externalEtcdBackedUp: false,
  keepBackups: 3,
  kubeadm: {},
  hooks: {},
};

export const maintainsNodes = ({ with: extras }: Pick<Settings, 'with'>): boolean =>
  Boolean(extras?.containerd ?? extras?.os ?? extras?.reboot);
