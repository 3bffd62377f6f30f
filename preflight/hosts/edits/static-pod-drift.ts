import { groupBy, unique } from '../../../src/base/collections.ts';
import { flagValue, parseFlags } from '../../../src/cluster/flags.ts';
import { clusterConfiguration, type ClusterConfiguration } from '../../../src/cluster/kubeadm/config.ts';
import type { Component } from '../../../src/cluster/objects.ts';
import { KUBEADM_CONFIG } from '../../../src/cluster/ranges/cluster-range.ts';
import type { HostFacts, Manifest } from '../../../src/model/host-facts.ts';
import type { Check, CheckContext, Draft } from '../../check.ts';
import etcd from '../facts/etcd.json' with { type: 'json' };
import { finding, planesToMove, requireHosts, type Sighting } from '../support.ts';
import { COMPONENTS, describeEdit, type Edit, editsOf, settingOf, withoutSlash } from './manifest-edits.ts';
import { fileFindings, FOLDER, missingEtcdPaths, missingPatches, type Planes } from './manifest-files.ts';
import { keepEdits } from './manifest-fix.ts';
import { isPatched } from './patches.ts';

type Seen = Sighting & { component: Component; edit: Edit; harm?: string };

/** The API server's flags whose loss is an outage. */
const VITAL_FLAGS: [RegExp, string][] = [
  [/encryption-provider-config$/, 'The API server could no longer read encrypted Secrets.'],
  [/^etcd-prefix$/, 'The API server would find none of its objects.'],
  [/^service-account-(issuer|key-file)$/, 'The tokens that pods hold now would be refused.'],
  [/^service-cluster-ip-range$/, 'The Services would be outside their range.'],
];

/** The outage that follows from losing an edit, for those edits that cause one. */
function harmOf(edit: Edit, all: Edit[], manifest: Manifest, host: HostFacts): string | undefined {
  const { kind, name, now, after } = edit;
  if (now === undefined || now === after) return undefined;
  // Where the new value holds all that the old one did, it was added to on purpose.
  const shrinks = now.split(',').some((each) => !after?.split(',').includes(each));
  const vital = kind === 'flag' && manifest.name === 'kube-apiserver' && VITAL_FLAGS.find(([flag]) => flag.test(name));
  if (vital && shrinks) return vital[1];
  const quota = Number(after) || etcd.defaultQuotaBytes;
  if (name === 'quota-backend-bytes' && quota > 0 && host.etcd?.members.some(({ dbBytes = 0 }) => dbBytes >= quota))
    return "etcd's database would be over its quota, and etcd would refuse all writes.";
  const dataDir = withoutSlash(flagValue(manifest.args, 'data-dir') ?? '');
  if (
    manifest.name === 'etcd' &&
    ((kind === 'flag' && name === 'data-dir') || (kind === 'mount' && name === dataDir))
  ) {
    return 'etcd would start on another directory, with old data or none.';
  }
  if (kind !== 'mount' || after !== undefined) return undefined;
  const isLost = (flag: string): boolean => all.some((each) => each.kind === 'flag' && each.name === flag);
  // A log is simply created inside the container instead.
  const reader = parseFlags(manifest.args ?? []).find(
    (flag) =>
      !isLost(flag.name) &&
      /(file|config)$/.test(flag.name) &&
      flag.name !== 'log-file' &&
      `${flag.value}/`.startsWith(`${name}/`),
  );
  const inPki =
    name.startsWith('/etc/kubernetes/pki/') && name === withoutSlash(now) && manifest.name !== 'kube-scheduler';
  return reader && !inPki
    ? `${manifest.name} would not start: --${reader.name} names a file in that volume.`
    : undefined;
}

function editsOn(planes: Planes, config: ClusterConfiguration, { settings, to }: CheckContext): Seen[] {
  const components = COMPONENTS.filter(
    (each) => each !== 'etcd' || (settings.kubeadm.etcdUpgrade !== false && !config.etcd?.external),
  );
  return planes.flatMap(([node, host]) =>
    components.flatMap((component) => {
      const manifest = host.manifests.find(({ file, args }) => file === `${component}.yaml` && args);
      if (!manifest) return [];
      const edits = editsOf(manifest, component, config, to).filter(
        (edit) => !isPatched(host, component, edit.patchWord, settingOf(edit)),
      );
      return edits.map((edit) => ({
        node,
        component,
        edit,
        harm: harmOf(edit, edits, manifest, host),
        text: describeEdit(edit),
      }));
    }),
  );
}

function editFindings(seen: Seen[], config: ClusterConfiguration, context: CheckContext): Draft[] {
  return [...groupBy(seen, ({ component }) => component)].flatMap(([component, all]) => {
    const harms = unique(all.flatMap(({ harm }) => harm ?? []));
    const edits = all.map(({ node, edit }) => ({ ...edit, node }));
    // The edits that do harm come first, so that they are among those shown.
    const sightings = all.toSorted((left, right) => Number(Boolean(right.harm)) - Number(Boolean(left.harm)));
    return finding(sightings, (on) => ({
      severity: harms.length > 0 ? 'blocker' : 'warning',
      onlyStopsNodes: true,
      message: `kubeadm will undo hand edits to ${component}.yaml on ${on}`,
      objects: [KUBEADM_CONFIG],
      faults: all.flatMap(({ node, edit, harm }) =>
        harm ? { object: `Node/${node}`, detail: `${component}: ${edit.kind} ${edit.name}` } : [],
      ),
      impact: harms.join(' ') || undefined,
      ...keepEdits(context, component, edits, config),
    }));
  });
}

function run(context: CheckContext): Draft[] {
  const moving = planesToMove(context);
  const planes = requireHosts(context, moving, 'manifests', 'the static pod manifests');
  const config = clusterConfiguration(context.snapshot);
  if (!config) context.missing("kubeadm's ClusterConfiguration was not read");
  const edits = config ? editFindings(editsOn(planes, config, context), config, context) : [];
  return [
    ...fileFindings(planes),
    ...(config ? missingEtcdPaths(context, planes, config) : []),
    ...edits,
    ...missingPatches(context),
  ];
}

export const staticPodDrift: Check = {
  id: 'static-pod-drift',
  title: 'Hand edits to the control plane',
  looksAt: `The whole of each manifest in ${FOLDER}, against what kubeadm would write from its ClusterConfiguration and your patches; other files in that folder that define the same pods; and whether the paths that kubeadm opens for etcd exist.`,
  why: "kubeadm rewrites the manifests, and does not say what it drops. Losing the encryption configuration makes Secrets unreadable, and losing etcd's data directory, as moved by a restore, takes the cluster back in time. A backup left in the folder competes with the real manifest.",
  fix: '`upgrade fix` moves each edit into the kubeadm-config ConfigMap or a kubeadm patch, and stray copies out of the folder. After staging, the run logs the output of `kubeadm upgrade diff`.',
  needs: ['hosts'],
  uses: ['configMaps'],
  run,
};
