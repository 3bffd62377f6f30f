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
  /** An install was cut short. */
  unfinished?: boolean;
}

export const BOOT_HAZARDS = [
  'swap',
  'service',
  'firewall',
  'kernel',
  'selinux',
  'hostname',
  'passphrase',
  'mount',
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
  /** Absent where the host has no package tool that we can drive. */
  tool?: PackageTool;
  /** How many packages have updates, and the first few. */
  updates?: { count: number; names: string[] };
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
  /** An install that was cut short has brought the package already. */
  isInstalled?: boolean;
}

/** What one node gets while it is drained, beside its kubelet. */
export interface Maintenance {
  tool: PackageTool;
  containerd?: ContainerdMove;
  os?: boolean;
  /** With `since`, it reboots unless this tool has rebooted it since then. Without, only if its OS asks. */
  reboot?: { since?: string };
}
