import { configMapOf, isControlPlane, KUBE_COMPONENTS } from '../objects.ts';
import { clusterConfiguration, type ClusterConfiguration, type ImageChoice } from './config.ts';
import type { Node } from '../../model/objects/node.ts';
import type { Settings } from '../../settings/index.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { atLeast, minorOf } from '../versions.ts';
import facts from './bundles.json' with { type: 'json' };

const NEW_REPOSITORY = 'registry.k8s.io';
const OLD_REPOSITORY = 'k8s.gcr.io';

/** Annotation on a pod of a projected snapshot whose image is a guess. It never reaches a cluster. */
export const ASSUMED_IMAGE = 'kubeadm-upgrade/assumed-image';

type Bundle = { seenIn?: string; etcd: string; coredns: string; pause: string };
const BUNDLES: Record<string, Bundle> = facts.bundles;

export const bundleOf = (version: string): Bundle | undefined => BUNDLES[minorOf(version)];

export const isBareMinor = (version: string): boolean => version === minorOf(version);

interface TargetImage {
  component: string;
  reference: string;
  /** False where the tag is that of another patch release of the same minor. */
  certain: boolean;
}

/** A bare minor means its newest patch. */
export const defaultRepository = (version: string): string =>
  version === '1.24' || atLeast(version, '1.24.9') ? NEW_REPOSITORY : OLD_REPOSITORY;

/** The repository that kubeadm will use. Until 1.26 it moves a cluster off the retired default by itself. */
export function repositoryFor(config: ClusterConfiguration | undefined, version: string): string {
  const repository = config?.imageRepository;
  const isMoved = repository === OLD_REPOSITORY && !atLeast(version, '1.26');
  return !repository || isMoved ? defaultRepository(version) : repository;
}

/** Whether kubeadm will replace an add-on. It leaves alone one that is disabled, skipped or has no ConfigMap. */
export function upgradesAddon(snapshot: Snapshot, addon: 'coredns' | 'kube-proxy', settings?: Settings): boolean {
  const config = clusterConfiguration(snapshot);
  const disabled = addon === 'coredns' ? config?.dns?.disabled : config?.proxy?.disabled;
  const skipped = settings?.kubeadm.skipPhases?.some((phase) => ['addon', `addon/${addon}`].includes(phase));
  return !disabled && !skipped && (!config || configMapOf(snapshot, addon) !== undefined);
}

/** The images that kubeadm asks for at `version`, as far as they can be known without running it. */
export function targetImages(snapshot: Snapshot, version: string): TargetImage[] {
  const config = clusterConfiguration(snapshot);
  const repository = repositoryFor(config, version);
  const bundle = bundleOf(version);

  const bundled = (component: 'etcd' | 'coredns' | 'pause', choice?: ImageChoice): TargetImage[] => {
    const tag = choice?.imageTag || bundle?.[component];
    const from = choice?.imageRepository || repository;
    const nested = component === 'coredns' && from === defaultRepository(version) && atLeast(version, '1.21');
    const reference = `${from}/${nested ? 'coredns/' : ''}${component}:${tag}`;
    return tag ? [{ component, reference, certain: Boolean(choice?.imageTag) || bundle?.seenIn === version }] : [];
  };
  const released = (component: string): TargetImage => ({
    component,
    reference: `${repository}/${component}:v${isBareMinor(version) ? `${version}.0` : version}`,
    certain: !isBareMinor(version),
  });
  return [
    ...KUBE_COMPONENTS.map(released),
    ...(config?.proxy?.disabled ? [] : [released('kube-proxy')]),
    ...(config?.dns?.disabled ? [] : bundled('coredns', config?.dns)),
    ...bundled('pause'),
    ...(config?.etcd?.external ? [] : bundled('etcd', config?.etcd?.local)),
  ];
}

/** The components whose images a worker runs. */
export function workerComponents(snapshot: Snapshot, settings: Settings): string[] {
  const addons = (['kube-proxy', 'coredns'] as const).filter((addon) => upgradesAddon(snapshot, addon, settings));
  return [...addons, 'pause'];
}

/** Returns the images that each node needs. The cluster's configuration is read once, for all nodes. */
export function imagesByNode(snapshot: Snapshot, version: string, settings: Settings): (node: Node) => TargetImage[] {
  const all = targetImages(snapshot, version);
  const components = workerComponents(snapshot, settings);
  const forWorkers = all.filter(({ component }) => components.includes(component));
  return (node) => (isControlPlane(node) ? all : forWorkers);
}

/** kubeadm asks for coredns/coredns only in its default repository. This is where a plain mirror has the image. */
export function nestedCoredns(reference: string): string | undefined {
  const nested = reference.replace(/(?<!\/coredns)\/coredns:v/, '/coredns/coredns:v');
  return nested === reference ? undefined : nested;
}

/** Neither official repository has CoreDNS at the flat path. */
export const isNeverPublished = (reference: string): boolean =>
  [NEW_REPOSITORY, OLD_REPOSITORY].some((repository) => reference.startsWith(`${repository}/coredns:v`));
