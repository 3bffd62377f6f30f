/** Whole objects, as a manifest or the API has them. */
import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../../base/collections.ts';
import { redactValue } from '../../base/redact.ts';
import { fieldAt } from '../../cluster/changes.ts';
import { keepArgs, keepEntry, keepValue } from '../../cluster/harmless.ts';
import { refOf } from '../../cluster/objects.ts';
import type { NewObject } from '../../model/remedy.ts';

export type Tree = Record<string, unknown>;

export interface WholeContainer extends Tree {
  name: string;
  image: string;
}

export const idOf = (object: NewObject): string => refOf(object.kind, object);
export const labelOf = ({ kind, metadata }: NewObject): string => `${kind}/${metadata.name}`;

export const counterpart = (object: NewObject, among: readonly NewObject[] = []): NewObject | undefined =>
  among.find((each) => idOf(each) === idOf(object));

export const isCrd = ({ kind }: NewObject): boolean => kind === 'CustomResourceDefinition';
export const isWorkload = ({ kind }: NewObject): boolean => kind === 'DaemonSet' || kind === 'Deployment';
/** What must be there before a new pod starts. */
export const isPermission = ({ kind }: NewObject): boolean =>
  /^(Namespace|ServiceAccount|(Cluster)?Role(Binding)?)$/.test(kind);

export const podSpecOf = (object: unknown): Tree => (fieldAt(object, ['spec', 'template', 'spec']) ?? {}) as Tree;

export function containersOf(object: NewObject | undefined): WholeContainer[] {
  const { initContainers = [], containers = [] } = podSpecOf(object) as Record<string, WholeContainer[] | undefined>;
  return [...initContainers, ...containers];
}

export const imageOf = (objects: readonly NewObject[], container: string): string | undefined =>
  objects.flatMap(containersOf).find(({ name }) => name === container)?.image;

/** What the API server fills in or leaves out, by the end of a field's path. Without it an object means the same. */
const DEFAULTS: [path: RegExp, value: unknown][] = [
  [/^spec\.revisionHistoryLimit$/, 10],
  [/^spec\.progressDeadlineSeconds$/, 600],
  [/^spec\.(strategy|updateStrategy)\.type$/, 'RollingUpdate'],
  [/^spec\.strategy\.rollingUpdate\.(maxSurge|maxUnavailable)$/, '25%'],
  [/^spec\.updateStrategy\.rollingUpdate\.maxSurge$/, 0],
  [/^spec\.updateStrategy\.rollingUpdate\.maxUnavailable$/, 1],
  [/^spec\.type$/, 'ClusterIP'],
  [/^spec\.sessionAffinity$/, 'None'],
  [/^spec\.internalTrafficPolicy$/, 'Cluster'],
  [/spec\.dnsPolicy$/, 'ClusterFirst'],
  [/spec\.restartPolicy$/, 'Always'],
  [/spec\.schedulerName$/, 'default-scheduler'],
  [/spec\.terminationGracePeriodSeconds$/, 30],
  [/\.terminationMessagePath$/, '/dev/termination-log'],
  [/\.terminationMessagePolicy$/, 'File'],
  [/Probe\.(successThreshold|timeoutSeconds)$/, 1],
  [/Probe\.failureThreshold$/, 3],
  [/Probe\.periodSeconds$/, 10],
  [/httpGet\.scheme$/, 'HTTP'],
  [/ports\.protocol$/, 'TCP'],
  [/fieldRef\.apiVersion$/, 'v1'],
  [/(env\.value|hostPath\.type)$/, ''],
  [/volumeMounts\.readOnly$/, false],
  [/(secret|configMap)\.defaultMode$/, 0o644],
  [/(^|\.)(resources|securityContext|annotations|labels|strategy|updateStrategy|rollingUpdate|data)$/, {}],
  [/(^|\.)imagePullSecrets$/, []],
];

/** What the cluster maintains by itself. */
const BOOKKEEPING =
  /^(status|metadata\.(uid|resourceVersion|generation|managedFields|creationTimestamp)|metadata\.annotations\.(deployment\.kubernetes\.io\/revision|deprecated\.daemonset\.template\.generation)|spec\.template\.spec\.serviceAccount)$/;

function pruned(value: unknown, path: string): unknown {
  if (Array.isArray(value)) return value.map((item) => pruned(item, path));
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).flatMap(([key, field]) => {
    const at = path ? `${path}.${key}` : key;
    if (field === null || field === undefined || BOOKKEEPING.test(at)) return [];
    const kept = pruned(field, at);
    return DEFAULTS.some(([ending, usual]) => ending.test(at) && isDeepStrictEqual(kept, usual)) ? [] : [[key, kept]];
  });
  return Object.fromEntries(entries);
}

/** A copy that holds only what someone has chosen, so that a manifest's object and a live one can be compared. */
export const withoutDefaults = (object: NewObject): NewObject => pruned(object, '') as NewObject;

function redacted(value: unknown, name: string, parent = ''): unknown {
  if (typeof value === 'string') return parent === 'data' ? keepEntry(name, value) : redactValue(name, value);
  if (Array.isArray(value))
    return name === 'command' || name === 'args'
      ? keepArgs(value.map(String))
      : value.map((item) => redacted(item, name));
  if (!isRecord(value)) return value;
  if (typeof value.value === 'string' && typeof value.name === 'string')
    return { ...value, value: keepValue(value.name, value.value) };
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, redacted(field, key, name)]));
}

/** What a plan may see. An annotation can hold anything, a whole manifest included. */
export function withoutSecrets(object: NewObject): NewObject {
  return redacted(
    withoutDefaults({ ...object, metadata: { ...object.metadata, annotations: undefined } as never }),
    '',
  ) as NewObject;
}
