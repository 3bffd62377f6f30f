import { UpgradeError } from '../model/errors.ts';

export type Query = Record<string, string | number | boolean | undefined>;

export interface RequestOptions {
  query?: Query;
  body?: unknown;
  /** For PATCH; `merge` by default. */
  patchType?: 'merge' | 'strategic' | 'json';
  accept?: string;
  timeoutSeconds?: number;
  signal?: AbortSignal;
}

export interface ExecResult {
  code: number;
  stdout: string;
  stderr: string;
}

export interface ExecTarget {
  namespace: string;
  pod: string;
  container?: string;
}

export interface WatchEvent<Item> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED';
  object: Item;
}

/** The Kubernetes API. Each call tries once and throws ApiError; callers decide what to retry. */
export interface Kube {
  readonly server: string;
  request<Reply>(method: string, path: string, options?: RequestOptions): Promise<Reply>;
  /** A GET whose reply is not JSON: logs, metrics, health. */
  text(path: string, options?: RequestOptions): Promise<string>;
  /** Reads every page. */
  list<Item>(path: string, options?: RequestOptions): Promise<Item[]>;
  /** Reports changes from now on, and settles when the server ends the stream or the signal aborts. */
  watch<Item>(path: string, onEvent: (event: WatchEvent<Item>) => void, options?: RequestOptions): Promise<void>;
  exec(target: ExecTarget, command: string[], options?: RequestOptions): Promise<ExecResult>;
  close(): void;
}

export interface ApiStatus {
  reason?: string;
  causes?: { reason?: string; message?: string }[];
  retryAfterSeconds?: number;
}

export class ApiError extends UpgradeError {
  /** The HTTP status, or 0 when no answer came. */
  readonly status: number;
  readonly details: ApiStatus;

  constructor(status: number, message: string, details: ApiStatus = {}, options?: ErrorOptions) {
    super(message, undefined, options);
    this.status = status;
    this.details = details;
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): error is ApiError =>
  error instanceof ApiError && statuses.includes(error.status);
