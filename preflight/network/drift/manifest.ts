import { unique } from '../../../src/base/collections.ts';
import { lines } from '../../../src/base/shell.ts';
import { count, listOf } from '../../../src/base/words.ts';
import { isSameValue, withoutDigests } from '../../../src/cluster/harmless.ts';
import type { ResourceName } from '../../../src/model/objects/catalog.ts';
import type { Metadata } from '../../../src/model/objects/meta.ts';
import { paste } from '../../advice.ts';
import type { CheckContext, Draft } from '../../check.ts';
import { type Fields, fieldsOf, isRecord, ruleFields } from './fields.ts';

const LONGEST_VALUE = 80;

function show(value: string | undefined): string {
  if (value === undefined) return 'unset';
  const text = withoutDigests(value).trim();
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text;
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
function differences(kind: string, wantedObject: object, liveObject: object): string[] {
  // The rules of an aggregated role are filled in by the cluster.
  if ('aggregationRule' in wantedObject) return [];
  const read = (object: object): Fields => (kind.endsWith('Role') ? ruleFields(object) : fieldsOf(kind, object));
  const [wanted, live] = [read(wantedObject), read(liveObject)];
  const changed = unique([...wanted.keys(), ...live.keys()]).filter(
    (path) => !isSameValue(wanted.get(path), live.get(path)),
  );
  const items = changed.filter((path) => path.endsWith(']'));
  return changed
    .filter((path) => !items.some((item) => path.startsWith(`${item}.`)))
    .map((path) => `${path.replace('spec.template.spec.', '')}\t${describe(wanted.get(path), live.get(path))}`);
}

const LISTS = new Map<string, ResourceName>([
  ['DaemonSet', 'daemonSets'],
  ['Deployment', 'deployments'],
  ['ConfigMap', 'configMaps'],
  ['Role', 'roles'],
  ['ClusterRole', 'clusterRoles'],
  ['RoleBinding', 'roleBindings'],
  ['ClusterRoleBinding', 'clusterRoleBindings'],
  ['PodDisruptionBudget', 'budgets'],
  ['IPPool', 'ipPools'],
  ['Installation', 'installations'],
  ['CustomResourceDefinition', 'crds'],
  ['Namespace', 'namespaces'],
]);

const NOT_COMPARED =
  'Labels, annotations, replicas, resources, affinity, update strategies, CRD schemas and secret values are never compared.';

interface Comparison {
  ref: string;
  /** Absent when the object could not be compared. */
  differences?: string[];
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
  if (live) return { ref, differences: differences(kind, wanted, live) };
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

  const limits = lines(
    `${NOT_COMPARED}${left.length > 0 ? ` Nor were: ${listOf(unique(left))}.` : ''} To see every field:`,
    paste('kubectl diff -f YOUR-MANIFEST'),
  );
  const compared = count(results.length - left.length, 'object');
  if (changed.length === 0) {
    return { severity: 'info', message: `No difference from --cni-manifest in ${compared}`, evidence: [], fix: limits };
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
