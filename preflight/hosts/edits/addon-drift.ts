import { configMapOf } from '../../../src/cluster/objects.ts';
import { lines } from '../../../src/base/shell.ts';
import { pathText } from '../../../src/cluster/changes.ts';
import { keepFields, keptFields } from '../../../src/cluster/kubeadm/kept-fields.ts';
import { managedBy } from '../../../src/cluster/managers.ts';
import { targetImages } from '../../../src/cluster/kubeadm/images.ts';
import { setAside } from '../../../src/cluster/kubeadm/addons.ts';
import { type Addon, addonWorkload } from '../../../src/cluster/kubeadm/config.ts';
import type { Workload } from '../../../src/model/objects/workloads.ts';
import { atLeast } from '../../../src/cluster/versions.ts';
import type { Check, CheckContext, Draft } from '../../check.ts';
import { addonEdits } from './addon-edits.ts';
import { migrationFindings } from './coredns-migration.ts';
import { isPatched } from './patches.ts';
import { planesToMove, replacesAddon } from '../support.ts';

const ADDONS = {
  coredns: { ref: 'Deployment/kube-system/coredns', patchTarget: 'corednsdeployment', patchableFrom: '1.31' },
  'kube-proxy': { ref: 'DaemonSet/kube-system/kube-proxy', patchTarget: 'kubeproxydaemonset', patchableFrom: '1.37' },
};

const imageOf = (workload: Workload): string => workload.spec?.template?.spec?.containers?.[0]?.image ?? '';
const repositoryOf = (image: string): string =>
  image
    .replace(/(:[^:/@]*)?(@.*)?$/, '')
    .replace(/^k8s\.gcr\.io\//, 'registry.k8s.io/')
    .replace(/\/coredns\/coredns$/, '/coredns');

function resets(context: CheckContext, addon: Addon, workload: Workload): Draft[] {
  const { snapshot, to } = context;
  const { ref, patchTarget, patchableFrom } = ADDONS[addon];
  // An older kubeadm ignores the patch file.
  const hosts = atLeast(to, patchableFrom) ? planesToMove(context).flatMap((node) => snapshot.hosts?.[node] ?? []) : [];
  const edits = addonEdits(addon, workload);
  const next = targetImages(snapshot, to).find(({ component }) => component === addon)?.reference;
  if (next && repositoryOf(next) !== repositoryOf(imageOf(workload)))
    edits.push({ field: 'image', value: imageOf(workload) });
  const kept = new Set(keptFields(snapshot, addon).map(pathText));
  const lost = edits.filter(
    ({ field, paths }) =>
      !hosts.some((host) => isPatched(host, patchTarget, field)) && !paths?.every((path) => kept.has(pathText(path))),
  );
  if (lost.length === 0) return [];

  const paths = lost.flatMap((edit) => edit.paths ?? []);
  const setting = addon === 'coredns' ? 'dns.imageRepository' : 'imageRepository';
  return [
    {
      severity: 'warning',
      message: `kubeadm will undo the changes made to ${addon}`,
      objects: [ref],
      evidence: lost.map(({ field, value }) => `${field}\t${value}`),
      remedy:
        paths.length === 0
          ? undefined
          : {
              title: `Have each upgrade carry the changes to ${addon} over`,
              changes: [keepFields(snapshot, addon, paths)],
              managedBy: managedBy(workload.metadata),
            },
      fix: lines(
        paths.length > 0 &&
          atLeast(to, patchableFrom) &&
          `Or put them in a kubeadm patch named ${patchTarget}.yaml, which kubeadm can also apply without this tool.`,
        lost.some(({ field }) => field === 'image') &&
          `To keep the image's registry, set ${setting} in the kubeadm-config ConfigMap.`,
      ),
    },
  ];
}

/** From 1.32 the run skips the add-on's phase instead. */
function comesBack(addon: Addon, how: string, isParked: boolean): Draft {
  return {
    severity: isParked ? 'blocker' : 'warning',
    message: `${addon} was ${isParked ? 'parked' : 'removed'}, and kubeadm will bring it back`,
    objects: [`ConfigMap/kube-system/${addon}`],
    evidence: [how, `ConfigMap/kube-system/${addon}\tpresent`],
    impact: 'It would compete with whatever replaced it.',
    fix: `Before 1.32, kubeadm passes over an add-on that has no ConfigMap. If nothing else reads it, save and delete it:\n  kubectl -n kube-system get configmap ${addon} -o yaml > ${addon}-configmap.yaml\n  kubectl -n kube-system delete configmap ${addon}`,
  };
}

function run(context: CheckContext): Draft[] {
  const { snapshot } = context;
  if (planesToMove(context).length === 0) return [];
  const judge = (addon: Addon): Draft[] => {
    if (!configMapOf(snapshot, addon) || !replacesAddon(context, addon)) return [];
    const workload = addonWorkload(snapshot, addon);
    const how = setAside(snapshot, addon);
    if (how) return [comesBack(addon, how, workload !== undefined)];
    return workload ? resets(context, addon, workload) : [];
  };
  const dns = configMapOf(snapshot, 'coredns') && addonWorkload(snapshot, 'coredns');
  return [...(dns ? migrationFindings(context, imageOf(dns)) : []), ...judge('coredns'), ...judge('kube-proxy')];
}

export const addonDrift: Check = {
  id: 'addon-drift',
  title: 'Changes to CoreDNS and kube-proxy',
  looksAt:
    "The whole of the CoreDNS Deployment and of the kube-proxy DaemonSet against kubeadm's own; the Corefile and the CoreDNS version against what kubeadm can migrate; and add-ons that were removed in a way that kubeadm does not notice.",
  why: "kubeadm overwrites both, keeping only CoreDNS's replica count, so a raised memory limit or a pinned placement is lost. It refuses to start on a Corefile that it does not understand, and it brings back a kube-proxy that a CNI has replaced.",
  fix: "upgrade fix has this and later upgrades carry the changes over; a kubeadm patch keeps them too. Have kubeadm ignore its CoreDNS checks once you have checked the plugins yourself. Before 1.32, delete a removed add-on's ConfigMap too; from then on the run skips its phase.",
  needs: ['nodes', 'configMaps', 'deployments', 'daemonSets'],
  run,
};
