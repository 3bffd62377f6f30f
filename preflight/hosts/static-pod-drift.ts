import { stringify } from 'yaml';
import type { Component } from '../../src/model/cluster.ts';
import { groupBy, unique } from '../../src/model/collections.ts';
import { flagValue, parseFlags } from '../../src/model/flags.ts';
import type { Manifest } from '../../src/model/host-facts.ts';
import { clusterConfiguration, type ClusterConfiguration } from '../../src/model/kubeadm-config.ts';
import { sh } from '../../src/model/shell.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { isPatched } from './future-kubelet.ts';
import { describeEdit, editsOf, SECTION_NAMES, withoutSlash, type Edit } from './manifest-edits.ts';
import {
  EDIT_KUBEADM_CONFIG,
  finding,
  hostsWith,
  KUBEADM_CONFIG,
  nodesToMove,
  planesToMove,
  type FactsWith,
  type Sighting,
} from './support.ts';

const FOLDER = '/etc/kubernetes/manifests';
const COMPONENTS = Object.keys(SECTION_NAMES) as Component[];

type Planes = [string, FactsWith<'manifests'>][];
type Seen = Sighting & { component: Component; edit: Edit; harm?: string };

/** The outage that follows from losing an edit, for those edits that cause one. */
function harmOf(edit: Edit, all: Edit[], manifest: Manifest): string | undefined {
  const { kind, name, now, after } = edit;
  if (now === undefined) return undefined;
  if (kind === 'flag' && name.endsWith('encryption-provider-config'))
    return 'The API server could no longer read encrypted Secrets.';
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

function editsOn(planes: Planes, config: ClusterConfiguration, { settings }: CheckContext): Seen[] {
  const components = COMPONENTS.filter(
    (each) => each !== 'etcd' || (settings.kubeadm.etcdUpgrade !== false && !config.etcd?.external),
  );
  return planes.flatMap(([node, host]) =>
    components.flatMap((component) => {
      const manifest = host.manifests.find(({ file, args }) => file === `${component}.yaml` && args);
      if (!manifest) return [];
      const edits = editsOf(manifest, component, config).filter(
        ({ patchWord }) => !isPatched(host, component, patchWord),
      );
      return edits.map((edit) => ({
        node,
        component,
        edit,
        harm: harmOf(edit, edits, manifest),
        text: describeEdit(edit),
      }));
    }),
  );
}

/** The part of a ClusterConfiguration that keeps these edits, in the format that the cluster's own has. */
function configToKeep(component: Component, edits: Edit[], config: ClusterConfiguration): string | undefined {
  const isData = ({ kind, name, after }: Edit): boolean =>
    component === 'etcd' && (kind === 'mount' ? after !== undefined : name === 'data-dir');
  const distinct = [
    ...new Map(edits.filter(({ now }) => now).map((edit) => [`${edit.kind} ${edit.name}`, edit])).values(),
  ];
  const args = distinct
    .filter((edit) => edit.kind === 'flag' && !isData(edit))
    .map(({ name, now }) => ({ name, value: now }));
  const volumes = distinct
    .filter(({ kind }) => kind === 'mount' && component !== 'etcd')
    .map(({ name, now }) => ({
      name: name
        .toLowerCase()
        .replace(/[^a-z0-9]+/g, '-')
        .slice(-63)
        .replace(/^-|-$/g, ''),
      hostPath: now,
      mountPath: name,
    }));
  const asMap = /v1beta[23]$/.test(config.apiVersion ?? '');
  const section = {
    dataDir: distinct.findLast(isData)?.now,
    extraArgs:
      args.length === 0 ? undefined : asMap ? Object.fromEntries(args.map(({ name, value }) => [name, value])) : args,
    extraVolumes: volumes.length === 0 ? undefined : volumes,
  };
  if (!Object.values(section).some(Boolean)) return undefined;
  const whole = component === 'etcd' ? { etcd: { local: section } } : { [SECTION_NAMES[component]]: section };
  return stringify(whole, { lineWidth: 0, version: '1.1' }).trimEnd().replace(/^/gm, '  ');
}

function editFindings(seen: Seen[], config: ClusterConfiguration): Draft[] {
  return [...groupBy(seen, ({ component }) => component)].flatMap(([component, all]) => {
    const harms = unique(all.flatMap(({ harm }) => harm ?? []));
    const edits = all.map(({ edit }) => edit);
    const yaml = configToKeep(component, edits, config);
    const needsPatch = edits.some(
      ({ kind, after }) => kind !== 'flag' && (kind !== 'mount' || (component === 'etcd' && !after)),
    );
    const fix = [
      yaml
        ? `To keep what the manifest has, open kubeadm's configuration:\n${EDIT_KUBEADM_CONFIG}\nand merge this into ClusterConfiguration:\n${yaml}`
        : '',
      needsPatch
        ? 'Env, resources, containers and volumes for etcd need a kubeadm patch: give its folder with --patches.'
        : '',
      edits.some(({ now }) => now === undefined)
        ? `What will be added comes from ${SECTION_NAMES[component]}.extraArgs: remove it there if it is not wanted.`
        : '',
    ];
    // The edits that do harm come first, so that they are among those shown.
    const sightings = all.toSorted((left, right) => Number(Boolean(right.harm)) - Number(Boolean(left.harm)));
    return finding(sightings, (on) => ({
      severity: harms.length > 0 ? 'blocker' : 'warning',
      onlyStopsNodes: true,
      message: `kubeadm will undo hand edits to ${component}.yaml on ${on}`,
      objects: [KUBEADM_CONFIG],
      impact: harms.join(' ') || undefined,
      fix:
        fix.filter(Boolean).join('\n') || 'Make the edit again in a kubeadm patch, and give its folder with --patches.',
    }));
  });
}

function fileFindings(planes: Planes): Draft[] {
  const strays = planes.flatMap(([node, { manifests }]) =>
    manifests
      .filter(({ file, name }) => COMPONENTS.some((each) => each === name) && file !== `${name}.yaml`)
      .map(({ file, name, image }) => ({
        node,
        file,
        text: `${FOLDER}/${file}\tdefines ${name}\t${image ?? ''}`.trimEnd(),
      })),
  );
  const absent = planes.flatMap(([node, { manifests }]) =>
    COMPONENTS.filter((each) => each !== 'etcd' && !manifests.some(({ file }) => file === `${each}.yaml`)).map(
      (each) => ({
        node,
        text: `no ${FOLDER}/${each}.yaml`,
      }),
    ),
  );
  return [
    ...finding(strays, (on) => ({
      severity: 'blocker',
      onlyStopsNodes: true,
      message: `A stray copy of a manifest lies in ${FOLDER} on ${on}`,
      impact:
        'The kubelet reads every file there, whatever its extension. It may go on running the copy, while kubeadm waits for the new pod.',
      fix: `Move it out of the folder:\n  ${sh`sudo mv ${unique(strays.map(({ file }) => `${FOLDER}/${file}`))} /etc/kubernetes/`}`,
    })),
    ...finding(absent, (on) => ({
      severity: 'blocker',
      onlyStopsNodes: true,
      message: `A control-plane manifest is missing on ${on}`,
      impact: 'kubeadm stops at its StaticPodManifest check.',
      fix: 'Put the file back under that name. kubeadm keeps earlier ones:\n  sudo ls -R /etc/kubernetes/tmp',
    })),
  ];
}

function missingPatches(context: CheckContext): Draft[] {
  const { snapshot, settings } = context;
  const lacking = nodesToMove(context).filter(
    (node) => settings.kubeadm.patches && snapshot.hosts?.[node]?.patches === 'missing',
  );
  return finding(
    lacking.map((node) => ({ node, text: `no folder ${settings.kubeadm.patches}` })),
    (on) => ({
      severity: 'blocker',
      onlyStopsNodes: true,
      message: `The kubeadm patches are not on ${on}`,
      impact: 'kubeadm reads them on each node, and fails without the folder.',
      fix: `Copy the patches there. Where a node needs none, an empty folder will do:\n  ${sh`sudo mkdir -p ${settings.kubeadm.patches ?? ''}`}`,
    }),
  );
}

function run(context: CheckContext): Draft[] {
  const moving = planesToMove(context);
  const planes = hostsWith(context, moving, 'manifests', 'the static pod manifests');
  if (moving.length > 0 && planes.length === 0) return context.skip("no control plane's manifests were read");
  const config = clusterConfiguration(context.snapshot);
  if (!config) context.missing("kubeadm's ClusterConfiguration was not read");
  const edits = config ? editFindings(editsOn(planes, config, context), config) : [];
  return [...fileFindings(planes), ...edits, ...missingPatches(context)];
}

export const staticPodDrift: Check = {
  id: 'static-pod-drift',
  title: 'Hand edits to the control plane',
  looksAt: `The flags, volumes, env, resources and containers of each manifest in ${FOLDER}, against what kubeadm would write from its ClusterConfiguration and your patches; and other files in that folder that define the same pods.`,
  why: "kubeadm writes the manifests afresh, without a word about what it drops. Losing the encryption configuration makes Secrets unreadable, and losing etcd's data directory, as moved by a restore, takes the cluster back in time. A backup left in the folder competes with the real manifest.",
  fix: 'Move each edit into the kubeadm-config ConfigMap or a kubeadm patch, and keep copies outside the folder. After staging, the run logs the output of `kubeadm upgrade diff`.',
  needs: ['hosts'],
  uses: ['configMaps'],
  run,
};
