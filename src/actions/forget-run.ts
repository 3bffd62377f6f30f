import { messageOf, UpgradeError } from '../base/errors.ts';
import { redactText } from '../base/redact.ts';
import { script } from '../base/script.ts';
import { lines } from '../base/shell.ts';
import { nodeVersionsOf } from '../cluster/node-versions.ts';
import { readVersions } from '../collect/versions.ts';
import type { Host } from '../host/host.ts';
import type { Kube } from '../kube/kube.ts';
import { objectsOnce } from '../kube/objects.ts';
import { isTransient, retrying } from '../kube/retry.ts';
import { LEASE } from '../state/lease.ts';
import { deleteRecord } from '../state/record.ts';
import type { StepContext } from './context.ts';
import { uncordon } from './drain/cordon.ts';
import { clearPending } from './drain/steer.ts';

/** A large etcd takes minutes to start. */
const START_SECONDS = 6 * 60;

async function clearMarks(kube: Kube): Promise<void> {
  await objectsOnce(kube).delete(LEASE);
  await deleteRecord(kube);
  for (const { name, leftAt } of nodeVersionsOf(await readVersions(kube))) if (leftAt) await uncordon(kube, name);
  await clearPending(kube);
}

async function whyDown(host: Host): Promise<string | undefined> {
  const said = await host.run(script('rollback/component-logs'), { timeoutSeconds: 20 }).then(
    ({ stdout }) => stdout.trim(),
    () => '',
  );
  return said ? `On ${host.node}, ${redactText(said)}` : undefined;
}

/** Waits for the restored API, and removes what the undone run had written before its backup. */
export async function forgetRun(
  { controlPlanes }: { controlPlanes: string[] },
  { kube, host, signal, onWait, takeLock }: StepContext,
): Promise<void> {
  try {
    await retrying(() => clearMarks(kube), { seconds: START_SECONDS, signal, onWait });
  } catch (cause) {
    signal.throwIfAborted();
    // Exit 2, as for a missing kubeconfig, would say that nothing was changed.
    if (!isTransient(cause)) throw new UpgradeError(messageOf(cause), undefined, { cause });
    const reasons = await Promise.all(controlPlanes.map((name) => whyDown(host(name))));
    throw new UpgradeError(lines(messageOf(cause), ...reasons), undefined, { cause });
  }
  await takeLock();
}
