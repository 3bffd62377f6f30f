import ipaddr from 'ipaddr.js';
import { lines, sh } from '../../../src/base/shell.ts';
import { editConfigMap } from '../../../src/cluster/changes.ts';
import { flagValue } from '../../../src/cluster/flags.ts';
import {
  argEdit,
  type ClusterConfiguration,
  clusterConfiguration,
  extraArgs,
} from '../../../src/cluster/kubeadm/config.ts';
import { hasExternalEtcd, OWN_MEMBER } from '../../../src/cluster/kubeadm/etcd.ts';
import { isNeverPublished, targetImages } from '../../../src/cluster/kubeadm/images.ts';
import { componentPods, componentVersion, configMapOf, keyOf } from '../../../src/cluster/objects.ts';
import { addressOf, parseCidr, parseCidrs } from '../../../src/cluster/ranges/cidr.ts';
import { KUBEADM_CONFIG } from '../../../src/cluster/ranges/cluster-range.ts';
import { atLeast, compareVersions, minorOf, parseVersion } from '../../../src/cluster/versions.ts';
import type { Check, CheckContext, Draft } from '../../check.ts';
import { remedyOf } from '../changes.ts';
import etcdFacts from '../facts/etcd.json' with { type: 'json' };
import flagFacts from '../facts/flags.json' with { type: 'json' };
import { lookUp } from '../flags/refusals.ts';
import { flattenedPath } from '../images.ts';
import { controlPlanes, EDIT_KUBEADM_CONFIG, finding, planesToMove, replacesAddon } from '../support.ts';

type Rule = (context: CheckContext, config: ClusterConfiguration) => Draft[];

const objects = [KUBEADM_CONFIG];

const oldFormat: Rule = ({ to }, { apiVersion = '' }) => {
  const removal = lookUp(flagFacts.kubeadmFormats, apiVersion.split('/')[1] ?? '', to);
  if (!removal) return [];
  return [
    {
      severity: 'blocker',
      message: `kubeadm ${minorOf(to)} cannot read the format of its stored configuration`,
      objects,
      evidence: [`${apiVersion}\t${removal.reason}`],
      fix: lines(
        'On a control plane, have the present kubeadm store it again:',
        "  kubectl -n kube-system get configmap kubeadm-config -o jsonpath='{.data.ClusterConfiguration}' > cluster.yaml",
        '  sudo kubeadm init phase upload-config kubeadm --config cluster.yaml',
      ),
    },
  ];
};

const removedGates: Rule = ({ snapshot, to, later }, { featureGates }) =>
  Object.keys(featureGates ?? {}).flatMap((gate): Draft[] => {
    const removal = lookUp(flagFacts.kubeadmGates, gate, to);
    if (!removal) return [];
    const instead =
      gate === 'PublicKeysECDSA' && featureGates?.[gate] ? [{ path: ['encryptionAlgorithm'], to: 'ECDSA-P256' }] : [];
    const changes = editConfigMap(snapshot, 'kubeadm-config', [{ path: ['featureGates', gate] }, ...instead]);
    return [
      {
        severity: 'warning',
        message: `kubeadm ${minorOf(to)} no longer knows its own feature gate ${gate}`,
        objects,
        evidence: [`featureGates.${gate}\t${removal.reason}`],
        impact: 'The upgrade only warns about it, but kubeadm refuses the configuration wherever it validates it.',
        remedy: later ? undefined : remedyOf(`Remove ${gate}`, changes),
        fix: later ? 'Remove it from featureGates once the hop before is done.' : '',
      },
    ];
  });

const pinnedEtcd: Rule = (context, config) => {
  const { snapshot, to, settings } = context;
  const tag = parseVersion(config.etcd?.local?.imageTag);
  const least = etcdFacts.leastForKubeadm.find(({ from }) => atLeast(to, from));
  if (!tag || !least || atLeast(tag, least.etcd) || settings.kubeadm.etcdUpgrade === false) return [];
  // kubeadm leaves a member alone that is newer than the tag.
  const rewritten = planesToMove(context).filter(
    (node) => compareVersions(componentVersion(snapshot, node, 'etcd') ?? tag, tag) <= 0,
  );
  return finding(
    rewritten.map((node) => ({ node, text: `etcd.local.imageTag ${config.etcd?.local?.imageTag}` })),
    () => ({
      severity: 'blocker',
      message: `etcd is pinned to ${tag}, and kubeadm ${minorOf(to)} needs ${least.etcd} or later`,
      objects,
      impact: `etcd would not stay up: it lacks ${least.lacks}.`,
      fix: `Remove imageTag from etcd.local, or raise it, and plan again:\n${EDIT_KUBEADM_CONFIG}`,
    }),
  );
};

/** An address that the API servers advertise already may be a balancer's or a NAT's, which no node holds. */
const forcedAddress: Rule = (context, config) => {
  const { resources, hosts = {} } = context.snapshot;
  const forced = extraArgs(config.apiServer).findLast(({ name }) => name === 'advertise-address')?.value;
  if (!forced || ['0.0.0.0', '::'].includes(forced)) return [];
  const pods = componentPods(resources.pods ?? [], 'kube-apiserver');
  const heldBy = (node: string): string[] => [
    ...(resources.nodes?.find(({ metadata }) => metadata.name === node)?.status?.addresses ?? []).map(
      (each) => each.address,
    ),
    ...(hosts[node]?.interfaces ?? []).flatMap(({ addresses }) => addresses.map(addressOf)),
  ];
  const changing = planesToMove(context).flatMap((node) => {
    const manifest = hosts[node]?.manifests?.find(({ file }) => file === 'kube-apiserver.yaml');
    const pod = pods.find(({ spec }) => spec?.nodeName === node);
    const now = flagValue(manifest?.args ?? pod?.spec?.containers?.[0]?.command, 'advertise-address');
    if (now === forced || heldBy(node).includes(forced)) return [];
    return [{ node, now, text: `advertises ${now ?? '(unknown)'}\twill advertise ${forced}` }];
  });
  const isServed =
    controlPlanes(context).some((node) => heldBy(node).includes(forced)) ||
    config.controlPlaneEndpoint?.replace(/:\d+$/, '') === forced;
  return finding(changing, (on) => ({
    severity: !isServed && changing.some(({ now }) => now) ? 'blocker' : 'warning',
    message: `extraArgs gives the API server on ${on} an advertise-address that is not its own`,
    objects,
    impact: `Pods reach the API through the kubernetes Service, which would lead only to ${forced}.`,
    remedy: remedyOf(
      'Remove advertise-address from apiServer.extraArgs',
      editConfigMap(context.snapshot, 'kubeadm-config', [argEdit(config, ['apiServer'], 'advertise-address')]),
      isServed ? `Leave it if every API server is meant to advertise ${forced}.` : undefined,
    ),
    fix: "kubeadm then keeps each control plane's own.",
  }));
};

/** kubeadm finds a local etcd through its pods, whatever extraArgs says. Source: kubernetes-sigs/kubespray#12626. */
const absentEtcd: Rule = (context, config) => {
  const { hosts = {} } = context.snapshot;
  const isSet = extraArgs(config.apiServer).some(({ name }) => name === 'etcd-servers');
  if (config.etcd?.external || (isSet && !hasExternalEtcd(context.snapshot))) return [];
  const lacking = planesToMove(context).flatMap((node) => {
    const manifests = hosts[node]?.manifests ?? [];
    const servers = flagValue(manifests.find(({ file }) => file === 'kube-apiserver.yaml')?.args, 'etcd-servers');
    const isElsewhere = servers && !OWN_MEMBER.test(servers) && !manifests.some(({ name }) => name === 'etcd');
    return isElsewhere ? [{ node, text: `no etcd.yaml\t--etcd-servers=${servers}` }] : [];
  });
  return finding(lacking, (on) => ({
    severity: 'blocker',
    message: `kubeadm's configuration has a local etcd, and the API server on ${on} uses an external one`,
    objects,
    impact: 'kubeadm would wait for an etcd pod that does not exist, or point the API server at it.',
    fix: `Replace etcd.local by etcd.external, with the endpoints, caFile, certFile and keyFile that the manifest has:\n${EDIT_KUBEADM_CONFIG}`,
  }));
};

/** kubeadm always gives kube-dns the tenth address, and a Service's address cannot change. */
const dnsAddress: Rule = (context, config) => {
  const [range] = parseCidrs(config.networking?.serviceSubnet ?? '10.96.0.0/12');
  const services = context.snapshot.resources.services ?? [];
  const now = services.find((each) => keyOf(each) === 'kube-system/kube-dns')?.spec?.clusterIP;
  const address = parseCidr(now)?.first;
  if (!range || !address || address === range.first + 10n || !replacesAddon(context, 'coredns')) return [];
  const bytes = Buffer.from((range.first + 10n).toString(16).padStart(range.bits / 4, '0'), 'hex');
  const tenth = ipaddr.fromByteArray([...bytes]).toString();
  const holder = services.find(({ spec }) => spec?.clusterIP === tenth);
  const move = lines(
    `${holder ? `Move the Service ${keyOf(holder)} off ${tenth}. Then move` : 'Move'} kube-dns there, and keep ${now} for the pods in a second Service. Names do not resolve for a moment:`,
    '  kubectl -n kube-system get service kube-dns -o json > kube-dns.json',
    sh`  sed ${`s/"${now}"/"${tenth}"/`} kube-dns.json | kubectl replace --force -f -`,
    sh`  sed ${'s/"name": "kube-dns"/"name": "kube-dns-old"/'} kube-dns.json | kubectl create -f -`,
  );
  const disable = `Have kubeadm leave CoreDNS to you, by setting dns.disabled: true in the ClusterConfiguration:\n${EDIT_KUBEADM_CONFIG}\nOr let kubeadm keep managing it. `;
  return [
    {
      severity: 'blocker',
      message: `The Service kube-dns is on ${now}, and kubeadm will try to move it to ${tenth}`,
      objects: ['Service/kube-system/kube-dns', KUBEADM_CONFIG],
      evidence: [`kube-dns\t${now}`, `tenth address of ${range.text}\t${tenth}`],
      impact: "kubeadm fails at the add-ons, after the control plane has moved: a Service's address cannot change.",
      fix: `${atLeast(context.to, '1.32') ? disable : ''}${move}`,
    },
  ];
};

/** Where the hosts were read, the check of the images says this. */
const corednsPath: Rule = ({ snapshot, to }) => {
  const image = snapshot.hosts
    ? undefined
    : targetImages(snapshot, to).find(({ reference }) => isNeverPublished(reference));
  return image ? [{ ...flattenedPath(image.reference), evidence: [image.reference] }] : [];
};

const RULES = [oldFormat, removedGates, pinnedEtcd, absentEtcd, forcedAddress, dnsAddress, corednsPath];

function run(context: CheckContext): Draft[] {
  const { snapshot } = context;
  if (!configMapOf(snapshot, 'kubeadm-config')) return context.skip('the kubeadm-config ConfigMap was not read');
  if (planesToMove(context).length === 0) return [];
  const config = clusterConfiguration(snapshot);
  if (config) return RULES.flatMap((rule) => rule(context, config));
  return [
    {
      severity: 'blocker',
      message: 'The kubeadm-config ConfigMap holds no ClusterConfiguration that can be read',
      objects,
      evidence: ['ClusterConfiguration\tabsent, or not YAML'],
      fix: `Fix it:\n${EDIT_KUBEADM_CONFIG}`,
    },
  ];
}

export const kubeadmConfig: Check = {
  id: 'kubeadm-config',
  title: "kubeadm's stored configuration",
  looksAt:
    "The ClusterConfiguration's format and feature gates, a pinned etcd or one that is not where it says, an advertise-address that it forces on every control plane, and the addresses and paths that kubeadm derives for CoreDNS.",
  why: 'Nothing reads it between upgrades, so it drifts from the cluster unnoticed. The upgrade then applies all of it.',
  fix: 'Edit the kubeadm-config ConfigMap as the finding says. That changes nothing until kubeadm next runs.',
  needs: ['nodes', 'configMaps'],
  uses: ['services'],
  perHop: true,
  run,
};
