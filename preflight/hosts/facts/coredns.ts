/*
 * What kubeadm's Corefile migration knows. Source: kubeadm 1.32.3's preflight, run on a Corefile that names every
 * plugin of CoreDNS and the options of those below. Later releases may know more.
 */
export const NEWEST_FOR_COREFILE = '1.32';

export const KNOWN_PLUGINS = [
  'autopath',
  'cache',
  'errors',
  'forward',
  'health',
  'hosts',
  'k8s_external',
  'kubernetes',
  'loadbalance',
  'log',
  'loop',
  'prometheus',
  'ready',
  'reload',
  'rewrite',
  'transfer',
];

/** Options of known plugins that the migration does not know. */
export const UNKNOWN_OPTIONS: Record<string, string[]> = {};
