import { createHash } from 'node:crypto';
import { groupBy } from '../src/base/collections.ts';
import { REDACTED } from '../src/base/redact.ts';
import { type ScriptCall, scriptText } from '../src/base/script.ts';
import { sh } from '../src/base/shell.ts';
import { listOf } from '../src/base/words.ts';
import { parseFlags } from '../src/cluster/flags.ts';
import { clusterConfiguration } from '../src/cluster/kubeadm/config.ts';
import { hasExternalEtcd } from '../src/cluster/kubeadm/etcd.ts';
import { repositoryFor, upgradesAddon } from '../src/cluster/kubeadm/images.ts';
import { kubeletFlagsAfter, socketPath } from '../src/cluster/kubeadm/kubelet.ts';
import { isBehind, type NodeVersions } from '../src/cluster/node-versions.ts';
import { REHEARSAL_DIR } from '../src/model/rehearsal.ts';
import type { Stage } from '../src/model/stage.ts';
import { etcdFlags } from './backup.ts';
import { pullImages } from './images.ts';
import { packageFactsOf, Packages, STAGING_DIR } from './packages.ts';
import { commandOf, type Hop, MINUTES, stage, type Task } from './step.ts';

/** How long a pass on the same settings and files lets `apply` skip the rehearsal. The data may change meanwhile. */
const REUSE_MINUTES = 7 * 24 * 60;
const SECONDS_PER_HOP = 5 * MINUTES;

/** A node's kubelet flags at `version`. A masked value might not parse, and would fail for no fault of the node's. */
function kubeletWords({ snapshot }: Hop, node: string, version: string): string[] {
  const host = snapshot.hosts?.[node];
  const flags = parseFlags((host && kubeletFlagsAfter(host, version).kubeletArgs) ?? []);
  return flags.filter(({ value }) => !value?.includes(REDACTED)).flatMap(({ words }) => words);
}

/** A line for each set of gates that a worker's flags or drop-ins add: the nodes, and then the gates. */
function workersGates({ snapshot, nodeVersions, chosen }: Hop): string {
  const gatesOf = (name: string): string => {
    const { kubeletArgs = [], kubeletDropIns = {} } = snapshot.hosts?.[name] ?? {};
    const flags = parseFlags(kubeletArgs).filter((flag) => flag.name === 'feature-gates');
    const files = Object.entries(kubeletDropIns).filter(([path]) => path.startsWith('featureGates.'));
    const gates = [...flags.map(({ value }) => value), ...files.map(([path, on]) => `${path.split('.')[1]}=${on}`)];
    return gates.join().replace(/\s/g, '');
  };
  const workers = nodeVersions.filter((each) => !each.controlPlane && chosen.has(each.name)).map(({ name }) => name);
  const sets = [...groupBy(workers, gatesOf)].filter(([gates]) => gates && !gates.includes(REDACTED));
  return sets.map(([gates, names]) => `${listOf(names, 3)} ${gates}`).join('\n');
}

function rehearsalScript(hop: Hop, versions: readonly string[], plane: NodeVersions, isFirst: boolean): ScriptCall {
  const { snapshot, settings } = hop;
  const config = clusterConfiguration(snapshot);
  const downloads = versions.map((to) => new Packages(packageFactsOf(snapshot, plane.name), to, settings).download());
  // The copy needs an image of etcd, even where the cluster's own is external.
  const pulls = versions.map((to) => pullImages(snapshot, plane.node, to, settings, { alwaysEtcd: true }));
  const inputs = {
    NODE: plane.name,
    VERSIONS: versions,
    SOCKET: socketPath(snapshot.hosts?.[plane.name]?.criSocket),
    PATCHES: settings.kubeadm.patches,
    REPOSITORY: repositoryFor(config, hop.to),
    ETCD_FLAGS: etcdFlags(config),
    ETCD_IS_EXTERNAL: hasExternalEtcd(snapshot),
    UPGRADES_ETCD: settings.kubeadm.etcdUpgrade !== false,
    UPGRADES_DNS: upgradesAddon(snapshot, 'coredns', settings),
    UPGRADES_KUBELET: !settings.kubeadm.skipPhases?.includes('kubelet-config'),
    // The control planes share their data, so one of them reads it.
    READS_DATA: isFirst,
    KUBELETS: versions.map((to) => kubeletWords(hop, plane.name, to).join('\n')),
    OTHER_GATES: isFirst ? workersGates(hop) : '',
  };
  const name = 'rehearsal/run';
  const values = {
    ...inputs,
    KEY: createHash('sha256')
      .update(JSON.stringify(inputs) + scriptText(name))
      .digest('hex'),
    FOLDER: REHEARSAL_DIR,
    STAGED: STAGING_DIR,
    SOURCE_FILE: downloads[0]?.script.values.SOURCE_FILE,
    DOWNLOADS: downloads.map(({ script }) => commandOf(script)),
    HAS_IMAGES: pulls.map(({ doneWhen }) => (doneWhen ? commandOf(doneWhen) : 'false')),
    PULLS: pulls.map(({ script }) => commandOf(script)),
    REUSE_MINUTES: settings.rehearsal ? 0 : REUSE_MINUTES,
    DEADLINE: SECONDS_PER_HOP * versions.length,
  };
  return { name, values };
}

/** Tries this hop and the later ones on each control plane that has yet to restart, one at a time. */
export function rehearse(hop: Hop, later: readonly string[]): Stage[] {
  const hops = [hop.to, ...later];
  const planes = hop.nodeVersions.filter(
    (each) => each.controlPlane && hop.chosen.has(each.name) && isBehind(each.apiServer, hop.to),
  );
  const task = (plane: NodeVersions, index: number): Task => ({
    name: 'rehearsal',
    node: plane.name,
    title: `Rehearse ${listOf(hops)} on a copy, on ${plane.name}`,
    why: 'The new components start on a copy of the real data and settings, where they can reach nothing. A fault found here costs no outage.',
    command: sh`# Optional by hand, since it needs this tool: upgrade rehearse --to ${hops.at(-1) ?? hop.to}`,
    guide: [],
    action: {
      type: 'rehearse',
      hops,
      script: rehearsalScript(hop, hops, plane, index === 0),
      timeoutSeconds: (SECONDS_PER_HOP + 30 * MINUTES) * hops.length,
    },
  });
  const options = { name: 'rehearsal', title: 'Rehearse on a copy', kind: 'rehearsal', hop: hop.to } as const;
  return hop.settings.rehearsal === false ? [] : stage(options, planes.map(task));
}
