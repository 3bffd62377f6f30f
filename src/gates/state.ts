import type { LivePod, LiveWorkload, LiveService, Lease } from '../model/objects/live.ts';
import type { Node } from '../model/objects/node.ts';

// What the gates have read of the cluster.

/** A DaemonSet. Its pods are read only while its own status shows that something is wrong. */
export interface Agents {
  daemonSet: LiveWorkload;
  pods: LivePod[];
}

/** One of the CNI's Deployments, such as calico-kube-controllers. Its pods are read only while none is available. */
export interface Controller {
  deployment: LiveWorkload;
  pods: LivePod[];
}

export interface CniState {
  name: string;
  agents: Agents;
  controllers: Controller[];
}

/** One API server's own answer at /readyz. `unknown` means that it cannot be asked. */
export interface Readiness {
  state: 'ready' | 'unready' | 'unknown';
  detail?: string;
}

export interface PlaneState {
  /** The mirror pods of the control plane. */
  pods: LivePod[];
  /** By node name. */
  readiness: Map<string, Readiness>;
  /** The answer of whichever API server the kubeconfig leads to. */
  endpoint: Readiness;
  /** The kubelets' leases, by node name. */
  heartbeats: Map<string, Lease>;
  /** The leader leases, by component. */
  leases: Map<string, Lease>;
}

export interface NetworkState {
  cni?: CniState;
  kubeProxy?: Agents;
  /** NodeLocal DNSCache. */
  dnsCache?: LiveWorkload;
  dns: { deployments: LiveWorkload[]; pods: LivePod[]; service?: LiveService };
  apiService?: LiveService;
}

export interface ClusterState extends NetworkState {
  nodes: Node[];
  plane: PlaneState;
}
