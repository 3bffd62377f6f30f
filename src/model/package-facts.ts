export type PackageManager = 'apt' | 'dnf' | 'dnf5' | 'yum' | 'binary';

/** How Kubernetes is installed on one host, and what its repository offers. */
export interface PackageFacts {
  /** What owns kubeadm; `binary` when no package does. */
  manager: PackageManager;
  /** The releases on offer, by minor: `{ '1.33': ['1.33.4'] }`. A minor that is absent was not looked up. */
  available: Record<string, string[]>;
}
