import { KUBEADM_FLAGS_FILE, KUBELET_CONFIG_FILE } from './kubelet.ts';

interface NeededProgram {
  /** The nodes that need it; all, by default. */
  on?: 'control-plane' | 'rpm' | 'download';
  /** Its package, where that has another name. */
  deb?: string;
  rpm?: string;
  suse?: string;
}

const from = (name: string): NeededProgram => ({ deb: name, rpm: name });

/** What the scripts of an upgrade and a rollback call, and a minimal install may lack. */
export const NEEDED_PROGRAMS: Record<string, NeededProgram> = {
  tar: {},
  sha256sum: from('coreutils'),
  cmp: from('diffutils'),
  find: from('findutils'),
  sed: {},
  awk: from('gawk'),
  grep: {},
  flock: from('util-linux'),
  'systemd-run': from('systemd'),
  ss: { on: 'control-plane', deb: 'iproute2', rpm: 'iproute', suse: 'iproute2' },
  pkill: { on: 'control-plane', deb: 'procps', rpm: 'procps-ng', suse: 'procps' },
  timeout: { on: 'control-plane', ...from('coreutils') },
  rpm2cpio: { on: 'rpm', rpm: 'rpm' },
  cpio: { on: 'rpm' },
  curl: { on: 'download' },
};

export const ADMIN_CONF = '/etc/kubernetes/admin.conf';
export const KUBELET_CONF = '/etc/kubernetes/kubelet.conf';
export const INSTANCE_CONFIG_FILE = '/var/lib/kubelet/instance-config.yaml';

/** The files that kubeadm reads at fixed paths. */
export const KUBEADM_FILES = [ADMIN_CONF, KUBELET_CONF, KUBELET_CONFIG_FILE, KUBEADM_FLAGS_FILE, INSTANCE_CONFIG_FILE];
