import type { ZodType } from 'zod';
import { UpgradeError } from './errors.ts';

/** The format of a record that this tool stores as JSON. Each record has its version in `formatVersion`. */
export interface Format<Value> {
  /** The newest version that this release reads. */
  version: number;
  /** Accepts every version up to that one. */
  schema: ZodType<Value>;
  /** What to do with a damaged record, as the end of "Use that release, or". */
  ifDamaged: string;
}

/** A stored record is damaged, or too new for this release. */
class UnreadableRecord extends UpgradeError {}

export function damagedRecord(where: string, problem: string, ifDamaged: string): UnreadableRecord {
  return new UnreadableRecord(
    `${where} is damaged, or comes from a newer kubeadm-upgrade (${problem}). Use that release, or ${ifDamaged}.`,
  );
}

/** The message for a record that is too new. It is never called damaged, since the advice for that could lose it. */
export function tooNew(where: string, found: unknown, version: number): string | undefined {
  if (typeof found !== 'number' || found <= version) return undefined;
  return `${where} is in format ${found}, and this release reads format ${version}. Install a newer kubeadm-upgrade.`;
}

/** `where` names the record for the user. No error quotes the text, which may hold a secret. */
export function parseRecord<Value>(format: Format<Value>, text: string | undefined, where: string): Value {
  let data: { formatVersion?: unknown } | null;
  try {
    data = JSON.parse(text ?? '') as typeof data;
  } catch {
    throw damagedRecord(where, text?.trim() ? 'it is not valid JSON' : 'it is empty', format.ifDamaged);
  }
  const newer = tooNew(where, data?.formatVersion, format.version);
  if (newer) throw new UnreadableRecord(newer);
  const result = format.schema.safeParse(data);
  if (result.success) return result.data;
  const { path, message } = result.error.issues[0] ?? {};
  throw damagedRecord(where, [path?.join('.'), message].filter(Boolean).join(': ').slice(0, 200), format.ifDamaged);
}

/** For a record that is only a hint, so that a damaged one counts as absent. */
export function parseHint<Value>(schema: ZodType<Value>, text: string | undefined): Value | undefined {
  try {
    return schema.parse(JSON.parse(text ?? ''));
  } catch {
    return undefined;
  }
}

/** A record in a ConfigMap of kube-system. Its name and key are stored state, and never change. */
export interface ClusterRecord<Value> extends Format<Value> {
  name: string;
  key: string;
}

/** Undefined where there is no ConfigMap. */
export function recordIn<Value>(
  record: ClusterRecord<Value>,
  configMap: { data?: Record<string, string> } | undefined,
): Value | undefined {
  return configMap && parseRecord(record, configMap.data?.[record.key], `ConfigMap kube-system/${record.name}`);
}
