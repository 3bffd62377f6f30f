import { isRecord } from '../../base/collections.ts';

/** An object as the API or a file gave it. */
export type RawObject = Record<string, unknown>;

/** The value at a path of keys, if all of them are there. */
export function fieldOf(value: unknown, ...path: string[]): unknown {
  return path.reduce((current, key) => (isRecord(current) ? current[key] : undefined), value);
}

export function textAt(value: unknown, ...path: string[]): string | undefined {
  const field = fieldOf(value, ...path);
  return typeof field === 'string' ? field : undefined;
}

/** `Kind/namespace/name`, from whatever the object has of these. */
export function rawRef(kind: string, object: unknown): string {
  return [kind, textAt(object, 'metadata', 'namespace'), textAt(object, 'metadata', 'name')].filter(Boolean).join('/');
}

/** To Kubernetes a null field is an absent one. */
export function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.filter((item) => item !== null).map(withoutNulls);
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).filter(([, field]) => field !== null);
  return Object.fromEntries(entries.map(([key, field]) => [key, withoutNulls(field)]));
}
