import { isRecord } from '../../base/collections.ts';
import { REDACTED, redactValue } from '../../base/redact.ts';

/** Text in any other field could be anything, a secret included. */
const PLAIN_TEXT =
  /(Probe\.httpGet\.(host|path|port|scheme)|Policy|ClassName|schedulerName|serviceAccount(Name)?|Profile\.type|terminationMessagePath|[sS]trategy\..*|capabilities\.\w+|\.protocol|topologyKey|\.labels\..*|\.kubeadm\.kubernetes\.io\/.*|\.(mountPath|hostPath\.\w+|configMap\.name))$/;

function leaves(value: unknown, path: string, leaveOut: RegExp): [string, string][] {
  if (value === null || value === undefined || value === '' || leaveOut.test(path)) return [];
  if (isRecord(value)) {
    return Object.entries(value).flatMap(([key, inner]) => leaves(inner, path ? `${path}.${key}` : key, leaveOut));
  }
  if (Array.isArray(value) && value.every(isRecord)) {
    return value.flatMap((item, index) => leaves(item, `${path}[${String(item.name ?? index)}]`, leaveOut));
  }
  // The path has the name already.
  if (path.endsWith('].name')) return [];
  const isPlain = ['number', 'boolean'].includes(typeof value) || PLAIN_TEXT.test(path);
  return [[path, isPlain ? redactValue(path.replace(/.*\./, ''), String(value)) : REDACTED]];
}

/**
 * Every field of an object but those that `leaveOut` matches, by a path such as `spec.containers[etcd].tty`.
 * That lets a whole object be compared with kubeadm's own, though a snapshot may not hold the object.
 */
export function fieldsOf(object: unknown, leaveOut: RegExp): Record<string, string> {
  return Object.fromEntries(leaves(object, '', leaveOut));
}

/** What a snapshot keeps of an add-on anyway, and what kubeadm keeps or sets again without loss. */
const KEPT_OF_ADDON = new RegExp(
  [
    '^(replicas|selector|template|metadata\\.creationTimestamp)$',
    '\\.kubectl\\.kubernetes\\.io/restartedAt$',
    '^spec\\.(nodeSelector|tolerations|hostNetwork|initContainers|affinity\\.\\w+\\.required\\w+|affinity\\.nodeAffinity)$',
    '\\]\\.(image|command|args|resources|env\\[\\w+_(proxy|PROXY)\\])$',
  ].join('|'),
);

/** The other fields of a Deployment's or a DaemonSet's spec. Those of the pod template have a pod's paths. */
export function addonFields(spec: unknown): Record<string, string> | undefined {
  return isRecord(spec) ? { ...fieldsOf(spec, KEPT_OF_ADDON), ...fieldsOf(spec.template, KEPT_OF_ADDON) } : undefined;
}

/**
 * The fields that kubeadm's own pod may have, by their paths in `fieldsOf`, with `container` for the main one. Each has
 * the values that it may take, the present one first; none means any.
 */
export type StockFields = Record<string, string[]>;

export interface FieldEdit {
  /** As `fieldsOf` has it. */
  path: string;
  /** The path's last key, which a patch would name. */
  key: string;
  now: string;
  after?: string;
}

/** The keys of a path. Those of labels and annotations hold dots of their own. */
export function keysOf(path: string): string[] {
  const [, map, key = ''] = /^metadata\.(labels|annotations)\.(.+)$/.exec(path) ?? [];
  return map ? ['metadata', map, key] : (path.match(/[^.[]+(\[[^\]]*\])?/g) ?? []);
}

/** The fields that kubeadm would drop or reset. Those of containers other than `main` are left to the caller. */
export function fieldEdits(fields: Record<string, string> | undefined, main: string, stock: StockFields): FieldEdit[] {
  return Object.entries(fields ?? {}).flatMap(([path, now]) => {
    const general = path.replace(`spec.containers[${main}]`, 'spec.container');
    const values = Object.hasOwn(stock, general) ? stock[general] : undefined;
    if (general.startsWith('spec.containers[') || values?.length === 0 || values?.includes(now)) return [];
    return [{ path, key: keysOf(path).at(-1) ?? path, now, after: values?.[0] }];
  });
}
