import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import { ApiError, hasStatus, type Kube } from '../kube/kube.ts';
import { isTransient, retrying } from '../kube/retry.ts';
import { messageOf } from '../base/errors.ts';
import { KINDS } from '../model/objects/kinds.ts';
import type { Gap, Input } from '../model/snapshot.ts';
import { MalformedObject } from '../read/trim/validate.ts';

type Read<Result> = (options: { signal: AbortSignal }) => Promise<Result>;

const AT_ONCE = 8;
const RETRY_SECONDS = 20;

/** Runs the reads of one collection, a few at a time, and remembers those that were refused. */
export class Collector {
  readonly kube: Kube;
  private readonly limit = pLimit(AT_ONCE);
  private readonly failed = new AbortController();
  private readonly signal: AbortSignal;
  private readonly found: Gap[] = [];

  constructor(kube: Kube, signal?: AbortSignal) {
    this.kube = kube;
    this.signal = AbortSignal.any([this.failed.signal, ...(signal ? [signal] : [])]);
    setMaxListeners(0, this.signal);
  }

  /** Undefined, with a gap recorded, when the server refuses. A server that is gone ends the whole collection. */
  async attempt<Result>(input: Input, what: string, read: Read<Result>): Promise<Result | undefined> {
    const { signal } = this;
    try {
      return await retrying(() => this.limit(() => read({ signal })), { seconds: RETRY_SECONDS, signal });
    } catch (error) {
      if (!isGap(input, error)) {
        this.failed.abort(error);
        throw error;
      }
      const cause = hasStatus(error, 403) ? 'the kubeconfig is not allowed to' : messageOf(error);
      this.found.push({ input, reason: `${what}: ${cause}` });
      return undefined;
    }
  }

  /** In a stable order, since reads end in any. */
  gaps(): Gap[] {
    return this.found.toSorted((left, right) => left.reason.localeCompare(right.reason));
  }
}

function isGap(input: Input, error: unknown): boolean {
  if (error instanceof MalformedObject) return true;
  if (!(error instanceof ApiError) || hasStatus(error, 0, 401)) return false;
  // These may depend on a webhook or an add-on API server that stays down, which must not stop a plan.
  const isAddOn = input === 'apiUses' || (input !== 'access' && input !== 'hosts' && KINDS[input].custom);
  return isAddOn || hasStatus(error, 403) || !isTransient(error);
}
