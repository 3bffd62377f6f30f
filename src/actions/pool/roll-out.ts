import { withField } from '../../cluster/changes.ts';
import { objects } from '../../kube/objects.ts';
import { waitForRollout } from '../../kube/rollout.ts';
import type { PoolAction } from '../../model/pool-move.ts';
import type { StepResult } from '../../model/stage.ts';
import { updateObject } from '../changes.ts';
import type { StepContext } from '../context.ts';

const RESTARTED_AT = ['spec', 'template', 'metadata', 'annotations', 'kubectl.kubernetes.io/restartedAt'];

export async function rollOut(
  { namespace, name, restart }: Extract<PoolAction, { type: 'roll-out' }>,
  context: StepContext,
): Promise<StepResult> {
  const { kube, settings, signal, onWait } = context;
  const ref = { resource: 'daemonSets', namespace, name } as const;
  const now = new Date().toISOString();
  if (restart) await updateObject(objects(context), ref, (live) => withField(live, RESTARTED_AT, now));
  else if ((await objects(context).get(ref))?.spec?.updateStrategy?.type === 'OnDelete') return 'done';
  await waitForRollout(kube, ref, { seconds: settings.gateTimeoutSeconds, signal, onWait });
  return 'done';
}
