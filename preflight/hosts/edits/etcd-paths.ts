import { unique } from '../../../src/base/collections.ts';
import { lines, sh } from '../../../src/base/shell.ts';
import { flagValue } from '../../../src/cluster/flags.ts';
import type { ClusterConfiguration } from '../../../src/cluster/kubeadm/config.ts';
import { etcdPaths } from '../../../src/cluster/kubeadm/etcd.ts';
import type { Manifest } from '../../../src/model/host-facts.ts';
import type { CheckContext, Draft } from '../../check.ts';
import { EDIT_KUBEADM_CONFIG, finding, KUBEADM_CONFIG, STOPS } from '../support.ts';
import type { Planes } from './manifest-files.ts';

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
  // Only a mount will do for the data: kubeadm would copy a link, and not what it leads to.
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
