import type { PackageFacts } from './package-facts.ts';

export interface HostInterface {
  name: string;
  up: boolean;
  /** In CIDR form: `192.168.72.130/24`. */
  addresses: string[];
}

export interface HostRoute {
  /** A CIDR, or `default`. */
  destination: string;
  device?: string;
  gateway?: string;
  protocol?: string;
  /** `blackhole`, `unreachable` and so on; absent for an ordinary route. */
  type?: string;
}

export interface CniConfigFile {
  file: string;
  /** Why the runtime could not load it; absent when it is valid. */
  problem?: string;
  plugins: string[];
  nodeName?: string;
}

/** What was read on one host. A field is absent where it could not be read, or does not apply. */
export interface HostFacts {
  address: string;
  hostname?: string;
  fqdn?: string;
  machineId?: string;
  bootId?: string;
  interfaces?: HostInterface[];
  routes?: HostRoute[];
  nameservers?: string[];
  cniConfigs?: CniConfigFile[];
  /** The content of /var/lib/calico/nodename. */
  calicoNodeName?: string;
  /** Versions of the programs on disk, without a leading `v`. */
  binaries?: { kubeadm?: string; kubelet?: string; kubectl?: string };
  /** The arguments that the kubelet would get at its next start. */
  kubeletArgs?: string[];
  /** The CRI endpoint, such as `unix:///run/containerd/containerd.sock`. */
  criSocket?: string;
  /** The image of each manifest in /etc/kubernetes/manifests, by component: `kube-apiserver`, `etcd`. */
  staticPodImages?: Record<string, string>;
  packages?: PackageFacts;
}
