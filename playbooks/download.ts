import { groupBy } from '../src/base/collections.ts';
import { patchFolder } from '../src/cluster/kubeadm/options.ts';
import { REDACTED } from '../src/base/redact.ts';
import { listOf } from '../src/base/words.ts';
import { parseFlags } from '../src/cluster/flags.ts';
import { kubeletFlagsAfter } from '../src/cluster/kubeadm/kubelet.ts';
import type { NodeVersions } from '../src/cluster/node-versions.ts';
import { minorOf } from '../src/cluster/versions.ts';
import type { Stage } from '../src/model/stage.ts';
import { copyAhead } from './backup.ts';
import { installFastRestart } from './fast-restart.ts';
import { kubeadmVersion, pullImages } from './images.ts';
import { packageFactsOf, Packages, stagedBinary } from './packages.ts';
import { type Hop, MINUTES, onNode, skippedBy, stage, type Task } from './step.ts';

/** Tries the flags of `owner` on the kubelet that is staged on `node`. */
function tryKubelet({ snapshot, to }: Hop, node: string, owner = node): Task {
  const host = snapshot.hosts?.[owner];
  const args = host && kubeletFlagsAfter(host, to).kubeletArgs;
  // A flag with a hidden value is still tried, since the new kubelet may lack it. A map takes an empty value, and
  // every other type takes 0.
  const flags = parseFlags(args ?? []).flatMap(({ name, value, words }) =>
    value?.includes(REDACTED) ? `--${name}=${value.includes('=') || name === 'manifest-url-header' ? '' : 0}` : words,
  );
  const values = {
    KUBELET: stagedBinary(to, 'kubelet'),
    FLAGS_ARE_KNOWN: args !== undefined,
    FLAGS: flags,
  };
  return onNode(node, {
    name: 'rehearse-kubelet',
    title: "Try the new kubelet on this node's flags",
    why: 'A kubelet that refuses a flag would not start after the drain. With --version it only reads its flags.',
    script: { name: 'upgrade/try-kubelet', values },
    check: 'removed-flags',
  });
}

function diffManifests({ snapshot, to, settings }: Hop, node: string): Task {
  const patched = patchFolder(snapshot, node, settings) ? ' It does not apply your patches, so they show as lost.' : '';
  const VERSION = kubeadmVersion(to);
  return onNode(node, {
    name: 'rehearse-manifests',
    title: 'Show what kubeadm will change in the static pods',
    why: `kubeadm writes the manifests again, so any hand edit that shows here with a minus will be lost.${patched}`,
    script: { name: 'upgrade/diff-manifests', values: { KUBEADM: stagedBinary(to, 'kubeadm'), VERSION } },
    check: 'static-pod-drift',
    needsApi: true,
  });
}

function fetchAhead({ snapshot, to, settings }: Hop, node: string): Task {
  return onNode(node, {
    name: `fetch-${minorOf(to)}`,
    title: `Fetch the ${to} programs on ${node}`,
    why: "Nothing is installed, and the node's package source stays at its own minor.",
    ...new Packages(packageFactsOf(snapshot, node), to, settings).fetch(),
  });
}

function images({ snapshot, to, settings }: Hop, { name, node }: NodeVersions): Task {
  return onNode(name, {
    name: 'images',
    title: `Pull the ${to} images on ${name}`,
    why: 'With the images on the node, a component is down only while it restarts, and does not wait for a download.',
    ...pullImages(snapshot, node, to, settings),
    timeoutSeconds: 30 * MINUTES,
    check: 'images',
  });
}

function prepareNode(hop: Hop, versions: NodeVersions): Task[] {
  const { snapshot, to, settings } = hop;
  const { name, controlPlane } = versions;
  const earlier = skippedBy(hop, name).map((skipped) => fetchAhead(skipped, name));
  // Its kubelet stays, but its kube-proxy moves with the control plane.
  if (hop.skipsThisMinor.has(name)) return [...earlier, fetchAhead(hop, name), images(hop, versions)];
  return [
    ...earlier,
    onNode(name, {
      name: 'download',
      title: `Download the ${to} packages on ${name}`,
      why: 'Nothing has restarted on this node yet, so a missing package or a slow mirror does no harm.',
      ...new Packages(packageFactsOf(snapshot, name), to, settings).download(),
      timeoutSeconds: 30 * MINUTES,
    }),
    tryKubelet(hop, name),
    ...(controlPlane ? [diffManifests(hop, name)] : []),
    images(hop, versions),
    ...(controlPlane ? installFastRestart(hop, name) : []),
  ];
}

/**
 * Workers that download in the background get their new kubelet only after the control plane has begun to restart. So
 * each set of flags that they use is tried beforehand, on a control plane's copy.
 */
function tryWorkersFlags(hop: Hop, plane: string, workers: readonly string[]): Task[] {
  const flagsOf = (name: string): string =>
    parseFlags(hop.snapshot.hosts?.[name]?.kubeletArgs ?? [])
      .map((flag) => flag.name)
      .toSorted()
      .join();
  const untried = groupBy(workers, flagsOf);
  untried.delete('');
  untried.delete(flagsOf(plane));
  return [...untried.values()].map((alike) => ({
    ...tryKubelet(hop, plane, alike[0]),
    name: `rehearse-kubelet-of-${alike[0]}`,
    title: `Try the new kubelet on the flags of ${listOf(alike, 3)}`,
  }));
}

/** Downloads, and trials of the target's own programs. While kubeadm restarts control planes, workers download. */
export function download(hop: Hop, nodes: readonly NodeVersions[], restartsPlanes: boolean): Stage[] {
  const common = { kind: 'download', hop: hop.to, pace: 'together' } as const;
  const first = { ...common, name: 'download', title: 'Download the packages and images, and try them' };
  const prepare = (some: readonly NodeVersions[]): Task[] => some.flatMap((each) => prepareNode(hop, each));
  const planes = nodes.filter((each) => each.controlPlane);
  const workers = nodes.filter((each) => !each.controlPlane);
  if (!restartsPlanes || !planes[0]) return stage(first, prepare(nodes));

  const names = workers.map(({ name }) => name).filter((name) => !hop.skipsThisMinor.has(name));
  return [
    ...stage(first, [...prepare(planes), ...tryWorkersFlags(hop, planes[0].name, names)]),
    ...stage(
      {
        ...common,
        name: 'download-workers',
        title: 'Download on the workers',
        overlaps: ['copies', 'rehearsal', 'backup', 'control-plane'],
      },
      prepare(workers),
    ),
  ];
}

/** The part of `download` and of the backup that can be done days ahead. Only the next hop's kubeadm can read today's manifests. */
export function downloadAhead(hop: Hop, nodes: readonly NodeVersions[], isNext: boolean): Stage[] {
  const prepare = (versions: NodeVersions): Task[] => {
    const { name, controlPlane } = versions;
    return [
      ...[...skippedBy(hop, name), hop].map((each) => fetchAhead(each, name)),
      ...(hop.skipsThisMinor.has(name) ? [] : [tryKubelet(hop, name)]),
      ...(controlPlane && isNext ? [diffManifests(hop, name)] : []),
      images(hop, versions),
      ...(isNext ? copyAhead(hop, versions) : []),
    ];
  };
  return stage(
    {
      name: 'download',
      title: 'Fetch the programs and images, and try them',
      kind: 'download',
      hop: hop.to,
      pace: 'together',
    },
    nodes.flatMap(prepare),
  );
}
