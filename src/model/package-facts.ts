export type PackageManager = 'apt' | 'dnf' | 'dnf5' | 'yum' | 'binary';

export const PROGRAMS = ['kubeadm', 'kubelet', 'kubectl'] as const;
export type Program = (typeof PROGRAMS)[number];

/** One entry for Kubernetes among a host's package sources. */
export interface Repository {
  file: string;
  /** For display. Whatever could be a credential is left out, so it may not be the whole address. */
  url: string;
  /** Its section, in a `.repo` file. */
  id?: string;
  /** The minor that it serves, and the text before that in its address. Absent when the address names no minor. */
  perMinor?: { stem: string; minor: string };
  /** It is one of the repositories that Google shut down. */
  retired?: boolean;
  /** The file that apt's `signed-by` names. */
  keyring?: string;
  /** Its path, when it is a folder on the host. */
  folder?: string;
}

export interface LookupFailure {
  /** `old-signature`: the key is trusted, and the host's policy refuses the kind of signature. */
  kind: 'expired-key' | 'old-signature' | 'untrusted' | 'unreachable';
  detail: string;
}

/** How Kubernetes is installed on one host, and what its repository offers. */
export interface PackageFacts {
  /** What owns kubeadm; `binary` when no package that we can upgrade does. */
  manager: PackageManager;
  /** The releases on offer, by minor: `{ '1.33': ['1.33.4'] }`. A minor that is absent was not looked up, or failed. */
  available: Record<string, string[]>;
  /** By minor. */
  failures?: Record<string, LookupFailure>;
  /** As Kubernetes names it: `amd64`. */
  architecture?: string;
  /** The programs in use, with links followed. */
  paths?: Partial<Record<Program, string>>;
  /** The versions of the installed packages: `1.32.3-1.1`. */
  installed?: Partial<Record<Program, string>>;
  /** For `binary`: a package that owns kubeadm anyway, such as a distribution's own. */
  foreignOwner?: string;
  /** Empty when the host has none. When absent, kubernetes.io's set-up is assumed. */
  repositories?: Repository[];
  /** Why apt refuses the host's list of sources. */
  sourcesError?: string;
  /** When the host's copy of the signing key expires. */
  keyExpiresAt?: string;
  /** For `binary`: the folder or URL that was asked. */
  binaries?: string;
}
