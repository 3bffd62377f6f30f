import { fieldAt, withField, withFields } from '../../cluster/changes.ts';
import { objects } from '../../kube/objects.ts';
import { waitFor } from '../../kube/wait.ts';
import { OPERATOR_LABEL } from '../../model/pool-move.ts';
import type { StepResult } from '../../model/stage.ts';
import type { StepContext } from '../context.ts';

/** Calico's API server keeps an object's own labels in this annotation. */
const PACKED_METADATA = ['metadata', 'annotations', 'projectcalico.org/metadata'];
/** Long enough for a write that the operator had already begun. */
const RECHECK_SECONDS = 3;

function withoutOperatorLabel(metadata: unknown): unknown {
  const path = ['labels', OPERATOR_LABEL.key];
  return fieldAt(metadata, path) === OPERATOR_LABEL.value ? withField(metadata, path, undefined) : metadata;
}

/** The operator also takes over a pool that equals its entry. Before Calico 3.31 only the selector counts as a difference. */
function closed(pool: unknown): unknown {
  const packed = fieldAt(pool, PACKED_METADATA);
  const repacked = typeof packed === 'string' && JSON.stringify(withoutOperatorLabel(JSON.parse(packed)) ?? {});
  return withFields(pool, [
    { path: ['metadata'], to: withoutOperatorLabel(fieldAt(pool, ['metadata'])) },
    ...(repacked ? [{ path: PACKED_METADATA, to: repacked }] : []),
    { path: ['spec', 'disabled'], to: true },
    { path: ['spec', 'nodeSelector'], to: '!all()' },
  ]);
}

/**
 * Closes a pool and removes it from the operator's control in one write. The operator would otherwise open it again, and
 * delete it, with its pods' routes, as soon as the Installation no longer names it.
 */
export async function closeOperatorPool({ name }: { name: string }, context: StepContext): Promise<StepResult> {
  const { settings, signal, onWait } = context;
  async function poll(): Promise<string | undefined> {
    const changed = await objects(context).update({ resource: 'ipPools', name }, (pool) => pool && closed(pool));
    return changed ? `the pool ${name} must stay closed, and the operator may open it again` : undefined;
  }
  const seconds = Math.max(settings.gateTimeoutSeconds, 5 * RECHECK_SECONDS);
  await waitFor(poll, { seconds, signal, onWait, pollSeconds: RECHECK_SECONDS });
  return 'done';
}
