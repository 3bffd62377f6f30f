/** Calico's objects before and after a move. They wait in the cluster, so that a rerun from any machine can go either way. */
import { z } from 'zod';
import { UpgradeError } from '../base/errors.ts';
import type { Kube } from '../kube/kube.ts';
import { CALICO_RECORD } from '../model/calico.ts';
import { deleteData, readData, writeData } from './record.ts';

const KEY = 'move.json';

const object = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string(), namespace: z.string().optional() }),
});

const schema = z.object({
  formatVersion: z.literal(1),
  from: z.string().optional(),
  to: z.string(),
  back: z.boolean(),
  before: z.array(object),
  after: z.array(object),
});

export type SavedMove = z.infer<typeof schema>;

export async function readSavedMove(kube: Kube): Promise<SavedMove | undefined> {
  const data = await readData(kube, CALICO_RECORD);
  try {
    return data && schema.parse(JSON.parse(data[KEY] ?? ''));
  } catch (cause) {
    const message =
      `The record of Calico's move in ConfigMap kube-system/${CALICO_RECORD} is damaged, or comes from a newer ` +
      'kubeadm-upgrade; use that release, or finish the move by hand and delete the ConfigMap.';
    throw new UpgradeError(message, undefined, { cause });
  }
}

export const saveMove = (kube: Kube, move: SavedMove): Promise<void> =>
  writeData(kube, CALICO_RECORD, { [KEY]: JSON.stringify(move) });

export const forgetMove = (kube: Kube): Promise<void> => deleteData(kube, CALICO_RECORD);
