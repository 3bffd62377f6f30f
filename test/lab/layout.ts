import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

export const REPOSITORY = resolve(import.meta.dirname, '../..');

/** The releases that the lab offers, its default first. Each must be 1.31 or later. */
export const VERSIONS = (process.env.LAB_VERSIONS ?? '1.32.3 1.33.4 1.34.3 1.32.2').split(/\s+/);

const cacheHome = process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache');
const CACHE = resolve(process.env.LAB_DIR ?? join(cacheHome, 'kubeadm-upgrade-lab'));

/** A path among the downloads and what is built from them. */
export const cached = (...parts: string[]): string => join(CACHE, ...parts);

/** A path among the files of the standing cluster. */
export const running = (...parts: string[]): string => cached('run', ...parts);

export const program = (version: string, name: string): string => cached(`kubernetes-${version}`, 'bin', name);

/** These addresses exist only inside the lab's network namespaces, which have no uplink. */
export const addressOf = (octet: number): string => `192.168.72.${octet}`;
export const GATEWAY_ADDRESS = addressOf(1);

/** The site of the distribution's packages, which the gateway serves to a cluster with `updates`. */
export const DISTRIBUTION_SITE = 'distribution.test';

export const PACKAGES = ['kubeadm', 'kubelet', 'kubectl'];
/** What containerd's configuration names, whichever kubeadm asks for. */
export const SANDBOX_IMAGE = 'registry.k8s.io/pause:3.10';
export const BUSYBOX_IMAGE = 'registry.k8s.io/e2e-test-images/busybox:1.36.1-1';

/** Where every host sees the machine's Node.js and this repository, read-only. */
export const NODE_ON_HOSTS = '/opt/lab/node';
export const REPOSITORY_ON_HOSTS = '/opt/lab/repository';
