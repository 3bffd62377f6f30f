/** Calico's objects before and after a move. They wait in the cluster, so that a rerun from any machine can go either way. */
import { z } from 'zod';
import { CALICO_RECORD } from '../model/calico.ts';
import { Store } from './store.ts';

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

export const SAVED_MOVE = new Store<SavedMove>({
  ...{ name: CALICO_RECORD, key: 'move.json', version: 1, schema },
  ifDamaged: "finish Calico's upgrade by hand, and then delete the ConfigMap",
});
