import { sh } from '../base/shell.ts';
import type { Metadata } from '../model/objects/meta.ts';

/** The labels and annotations by which each tool knows its own objects. GitOps comes first, since it may run Helm. */
const MARKS: [key: string, manager: (value: string) => string][] = [
  ['argocd.argoproj.io/tracking-id', (value) => `the Argo CD application ${value.split(':')[0]}`],
  ['argocd.argoproj.io/instance', (value) => `the Argo CD application ${value}`],
  ['kustomize.toolkit.fluxcd.io/name', (value) => `the Flux Kustomization ${value}`],
  ['helm.toolkit.fluxcd.io/name', (value) => `the Flux HelmRelease ${value}`],
  ['objectset.rio.cattle.io/hash', () => "Rancher's Fleet"],
  ['meta.helm.sh/release-name', (value) => `the Helm release ${value}`],
  ['app.kubernetes.io/managed-by', (value) => value],
];

export const MANAGER_KEYS = MARKS.map(([key]) => key);

/** What else writes this object, and so may undo a change: its owner, a GitOps controller or Helm. */
export function managedBy({ labels, annotations, ownerReferences: [owner] = [] }: Metadata): string | undefined {
  if (owner) return `${owner.kind} ${owner.name}`;
  const marks = { ...labels, ...annotations };
  const [found] = MARKS.flatMap(([key, manager]) => (marks[key] ? manager(marks[key]) : []));
  return found;
}

interface HelmRelease {
  name: string;
  namespace: string;
}

/** Undefined too if a GitOps controller runs Helm, since the change must then be made there. */
export function helmReleaseOf(metadata: Metadata): HelmRelease | undefined {
  const [name, namespace] = ['name', 'namespace'].map((key) => metadata.annotations?.[`meta.helm.sh/release-${key}`]);
  const mark = MANAGER_KEYS.find((key) => metadata.annotations?.[key] ?? metadata.labels?.[key]);
  if (!name || metadata.ownerReferences?.length || mark !== 'meta.helm.sh/release-name') return undefined;
  return { name, namespace: namespace ?? metadata.namespace ?? 'default' };
}

/** `--reuse-values` would keep the old chart's image tags. */
export function helmUpgrade({ name, namespace }: HelmRelease, chart: string, repo: string, version: string): string[] {
  return [
    sh`helm get values ${name} -n ${namespace} -o yaml >${`${name}-values.yaml`}`,
    sh`helm upgrade ${name} ${chart} --repo ${repo} --version ${`v${version}`} -n ${namespace} -f ${`${name}-values.yaml`}`,
  ];
}
