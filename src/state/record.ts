import { z } from 'zod';
import type { Kube } from '../kube/kube.ts';
import { UpgradeError } from '../base/errors.ts';
import { type Ref, objects, objectsOnce, unlessForbidden } from '../kube/objects.ts';
import { GATES } from '../model/gate.ts';
import { BASELINE_NAME, STATE_NAME } from '../model/marks.ts';
import { RUN_RECORD_FORMAT, type RunRecord } from '../model/run-record.ts';
import { HOOK_POINTS } from '../model/settings.ts';

const KEY = 'run.json';

const schema: z.ZodType<RunRecord> = z.object({
  formatVersion: z.literal(RUN_RECORD_FORMAT),
  from: z.string(),
  to: z.string(),
  startedAt: z.string(),
  state: z.enum(['running', 'stopped', 'partial']),
  message: z.string().optional(),
  failedAtFirst: z.array(z.enum(GATES)).optional(),
  moved: z.boolean(),
  settings: z
    .object({
      patches: z.string(),
      skipPhases: z.array(z.string()),
      etcdUpgrade: z.boolean(),
      ignorePreflightErrors: z.array(z.string()),
      binaries: z.string(),
      hooks: z.array(z.enum(HOOK_POINTS)),
      with: z.array(z.string()),
    })
    .partial()
    .optional(),
  pace: z.record(z.string(), z.number()).optional(),
});

export function parseRecord(text: string | undefined): RunRecord {
  try {
    return schema.parse(JSON.parse(text ?? ''));
  } catch (cause) {
    const message =
      `The run record in ConfigMap kube-system/${STATE_NAME} is damaged, or comes from a newer kubeadm-upgrade; ` +
      'use that release, or delete the ConfigMap and give --to.';
    throw new UpgradeError(message, undefined, { cause });
  }
}

const configMap = (name: string): Ref<'configMaps'> => ({ resource: 'configMaps', namespace: 'kube-system', name });

/** The data of one of our ConfigMaps in kube-system, if it exists. */
export async function readData(kube: Kube, name: string): Promise<Record<string, string> | undefined> {
  const found = await objectsOnce(kube).get(configMap(name));
  return found && (found.data ?? {});
}

export async function writeData(kube: Kube, name: string, data: Record<string, string>): Promise<void> {
  await objects({ kube }).update(configMap(name), () => ({ metadata: { name }, data }));
}

export const deleteData = (kube: Kube, name: string): Promise<void> => objects({ kube }).delete(configMap(name));

/** A kubeconfig that may not read the record can still plan: the nodes show how far an upgrade has got. */
export async function readRecord(kube: Kube): Promise<RunRecord | undefined> {
  const data = await unlessForbidden(readData(kube, STATE_NAME));
  return data && parseRecord(data[KEY]);
}

export const writeRecord = (kube: Kube, record: RunRecord): Promise<void> =>
  writeData(kube, STATE_NAME, { [KEY]: JSON.stringify(record) });

export async function deleteRecord(kube: Kube): Promise<void> {
  await deleteData(kube, STATE_NAME);
  // The garbage collector would take it too, but only once a restarted controller manager is at work again.
  await unlessForbidden(deleteData(kube, BASELINE_NAME));
}
