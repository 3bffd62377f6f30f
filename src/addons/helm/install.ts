/** Which release an item of `--with` means, as far as the marks on the cluster's workloads show. */
import { groupBy, unique } from '../../base/collections.ts';
import { gitOpsOwner, helmReleaseOf, managedBy } from '../../cluster/managers.ts';
import { refOf } from '../../cluster/objects.ts';
import type { ChartInstall } from '../../model/chart.ts';
import { KINDS } from '../../model/objects/kinds.ts';
import type { Metadata } from '../../model/objects/meta.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { type Extras, helmKeys, releaseIn } from '../../settings/with.ts';
import { CHART_ADDONS } from '../index.ts';
import type { ChartAddon } from './contract.ts';

export const WORKLOADS = ['deployments', 'daemonSets', 'statefulSets'] as const;
const CHART_LABEL = /^(.+?)-v?(\d+\.\d+\.\d+.*)$/;

export const chartAddonOf = (key: string): ChartAddon | undefined => CHART_ADDONS.find(({ name }) => name === key);

export const titleOf = (key: string): string => chartAddonOf(key)?.title ?? key.replace(/^helm:/, 'the Helm release ');

/** Argo CD only renders a chart, so its release is known by a label. */
const releaseNames = (metadata: Metadata): (string | undefined)[] => [
  helmReleaseOf(metadata)?.name ?? metadata.labels?.['app.kubernetes.io/instance'],
  gitOpsOwner(metadata)?.split(' ').at(-1),
];

/** A subchart's workloads have its own label. The main chart is the one with the release's name, or with most of them. */
function chartByLabels(name: string, marked: readonly Metadata[]): Pick<ChartInstall, 'chart' | 'running'> {
  const labels = marked.flatMap(({ labels }) => labels?.['helm.sh/chart'] ?? labels?.chart ?? []);
  const weight = ([label, alike]: [string, string[]]): number =>
    CHART_LABEL.exec(label)?.[1] === name ? labels.length + alike.length : alike.length;
  const [[label = ''] = []] = [...groupBy(labels, String)].sort((one, other) => weight(other) - weight(one));
  const [, chart, version] = CHART_LABEL.exec(label) ?? [];
  return version ? { chart, running: { version: version.replace('_', '+') } } : {};
}

/** More than one if the key names no namespace, and several have a release of that name. */
export function installsOf(key: string, snapshot: Snapshot): ChartInstall[] {
  const addon = chartAddonOf(key);
  const found = addon?.chart.find(snapshot);
  const wanted = found ? (helmReleaseOf(found.metadata) ?? found.metadata) : releaseIn(key);
  if (!wanted) return [];
  const workloads = WORKLOADS.flatMap((list) =>
    (snapshot.resources[list] ?? []).map(({ metadata }) => ({ metadata, ref: refOf(KINDS[list].kind, { metadata }) })),
  ).filter(({ metadata }) => metadata.name === found?.metadata.name || releaseNames(metadata).includes(wanted.name));
  const homes = groupBy(workloads, ({ metadata }) => helmReleaseOf(metadata)?.namespace ?? metadata.namespace ?? '');
  return [...homes]
    .filter(([namespace]) => namespace === (wanted.namespace ?? namespace))
    .map(([namespace, own]) => {
      const marked = own.map(({ metadata }) => metadata);
      return {
        name: marked.map(helmReleaseOf).find(Boolean)?.name ?? wanted.name,
        namespace,
        ...chartByLabels(wanted.name, marked),
        ...(addon && { chart: addon.chart.name }),
        ...(found?.version && { running: { version: found.version } }),
        gitOps: [...marked, ...(found ? [found.metadata] : [])].map(gitOpsOwner).find(Boolean),
        workloads: unique(own.map(({ ref }) => ref)),
      };
    });
}

/** Whether Helm, or a GitOps controller, has installed an add-on. One that an operator or an installer owns is neither. */
export function isByChart({ chart }: ChartAddon, snapshot: Snapshot): boolean {
  const metadata = chart.find(snapshot)?.metadata;
  return Boolean(metadata && (gitOpsOwner(metadata) ?? managedBy(metadata)?.startsWith('the Helm release')));
}

/** `helm:web` and `helm:apps/web` can be one release. */
function releaseNamedBy(key: string, snapshot: Snapshot): string {
  const [install, another] = installsOf(key, snapshot);
  return install && !another ? `${install.namespace}/${install.name}` : key;
}

/** The keys of `--with` that this machinery moves. The network comes first, and a release's later key wins. */
export const chartKeys = (wanted: Extras = {}, snapshot: Snapshot): string[] => [
  ...CHART_ADDONS.filter((addon) => wanted[addon.name] && isByChart(addon, snapshot)).map(({ name }) => name),
  ...new Map(helmKeys(wanted).map((key) => [releaseNamedBy(key, snapshot), key])).values(),
];
