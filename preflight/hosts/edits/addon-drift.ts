import { REDACTED } from '../../../src/base/redact.ts';
import { lines } from '../../../src/base/shell.ts';
import { pathText } from '../../../src/cluster/changes.ts';
import { howTurnedOff } from '../../../src/cluster/kubeadm/addons.ts';
import { type Addon, addonWorkload } from '../../../src/cluster/kubeadm/config.ts';
import { fieldEdits, keysOf } from '../../../src/cluster/kubeadm/fields.ts';
import { targetImages } from '../../../src/cluster/kubeadm/images.ts';
import { keepFields, keptFields } from '../../../src/cluster/kubeadm/kept-fields.ts';
import { managedBy } from '../../../src/cluster/managers.ts';
import { configMapOf } from '../../../src/cluster/objects.ts';
import { atLeast } from '../../../src/cluster/versions.ts';
import type { Workload } from '../../../src/model/objects/workloads.ts';
import type { FieldPath } from '../../../src/model/remedy.ts';
import type { Check, CheckContext, Draft } from '../../check.ts';
import facts from '../facts/stock-fields.json' with { type: 'json' };
import { planesToMove, replacesAddon } from '../support.ts';
import { migrationFindings } from './coredns-migration.ts';
import { isPatched } from './patches.ts';

/** A change to an add-on's pod template, with the field that a kubeadm patch would need to name to make it. */
interface AddonEdit {
  field: string;
  value: string;
  /** What has to be carried over to keep it. Absent if that cannot be done. */
  paths?: FieldPath[];
}

const pairs = (map: Record<string, string> | undefined, prefix = ''): string[] =>
  Object.entries(map ?? {}).map(([key, value]) => `${prefix}${key}=${value}`);

const POD = ['spec', 'template', 'spec'];
/** Lists whose other items stay kubeadm's. Two mounts may share a name, so volumeMounts is not one. */
const BY_NAME = ['containers', 'volumes', 'env', 'ports'];

/** A field of the pod or of its container is kept whole, since half of a probe, say, may not be valid. */
function pathToKeep(path: string): FieldPath {
  const keys = keysOf(path);
  if (keys[0] === 'metadata') return ['spec', 'template', ...keys];
  if (keys[0] !== 'spec') return ['spec', ...keys.slice(0, 1)];
  const own = keys.slice(1, keys[1]?.startsWith('containers[') ? 3 : 2).flatMap((key) => {
    const [, list = key, name = ''] = /^(.*?)\[(.*)\]$/.exec(key) ?? [];
    // An item without a name is known by its position.
    return BY_NAME.includes(list) && /\D/.test(name) ? [list, { name }] : [list];
  });
  return [...POD, ...own];
}

/** What the object has beyond kubeadm's own. */
function addonEdits(addon: Addon, workload: Workload): AddonEdit[] {
  const spec = workload.spec?.template?.spec ?? {};
  const stock = facts.addons[addon];
  const [main, ...others] = spec.containers ?? [];
  const { limits, requests } = main?.resources ?? {};
  const affinities = Object.entries(spec.affinity ?? {}).filter(([, rules]) =>
    Object.values(rules ?? {}).some(Boolean),
  );
  const beyond = (found: string[], known: string[]): string[] => found.filter((each) => !known.includes(each));
  const inMain = (...keys: string[]): FieldPath[] =>
    keys.map((key) => [...POD, 'containers', { name: main?.name ?? addon }, key]);
  const editsOf = (field: string, values: string[], paths: FieldPath[] = [[...POD, field]]): AddonEdit[] =>
    values.map((value) => ({ field, value, paths }));
  const resources = [...pairs(limits, 'limits.'), ...pairs(requests, 'requests.')];
  const hasNoLimit = addon === 'coredns' && requests && !limits?.memory;
  return [
    ...editsOf(
      'resources',
      [...beyond(resources, stock.resources), ...(hasNoLimit ? ['no memory limit'] : [])],
      inMain('resources'),
    ),
    ...editsOf(
      'args',
      beyond([...(main?.command ?? []), ...(main?.args ?? [])], stock.args),
      inMain('command', 'args'),
    ),
    ...editsOf('nodeSelector', beyond(pairs(spec.nodeSelector), ['kubernetes.io/os=linux'])),
    ...editsOf(
      'tolerations',
      beyond(spec.tolerations?.map(({ key }) => key || 'every taint') ?? [], stock.tolerations),
    ),
    // kubeadm's own anti-affinity is only preferred, which a snapshot does not keep.
    ...editsOf(
      'affinity',
      affinities.map(([kind]) => kind),
    ),
    ...others.flatMap(({ name }) => editsOf('containers', [name], [[...POD, 'containers', { name }]])),
    ...editsOf('containers', spec.initContainers?.map(({ name }) => name) ?? [], [[...POD, 'initContainers']]),
    ...editsOf('hostNetwork', addon === 'coredns' && spec.hostNetwork ? ['true'] : []),
    ...fieldEdits(workload.otherFields, main?.name ?? addon, { ...facts.common, ...stock.fields }).flatMap(
      ({ path, key, now }) => {
        const short = path.replace(/^spec\.(containers\[.*?\]\.)?/, '');
        return editsOf(key, [now === REDACTED ? short : `${short}=${now}`], [pathToKeep(path)]);
      },
    ),
  ];
}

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
              title: `Make each upgrade keep the changes to ${addon}`,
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
function comesBack(addon: Addon, how: string, isInstalled: boolean): Draft {
  return {
    severity: isInstalled ? 'blocker' : 'warning',
    message: `${addon} was ${isInstalled ? 'turned off' : 'removed'}, and kubeadm will bring it back`,
    objects: [`ConfigMap/kube-system/${addon}`],
    evidence: [how, `ConfigMap/kube-system/${addon}\tpresent`],
    impact: 'It would compete with whatever replaced it.',
    fix: `Before 1.32, kubeadm skips an add-on that has no ConfigMap. If nothing else reads it, save and delete it:\n  kubectl -n kube-system get configmap ${addon} -o yaml > ${addon}-configmap.yaml\n  kubectl -n kube-system delete configmap ${addon}`,
  };
}

function run(context: CheckContext): Draft[] {
  const { snapshot } = context;
  if (planesToMove(context).length === 0) return [];
  const judge = (addon: Addon): Draft[] => {
    if (!configMapOf(snapshot, addon) || !replacesAddon(context, addon)) return [];
    const workload = addonWorkload(snapshot, addon);
    const how = howTurnedOff(snapshot, addon);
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
  fix: "`upgrade fix` makes this and later upgrades keep the changes; so does a kubeadm patch. Tell kubeadm to ignore its CoreDNS checks once you have checked the plugins yourself. Before 1.32, delete a removed add-on's ConfigMap too; from then on the run skips its phase.",
  needs: ['nodes', 'configMaps', 'deployments', 'daemonSets'],
  run,
};
