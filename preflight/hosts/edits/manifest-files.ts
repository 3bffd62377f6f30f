import { groupBy, unique } from '../../../src/base/collections.ts';
import { lines, sh } from '../../../src/base/shell.ts';
import { flagValue } from '../../../src/cluster/flags.ts';
import type { ClusterConfiguration } from '../../../src/cluster/kubeadm/config.ts';
import { etcdPaths } from '../../../src/cluster/kubeadm/etcd.ts';
import { KUBEADM_CONFIG } from '../../../src/cluster/ranges/cluster-range.ts';
import type { Manifest } from '../../../src/model/host-facts.ts';
import type { HostChange } from '../../../src/model/remedy.ts';
import type { CheckContext, Draft } from '../../check.ts';
import { remedyOf, RESTART_KUBELET } from '../changes.ts';
import { EDIT_KUBEADM_CONFIG, type FactsWith, finding, nodesToMove, STOPS } from '../support.ts';
import { COMPONENTS } from './manifest-edits.ts';

export const FOLDER = '/etc/kubernetes/manifests';

export type Planes = [string, FactsWith<'manifests'>][];

const STRAYS = '/etc/kubernetes/stray-manifests';

function moveAway(node: string, names: string[]): HostChange {
  const FILES = names.map((name) => `${FOLDER}/${name}`);
  return {
    type: 'host',
    node,
    script: { name: 'fix/move-manifests', values: { FILES, TO: STRAYS } },
    guide: [sh`mkdir -p ${STRAYS}`, 'systemctl stop kubelet', sh`mv ${FILES} ${STRAYS}`, 'systemctl start kubelet'],
    files: [...FILES, ...names.map((name) => `${STRAYS}/${name}`)],
    reload: RESTART_KUBELET,
  };
}

export function fileFindings(planes: Planes): Draft[] {
  const others = planes.flatMap(([node, { manifests }]) =>
    manifests
      .filter(({ file, name }) => COMPONENTS.some((each) => each === name) && file !== `${name}.yaml`)
      .map(({ file, name, image }) => ({
        node,
        file,
        isCopy: manifests.some((each) => each.file === `${name}.yaml` && each.args),
        text: `${FOLDER}/${file}\tdefines ${name}\t${image ?? ''}`.trimEnd(),
      })),
  );
  const strays = others.filter(({ isCopy }) => isCopy);
  const moves = [...groupBy(strays, ({ node }) => node)].map(([node, own]) =>
    moveAway(
      node,
      own.map(({ file }) => file),
    ),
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
      ...STOPS,
      message: `A stray copy of a manifest is in ${FOLDER} on ${on}`,
      impact:
        'The kubelet reads every file there, whatever its extension. It may keep running the copy, while kubeadm waits for the new pod.',
      remedy: remedyOf(
        'Move it out of the folder',
        moves,
        "If the copy is what runs, the component restarts with the real manifest's settings: compare the two first.",
      ),
      fix: '',
    })),
    ...finding([...absent, ...others.filter(({ isCopy }) => !isCopy)], (on) => ({
      ...STOPS,
      message: `A control-plane manifest is missing on ${on}`,
      impact: 'kubeadm stops at its StaticPodManifest check.',
      fix: "Put the file back under its component's name, as in etcd.yaml. kubeadm keeps earlier ones:\n  sudo ls -R /etc/kubernetes/tmp",
    })),
  ];
}

export function missingPatches(context: CheckContext): Draft[] {
  const { snapshot, settings } = context;
  const lacking = nodesToMove(context).filter(
    (node) => settings.kubeadm.patches && snapshot.hosts?.[node]?.patches === 'missing',
  );
  return finding(
    lacking.map((node) => ({ node, text: `no folder ${settings.kubeadm.patches}` })),
    (on) => ({
      ...STOPS,
      message: `The kubeadm patches are not on ${on}`,
      impact: 'kubeadm reads them on each node, and fails without the folder.',
      fix: `Copy the patches there. Where a node needs none, an empty folder is enough:\n  ${sh`sudo mkdir -p ${settings.kubeadm.patches ?? ''}`}`,
    }),
  );
}

/** The path that the node really uses for a field of the configuration. */
function pathInUse(field: string, manifests: Manifest[]): string | undefined {
  const manifestOf = (name: string): Manifest | undefined => manifests.find(({ file }) => file === `${name}.yaml`);
  const flag = field.replace('external.', 'etcd-').toLowerCase();
  if (field !== 'local.dataDir') return flagValue(manifestOf('kube-apiserver')?.args, flag);
  const { args, mounts } = manifestOf('etcd') ?? {};
  return mounts?.find(({ mountPath }) => mountPath === flagValue(args, 'data-dir'))?.hostPath;
}

/**
 * kubeadm itself opens an external etcd's certificates, and copies a stacked member's data, at the paths in its
 * configuration. Neither a patch nor extraArgs changes that.
 */
export function missingEtcdPaths({ settings }: CheckContext, planes: Planes, config: ClusterConfiguration): Draft[] {
  if (!config.etcd?.external && settings.kubeadm.etcdUpgrade === false) return [];
  const missing = planes.flatMap(([node, { manifests, hasPath }]) =>
    Object.entries(etcdPaths(config)).flatMap(([field, path]) => {
      const used = pathInUse(field, manifests);
      // Where the host was not asked, a certificate under another name is the evidence.
      const exists = hasPath?.[path] ?? (field === 'local.dataDir' || used === path);
      if (exists || !used || used === path) return [];
      return [{ node, text: `etcd.${field} ${path}\tthe node uses ${used}`, field, used, path }];
    }),
  );
  // The data needs a mount: kubeadm would copy a link, and not what it leads to.
  const commands = missing.map(({ node, field, used, path }) =>
    field === 'local.dataDir'
      ? sh`  ssh ${node} sudo mount --bind -o X-mount.mkdir ${used} ${path}`
      : sh`  ssh ${node} sudo ln -s ${used} ${path}`,
  );
  return finding(missing, (on) => ({
    ...STOPS,
    message: `kubeadm's configuration names paths for etcd that are not used on ${on}`,
    objects: [KUBEADM_CONFIG],
    impact: 'kubeadm stops on a control plane where these paths do not exist. A patch does not change what it opens.',
    fix: lines(
      'If every control plane uses the same path, put that path in the configuration:',
      EDIT_KUBEADM_CONFIG,
      "Otherwise make the configuration's path exist on each of them:",
      ...unique(commands),
    ),
  }));
}
