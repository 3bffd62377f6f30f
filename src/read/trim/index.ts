import { UpgradeError } from '../../model/errors.ts';
import { SCHEMAS, type ConfigMap, type Resource, type ResourceName } from '../../model/objects/catalog.ts';
import { KINDS } from '../../model/objects/kinds.ts';
import type { Metadata } from '../../model/objects/meta.ts';
import type { Pod } from '../../model/objects/pod.ts';
import type { Budget, Workload } from '../../model/objects/workloads.ts';
import { isKeptConfigMap, redactData } from './config-maps.ts';
import { scrubPodSpec } from './pod-spec.ts';
import { rawRef, textAt, withoutNulls } from './raw.ts';

/** Any other annotation may hold anything, a whole manifest included. */
const KEPT_ANNOTATIONS = [
  'kubernetes.io/config.',
  'kubeadm.',
  'kubeadm-upgrade/',
  'projectcalico.org/',
  'alpha.kubernetes.io/provided-node-ip',
  'node.alpha.kubernetes.io/',
  'scheduler.alpha.kubernetes.io/',
  'flannel.alpha.coreos.com/public-ip',
  'deprecated.daemonset.template.generation',
];
/** Calico packs an object's own annotations into this one. */
const CALICO_METADATA = 'projectcalico.org/metadata';

export class MalformedObject extends UpgradeError {}

/**
 * The one way into a Snapshot, from a live cluster or a file: keeps what checks read of an object, and no secret.
 * Returns undefined for an object that is not kept at all.
 */
export function trim<Name extends ResourceName>(
  name: Name,
  raw: unknown,
  apiVersion?: string,
): Resource<Name> | undefined {
  if (
    name === 'configMaps' &&
    !isKeptConfigMap(textAt(raw, 'metadata', 'namespace'), textAt(raw, 'metadata', 'name'))
  ) {
    return undefined;
  }
  const object = validate(name, raw);
  scrubAnnotations(object.metadata);
  if (name === 'pods') scrubPod(object as Pod);
  else if (name === 'deployments' || name === 'statefulSets' || name === 'daemonSets')
    scrubWorkload(object as Workload);
  else if (name === 'configMaps') scrubConfigMap(object as ConfigMap);
  else if (name === 'budgets' && apiVersion === 'policy/v1beta1') convertBetaBudget(object as Budget);
  return object;
}

function validate<Name extends ResourceName>(name: Name, raw: unknown): Resource<Name> {
  const schema = SCHEMAS[name];
  // Nulls are rare, and looking for them costs more than the parse.
  let result = schema.safeParse(raw);
  if (!result.success) result = schema.safeParse(withoutNulls(raw));
  if (result.success) return result.data as Resource<Name>;
  const [issue] = result.error.issues;
  const problem = issue?.message.replace(/^Invalid input: /, '');
  throw new MalformedObject(`${rawRef(KINDS[name].kind, raw)} is malformed at ${issue?.path.join('.')} (${problem})`);
}

function scrubAnnotations(metadata: Metadata): void {
  if (!metadata.annotations) return;
  const kept = Object.entries(metadata.annotations).filter(
    ([key]) => key !== CALICO_METADATA && KEPT_ANNOTATIONS.some((prefix) => key.startsWith(prefix)),
  );
  // Not deleted, which would turn each object into a slow and large dictionary.
  metadata.annotations = kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

function scrubPod({ metadata, spec }: Pod): void {
  if (spec) scrubPodSpec(spec, { namespace: metadata.namespace, labels: metadata.labels });
}

function scrubWorkload({ metadata, spec }: Workload): void {
  const template = spec?.template;
  if (template?.spec) scrubPodSpec(template.spec, { namespace: metadata.namespace, labels: template.metadata?.labels });
}

function scrubConfigMap(configMap: ConfigMap): void {
  if (configMap.data) configMap.data = redactData(configMap.data);
}

/** An empty selector chooses no pod in policy/v1beta1, which policy/v1 says with no selector. */
function convertBetaBudget({ spec }: Budget): void {
  const { matchLabels = {}, matchExpressions = [] } = spec?.selector ?? {};
  if (spec && Object.keys(matchLabels).length + matchExpressions.length === 0) delete spec.selector;
}
