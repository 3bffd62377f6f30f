import { keepArgs, keepEntry, keepValue } from '../../../src/cluster/harmless.ts';

/** The fields of an object that can be compared, as text by path. */
export type Fields = Map<string, string>;

/** What a Snapshot keeps, and the API server does not fill in or rewrite. `true` takes a field whole. */
type Shape = true | { [field: string]: Shape };

const probe: Shape = { exec: true, httpGet: { path: true, port: true } };
const container: Shape = {
  image: true,
  command: true,
  args: true,
  env: { value: true, valueFrom: { fieldRef: { fieldPath: true }, configMapKeyRef: { name: true, key: true } } },
  envFrom: { configMapRef: { name: true } },
  volumeMounts: { name: true, readOnly: true },
  securityContext: { privileged: true },
  readinessProbe: probe,
  livenessProbe: probe,
};
const podSpec: Shape = {
  serviceAccountName: true,
  priorityClassName: true,
  hostNetwork: true,
  nodeSelector: true,
  tolerations: true,
  containers: container,
  initContainers: container,
  volumes: { hostPath: { path: true }, configMap: { name: true } },
};
const workload: Shape = { spec: { template: { spec: podSpec } } };
const binding: Shape = { roleRef: { kind: true, name: true }, subjects: { kind: true, name: true, namespace: true } };
const pool: Shape = { spec: { cidr: true, ipipMode: true, vxlanMode: true, natOutgoing: true, disabled: true } };

export const SHAPES: Record<string, Shape> = {
  DaemonSet: workload,
  Deployment: workload,
  ConfigMap: { data: true },
  RoleBinding: binding,
  ClusterRoleBinding: binding,
  PodDisruptionBudget: { spec: { minAvailable: true, maxUnavailable: true } },
  IPPool: pool,
  Installation: { spec: { calicoNetwork: { ipPools: { cidr: true } } } },
  CustomResourceDefinition: {},
  Namespace: {},
};

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** These mean the same as no value, and may be stored as none. */
function isBlank(path: string, value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  const isDefault = (value === 'Never' && path.endsWith('Mode')) || (value === 'Equal' && path.endsWith('operator'));
  return isDefault || value === undefined || value === null || value === '' || value === false;
}

/** What identifies an item of a list, so that order does not matter. */
function itemKey(item: Record<string, unknown>, index: number): string {
  if (item.effect || item.operator || item.key) return `${item.key ?? '*'}:${item.effect ?? '*'}`;
  const subject = item.kind ? `${item.kind} ${item.name}` : undefined;
  return String(item.mountPath ?? subject ?? item.cidr ?? item.name ?? index);
}

/** The Snapshot's secrets are masked, so the manifest's must be too: to compare equal, and to stay out of reports. */
function withoutSecrets(path: string, value: unknown): string {
  if (Array.isArray(value)) return keepArgs(value.map(String)).join(' ');
  const [, variable, key] = /\.env\[(.*)\]\.value$|^data\.(.*)/.exec(path) ?? [];
  if (key !== undefined) return keepEntry(key, String(value));
  return variable === undefined ? String(value) : keepValue(variable, String(value));
}

function collect(value: unknown, shape: Shape, path: string, fields: Fields): void {
  if (Array.isArray(value) && value.every(isRecord)) {
    for (const [index, item] of value.entries()) {
      const itemPath = `${path}[${itemKey(item, index)}]`;
      fields.set(itemPath, 'present');
      collect(item, shape, itemPath, fields);
    }
  } else if (isRecord(value)) {
    for (const [key, inner] of Object.entries(value)) {
      const innerShape = shape === true || (Object.hasOwn(shape, key) && shape[key]);
      if (innerShape && key !== 'tolerationSeconds') collect(inner, innerShape, path ? `${path}.${key}` : key, fields);
    }
  } else if (!isBlank(path, value)) {
    fields.set(path, withoutSecrets(path, value));
  }
}

export function fieldsOf(kind: string, object: object): Fields {
  const fields: Fields = new Map();
  collect(object, SHAPES[kind] ?? {}, '', fields);
  return fields;
}

/** Each permission that a role's rules spell out, so that the grouping of rules does not matter. */
export function ruleFields({ rules }: { rules?: unknown }): Fields {
  const words = (list: unknown, otherwise: string[] = []): string[] =>
    Array.isArray(list) ? list.map(String) : otherwise;
  const verbs = new Map<string, string[]>();
  for (const rule of Array.isArray(rules) ? rules.filter(isRecord) : []) {
    const resources = words(rule.apiGroups).flatMap((group) =>
      words(rule.resources).map((resource) => (group ? `${resource}.${group}` : resource)),
    );
    for (const resource of [...resources, ...words(rule.nonResourceURLs)]) {
      const path = `rules[${[resource, ...words(rule.resourceNames).sort()].join(' ')}]`;
      verbs.set(path, [...(verbs.get(path) ?? []), ...words(rule.verbs)]);
    }
  }
  return new Map([...verbs].map(([path, list]) => [path, [...new Set(list)].sort().join(', ')]));
}
