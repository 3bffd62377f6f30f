/** The gates that judge the whole cluster, in the order they are shown. */
export const CLUSTER_GATES = ['control-plane', 'cni', 'dns', 'api-service', 'pod-network'] as const;
export const GATES = [...CLUSTER_GATES, 'node'] as const;
export type GateId = (typeof GATES)[number];

/** One route that real traffic was sent along. */
export interface ProbePath {
  from: string;
  to: string;
  ok: boolean;
  detail?: string;
}

export interface Diagnosis {
  /** The known cause that fits the evidence, if any. */
  cause?: 'overlap' | 'rbac' | 'cni-not-initialised' | 'kube-proxy' | 'bgp';
  summary: string;
  /** Events and log lines, each with where it came from. */
  quotes: { source: string; text: string }[];
  advice?: string;
}

export interface GateResult {
  gate: GateId;
  /** `skipped` is the user's choice. A gate that could not run has `failed`. */
  status: 'passed' | 'failed' | 'skipped';
  summary: string;
  problems: string[];
  paths: ProbePath[];
  /** What was left out or assumed, such as a dead node or an unknown CNI. */
  notes: string[];
  diagnosis?: Diagnosis;
  /** Whether the first gates of this upgrade failed here too; absent when that is not known. */
  failedBefore?: boolean;
}
