import type { PackageManager } from './package-facts.ts';

export type PackageTool = Exclude<PackageManager, 'binary'>;

/** How containerd is installed on a host. Releases are written as its package tool writes them: `1.7.27-1`. */
export interface ContainerdFacts {
  program: string;
  config: string;
  /** Absent where no package owns the program. */
  package?: string;
  installed?: string;
  offers: string[];
  /** An install was interrupted: its release, or true where that is not known. */
  unfinished?: boolean | string;
  /** When this tool last installed containerd here, by the host's clock. */
  movedAt?: string;
  /** What the node's containers use that containerd 2 has removed. */
  removed?: { kind: RemovedFeature; detail: string }[];
  /** The configuration changed after the daemon started. */
  isEdited?: boolean;
}

export const REMOVED_FEATURES = ['schema-1', 'io-uring', 'shim', 'deprecation'] as const;
export type RemovedFeature = (typeof REMOVED_FEATURES)[number];

export const BOOT_HAZARDS = [
  'swap',
  'service',
  'firewall',
  'kernel',
  'selinux',
  'hostname',
  'passphrase',
  'mount',
  'device',
  'driver',
  'hand-built',
  'cgroup',
  'edit',
  'dhcp',
  'address',
] as const;
export type BootHazard = (typeof BOOT_HAZARDS)[number];

export interface BootFacts {
  /** Why the OS asks for a reboot, if it does. */
  reason?: string;
  /** When this tool last rebooted the host, by the host's clock. */
  rebootedAt?: string;
  /** What would be different after a reboot. */
  hazards: { kind: BootHazard; detail: string }[];
  /** The command that read the host runs on it. */
  runsHere?: boolean;
}

/** What `--with` needs to know of a host. Each part is read only where it is asked for. */
export interface MaintenanceFacts {
  /** Absent where the host has no package tool that we support. */
  tool?: PackageTool;
  /** How many packages have updates, the first few, and NVIDIA's driver if it is one of them. */
  updates?: { count: number; names: string[]; gpuDriver?: string };
  /** Null where no unit named containerd runs a program. */
  containerd?: ContainerdFacts | null;
  boot?: BootFacts;
  /** What could not be read, such as a package source. */
  problems: string[];
}

export interface ContainerdMove extends Pick<ContainerdFacts, 'program' | 'config'> {
  package: string;
  /** The package's version and containerd's own. Where the host was not read, both are patterns. */
  release: string;
  version: string;
  /** An interrupted install has installed the package already. */
  isInstalled?: boolean;
}

/** What one node gets while it is drained, in addition to its kubelet. */
export interface Maintenance {
  tool: PackageTool;
  containerd?: ContainerdMove;
  os?: boolean;
  /** With `since`, it reboots unless this tool has rebooted it since then. Without, only if its OS asks. */
  reboot?: { since?: string };
}
