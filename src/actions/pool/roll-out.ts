import { withField } from '../../cluster/changes.ts';
import type { LiveWorkload } from '../../gates/objects.ts';
import { listPath } from '../../collect/resources.ts';
import { waitFor, WaitTimeout } from '../../kube/wait.ts';
import type { PoolAction } from '../../model/pool-move.ts';
import type { StepResult } from '../../model/stage.ts';
import { updateObject } from '../changes.ts';
import type { StepContext } from '../context.ts';

const RESTARTED_AT = ['spec', 'template', 'metadata', 'annotations', 'kubectl.kubernetes.io/restartedAt'];

/** Waits for a DaemonSet's rollout. That takes longer with each node, so the time limit is on a standstill. */
export async function rollOut(
  { namespace, name, restart }: Extract<PoolAction, { type: 'roll-out' }>,
  { kube, settings, signal, onWait }: StepContext,
): Promise<StepResult> {
  if (restart) {
    const now = new Date().toISOString();
    await updateObject(kube, { resource: 'daemonSets', namespace, name }, (live) => withField(live, RESTARTED_AT, now));
  }
  const path = `${listPath('apps/v1', 'daemonsets', namespace)}/${encodeURIComponent(name)}`;
  let progress = 0;

  async function poll(): Promise<string | undefined> {
    const { metadata, spec, status = {} } = await kube.request<LiveWorkload>('GET', path, { signal });
    const { desiredNumberScheduled: desired = 0, updatedNumberScheduled: updated = 0, numberReady = 0 } = status;
    const byHand = spec?.updateStrategy?.type === 'OnDelete';
    if (byHand && !restart) return undefined;
    if ((status.observedGeneration ?? 0) < (metadata.generation ?? 0)) return `the rollout of ${name} has not begun`;
    progress = updated;
    if (updated >= desired && numberReady >= desired) return undefined;
    const counts = `${name} is up to date on ${updated} of ${desired} nodes, and Ready on ${numberReady}`;
    return byHand ? `${counts}; its update strategy is OnDelete, so delete its pods yourself` : counts;
  }

  for (let before = 0; ; before = progress) {
    try {
      await waitFor(poll, { seconds: settings.gateTimeoutSeconds, signal, onWait });
      return 'done';
    } catch (error) {
      if (!(error instanceof WaitTimeout && progress > before)) throw error;
    }
  }
}
