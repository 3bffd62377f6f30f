import { isRecord, unique } from '../../../src/base/collections.ts';
import { lines } from '../../../src/base/shell.ts';
import { count, listOf, shortened } from '../../../src/base/words.ts';
import {
  isProvenSame,
  isSameValue,
  keepArgs,
  keepEntry,
  keepProbePath,
  keepValue,
  withoutDigests,
} from '../../../src/cluster/harmless.ts';
import { KINDS, RESOURCE_NAMES } from '../../../src/model/objects/kinds.ts';
import type { Metadata } from '../../../src/model/objects/meta.ts';
import { paste } from '../../advice.ts';
import type { CheckContext, Draft } from '../../check.ts';

/** The fields of an object that can be compared, as text by path. */
type Fields = Map<string, string>;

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

const SHAPES: Record<string, Shape> = {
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
  if (path.endsWith('.httpGet.path')) return keepProbePath(String(value));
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

function fieldsOf(kind: string, object: object): Fields {
  const fields: Fields = new Map();
  collect(object, SHAPES[kind] ?? {}, '', fields);
  return fields;
}

/** Each permission that a role's rules spell out, so that the grouping of rules does not matter. */
function ruleFields({ rules }: { rules?: unknown }): Fields {
  const words = (list: unknown): string[] => (Array.isArray(list) ? list.map(String) : []);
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
  return new Map([...verbs].map(([path, list]) => [path, unique(list).sort().join(', ')]));
}

const LONGEST_VALUE = 80;

function show(value: string | undefined): string {
  if (value === undefined) return 'unset';
  return shortened(withoutDigests(value).trim(), LONGEST_VALUE);
}

/** Of a file held in a ConfigMap, only the first line that differs is shown. */
function describe(wanted: string | undefined, live: string | undefined): string {
  const [wantedLines, liveLines] = [wanted?.split('\n') ?? [], live?.split('\n') ?? []];
  const longest = wantedLines.length > liveLines.length ? wantedLines : liveLines;
  const index = longest.findIndex((_line, at) => !isSameValue(wantedLines[at], liveLines[at]));
  const where = longest.length > 1 ? `line ${index + 1}, ` : '';
  const [left, right] = [show(wantedLines[index]), show(liveLines[index])];
  return where + (left === right ? 'differs in a part that is not shown' : `manifest: ${left}; cluster: ${right}`);
}

/** Lines of `path<tab>manifest: …; cluster: …`. An item that only one side has is one line, not one for each field. */
function differences(kind: string, wantedObject: object, liveObject: object): Omit<Comparison, 'ref'> {
  // The rules of an aggregated role are filled in by the cluster.
  if ('aggregationRule' in wantedObject) return { differences: [] };
  const read = (object: object): Fields => (kind.endsWith('Role') ? ruleFields(object) : fieldsOf(kind, object));
  const [wanted, live] = [read(wantedObject), read(liveObject)];
  const changed = unique([...wanted.keys(), ...live.keys()]).filter(
    (path) => !isSameValue(wanted.get(path), live.get(path)),
  );
  const items = changed.filter((path) => path.endsWith(']'));
  const hidden = [...wanted].filter(
    ([path, value]) => !changed.includes(path) && !isProvenSame(value, live.get(path) ?? ''),
  );
  const short = (path: string): string => path.replace('spec.template.spec.', '');
  const found = changed
    .filter((path) => !items.some((item) => path.startsWith(`${item}.`)))
    .map((path) => `${short(path)}\t${describe(wanted.get(path), live.get(path))}`);
  return { differences: found, hidden: hidden.map(([path]) => short(path)) };
}

const LISTS = new Map(
  RESOURCE_NAMES.map((name) => [KINDS[name].kind, name] as const).filter(
    ([kind]) => kind in SHAPES || kind.endsWith('Role'),
  ),
);

const NOT_COMPARED =
  'Labels, annotations, replicas, resources, affinity, update strategies, CRD schemas and secret values are never compared.';

interface Comparison {
  ref: string;
  /** Absent when the object could not be compared. */
  differences?: string[];
  /** The fields whose value a saved snapshot hides, so that they may or may not differ. */
  hidden?: string[];
}

function compare({ snapshot }: CheckContext, wanted: Record<string, unknown>): Comparison {
  const kind = String(wanted.kind);
  const { name, namespace } = isRecord(wanted.metadata) ? wanted.metadata : {};
  const ref = [kind, namespace, name].filter(Boolean).join('/');
  const list = LISTS.get(kind);
  const items: { metadata: Metadata }[] | undefined = list && snapshot.resources[list];
  if (!items) return { ref };
  const live = items.find(
    ({ metadata }) => metadata.name === name && (!namespace || !metadata.namespace || metadata.namespace === namespace),
  );
  if (live) return { ref, ...differences(kind, wanted, live) };
  // A Snapshot keeps only some ConfigMaps, so an absent one proves nothing.
  return kind === 'ConfigMap' ? { ref } : { ref, differences: ['is not in the cluster'] };
}

/** One finding that lists each difference between the user's manifest and the cluster. */
export function manifestDrift(context: CheckContext, manifest: Record<string, unknown>[]): Draft {
  const results = manifest.filter((object) => object.kind).map((object) => compare(context, object));
  const changed = results.filter((result) => result.differences?.length);
  const left = results.filter((result) => !result.differences).map(({ ref }) => ref);
  const unread = left.filter((ref) => LISTS.has(ref.split('/')[0] ?? ''));
  if (unread.length > 0) context.missing(`not read, so not compared with --cni-manifest: ${listOf(unread)}`);
  const hidden = results.flatMap(({ ref, hidden: paths = [] }) => paths.map((path) => `${ref} ${path}`));
  if (hidden.length > 0)
    context.missing(`hidden in the snapshot, so compare with --cni-manifest on the live cluster: ${listOf(hidden, 3)}`);

  const limits = lines(
    `${NOT_COMPARED}${left.length > 0 ? ` Nor were: ${listOf(unique(left))}.` : ''} To see every field:`,
    paste('kubectl diff -f YOUR-MANIFEST'),
  );
  const compared = count(results.length - left.length, 'object');
  if (changed.length === 0) {
    const but = hidden.length > 0 ? `, but ${count(hidden.length, 'hidden value')} could not be compared` : '';
    return {
      severity: 'info',
      message: `No difference from --cni-manifest in ${compared}${but}`,
      evidence: [],
      fix: limits,
    };
  }
  return {
    severity: 'warning',
    message: `The cluster differs from --cni-manifest in ${changed.length} of ${compared}`,
    objects: changed.map(({ ref }) => ref),
    evidence: changed.flatMap(({ ref, differences: found = [] }) => [ref, ...found.map((line) => `  ${line}`)]),
    impact: 'The next time that the manifest is applied, these change.',
    fix: lines('Copy the changes that you mean to keep into the manifest, then apply it.', limits),
  };
}
