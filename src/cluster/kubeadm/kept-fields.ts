import { z } from 'zod';
import { recordIn } from '../../base/format.ts';
import { STATE_NAME } from '../../model/marks.ts';
import { type Change, type FieldPath, fieldPath } from '../../model/remedy.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { configMapOf } from '../objects.ts';
import type { Addon } from './config.ts';

// Which fields of an add-on each upgrade carries over. Only their paths are stored: the values are read from the live
// object just before kubeadm runs, so a later edit counts, and no plan has to hold them.

const KEY = 'fields.json';
const schema = z.object({ formatVersion: z.literal(1), fields: z.array(fieldPath) });

const nameFor = (addon: Addon): string => `${STATE_NAME}-keep-${addon}`;

export function keptFields(snapshot: Snapshot, addon: Addon): FieldPath[] {
  const name = nameFor(addon);
  const record = { name, key: KEY, version: 1, schema, ifDamaged: 'delete it, and run upgrade fix again' };
  return recordIn(record, configMapOf(snapshot, name))?.fields ?? [];
}

/** The change that adds these to the kept fields. */
export function keepFields(snapshot: Snapshot, addon: Addon, paths: readonly FieldPath[]): Change {
  const distinct = new Set([...keptFields(snapshot, addon), ...paths].map((path) => `\n  ${JSON.stringify(path)}`));
  const text = `{"formatVersion": 1, "fields": [${[...distinct].join()}\n]}\n`;
  const metadata = { namespace: 'kube-system', name: nameFor(addon) };
  const from = configMapOf(snapshot, metadata.name)?.data?.[KEY];
  return from
    ? { type: 'edit', resource: 'configMaps', ...metadata, fields: [{ path: ['data', KEY], from, to: text }] }
    : { type: 'create', object: { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { [KEY]: text } } };
}
