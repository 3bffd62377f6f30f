import { hasStatus, type ApiError, type Kube } from '../../kube/kube.ts';
import { keyOf } from '../../cluster/objects.ts';
import { UpgradeError } from '../../base/errors.ts';
import { type Objects, pathOf } from '../../kube/objects.ts';
import type { Pod } from '../../model/objects/pod.ts';
import type { Settings } from '../../settings/index.ts';
import { atLeast } from '../../cluster/versions.ts';

export interface EvictionOptions {
  settings: Settings;
  signal?: AbortSignal;
  onWait?: (reason: string) => void;
  /** Called with `namespace/name`, once for each pod. */
  onEvicted?: (pod: string) => void;
}

export type Answer = { evicted: true } | { evicted: false; reason?: string };

interface EvictOptions {
  apiVersion: string;
  /** Its budgets are an operator's, and Rook makes the new ones before it deletes the old. */
  overlapIsTemporary?: boolean;
  signal?: AbortSignal;
}

/** The version in which this server takes an Eviction. It serves budgets in that version too. */
export async function policyVersion(api: Objects): Promise<string> {
  return atLeast((await api.serverVersion()) ?? '', '1.22') ? 'policy/v1' : 'policy/v1beta1';
}

const causeOf = ({ details }: ApiError, reason: string): { message?: string } | undefined =>
  details.causes?.find((cause) => cause.reason === reason);

/** The reason for a refusal that may be temporary. Undefined for any other error. */
function temporaryRefusal(error: unknown): string | undefined {
  if (!hasStatus(error, 400, 403, 429, 500)) return undefined;
  if (causeOf(error, 'NamespaceTerminating')) return 'its namespace is being deleted';
  const budget = causeOf(error, 'DisruptionBudget');
  if (budget) return budget.message ?? error.message;
  if (error.status === 429 && /disruption budget/i.test(error.message)) return error.message;
  // Operators deny an eviction while they move the pod themselves, and a webhook's own pod may be on the move.
  return /admission webhook|calling webhook|pdb disruption|DisruptedPods/i.test(error.message)
    ? error.message
    : undefined;
}

/**
 * Asks once. The UID keeps a StatefulSet's new pod of the same name safe, but a wrong one still counts against the budget:
 * so pass a pod that was just listed, and list again before asking again.
 */
export async function evict(
  kube: Kube,
  pod: Pod,
  { apiVersion, overlapIsTemporary, signal }: EvictOptions,
): Promise<Answer> {
  const { name, namespace = 'default', uid } = pod.metadata;
  const body = {
    apiVersion,
    kind: 'Eviction',
    metadata: { name, namespace },
    deleteOptions: { preconditions: { uid } },
  };
  const path = `${pathOf({ resource: 'pods', namespace, name })}/eviction`;
  try {
    await kube.request('POST', path, { body, signal });
    return { evicted: true };
  } catch (error) {
    // The pod has gone or changed; the next list shows which.
    if (hasStatus(error, 404, 409)) return { evicted: false };
    const reason = temporaryRefusal(error);
    if (reason) return { evicted: false, reason };
    if (hasStatus(error, 500) && /more than one PodDisruptionBudget/.test(error.message)) {
      const several = 'is under several budgets, which eviction does not support';
      if (overlapIsTemporary) return { evicted: false, reason: `it ${several}` };
      throw new UpgradeError(`pod ${keyOf(pod)} ${several}`);
    }
    throw error;
  }
}
