export interface EtcdFloor {
  /** etcd does not support the upgrade from below this. */
  required: string;
  advised: string;
}

/** What every member must run before the move into a minor. Source: etcd's upgrade guides, up to 3.7. */
export const ETCD_FLOORS: Record<string, EtcdFloor> = {
  '3.6': { required: '3.5.20', advised: '3.5.32' },
  '3.7': { required: '3.6.11', advised: '3.6.11' },
};

export const DEFAULT_QUOTA_BYTES = 2 * 1024 ** 3;
