import { messageOf, UpgradeError } from '../base/errors.ts';
import { redactText } from '../base/redact.ts';
import { script } from '../base/script.ts';
import { lines } from '../base/shell.ts';
import type { Host } from '../host/host.ts';
import { objectsOnce } from '../kube/objects.ts';
import { isTransient, retrying } from '../kube/retry.ts';
import { LEASE } from '../state/lease.ts';
import { deleteRecord } from '../state/record.ts';
import type { StepContext } from './context.ts';

/** A large etcd takes minutes to start. */
const START_SECONDS = 6 * 60;

async function clearMarks({ kube, undoAfterRollback }: StepContext): Promise<void> {
  await objectsOnce(kube).delete(LEASE);
  await deleteRecord(kube);
  await undoAfterRollback();
}

async function whyDown(host: Host): Promise<string | undefined> {
  const said = await host.run(script('rollback/component-logs'), { timeoutSeconds: 20 }).then(
    ({ stdout }) => stdout.trim(),
    () => '',
  );
  return said ? `On ${host.node}, ${redactText(said)}` : undefined;
}

/** Waits for the restored API, and removes what the undone run had written before its backup. */
export async function forgetRun({ controlPlanes }: { controlPlanes: string[] }, context: StepContext): Promise<void> {
  const { host, signal, onWait, takeLock } = context;
  try {
    await retrying(() => clearMarks(context), { seconds: START_SECONDS, signal, onWait });
  } catch (cause) {
    signal.throwIfAborted();
    // Exit 2, as for a missing kubeconfig, would say that nothing was changed.
    if (!isTransient(cause)) throw new UpgradeError(messageOf(cause), undefined, { cause });
    const reasons = await Promise.all(controlPlanes.map((name) => whyDown(host(name))));
    throw new UpgradeError(lines(messageOf(cause), ...reasons), undefined, { cause });
  }
  await takeLock();
}
