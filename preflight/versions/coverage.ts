/** The oldest minor that the checks know. */
export const OLDEST_COVERED = '1.20';
/** The newest minor that the fact tables cover. */
export const NEWEST_COVERED = '1.37';
/** The oldest minor that pkgs.k8s.io serves. */
export const OLDEST_PACKAGED = '1.24';

/**
 * How many minors a kubelet may lag the target. The skew policy allows three from kubelet 1.25, but kubeadm refused
 * more than one until 1.29. Sources: kubernetes.io/releases/version-skew-policy, and the 1.29 release notes.
 */
export const allowedKubeletLag = (targetMinor: number): number => (targetMinor >= 29 ? 3 : 1);
