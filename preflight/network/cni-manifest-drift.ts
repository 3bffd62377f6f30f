import { calicoDeployment, calicoGroup, calicoVersion, CRD_GROUP } from '../../src/addons/calico/settings.ts';
import { groupBy, isDefined, unique } from '../../src/base/collections.ts';
import { count, listOf } from '../../src/base/words.ts';
import { agentPods, type Cni, findCni } from '../../src/cluster/cni/agent.ts';
import { isOperatorManaged, usesEtcdDatastore } from '../../src/cluster/cni/settings.ts';
import { isReady, refOf } from '../../src/cluster/objects.ts';
import { nodeOf } from '../../src/cluster/pod-state.ts';
import { imageVersion, minorOf, newest } from '../../src/cluster/versions.ts';
import type { Snapshot } from '../../src/model/snapshot.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { reapplyAdvice } from './calico/manifests.ts';
import { manifestDrift } from './drift/manifest.ts';
import { disagreeingPools, editedPodSubnet, nodesOutsideFlannel } from './drift/pools.ts';
import { CALICO_COVERED, calicoCrds, isCalicoCovered } from './facts/calico.ts';
import { noteUnreadList } from './unread.ts';

/** Calico's own images, also under a mirror's prefix. Canal's Flannel and other sidecars have versions of their own. */
const CALICO_IMAGE = /(^|[/-])(node|cni|kube-controllers|typha|pod2daemon-flexvol|calico):v?3\./;

interface Part {
  label: string;
  object: string;
  version: string;
}

function partsOf(snapshot: Snapshot, cni: Cni): Part[] {
  const deployments = ['calico-kube-controllers', 'calico-typha'].map((name) => calicoDeployment(snapshot, cni, name));
  const templates = [cni.agent, ...deployments.filter(isDefined)].flatMap((workload) => {
    const { containers = [], initContainers = [] } = workload.spec?.template?.spec ?? {};
    const object = refOf(workload === cni.agent ? 'DaemonSet' : 'Deployment', workload);
    return [...containers, ...initContainers].map(({ name, image }) => ({ label: name, object, image }));
  });
  const pods = groupBy(agentPods(cni, snapshot.resources.pods ?? []), (pod) => pod.spec?.containers?.[0]?.image);
  const outdated = [...pods]
    .filter(([image]) => !templates.some((each) => imageVersion(each.image) === imageVersion(image)))
    .map(([image, same]) => {
      const label = `pods on ${listOf(same.map(nodeOf), 3)}`;
      return { label, object: refOf('DaemonSet', cni.agent), image };
    });
  return [...templates, ...outdated].flatMap(({ image = '', ...part }) => {
    const version = CALICO_IMAGE.test(image) ? imageVersion(image) : undefined;
    return version ? { ...part, version } : [];
  });
}

function mixedVersions(snapshot: Snapshot, cni: Cni): Draft | undefined {
  const parts = partsOf(snapshot, cni);
  const versions = unique(parts.map(({ version }) => version));
  if (versions.length < 2) return undefined;
  return {
    severity: unique(versions.map(minorOf)).length > 1 ? 'warning' : 'info',
    message: `Calico's parts are of ${versions.length} different versions`,
    objects: unique(parts.map(({ object }) => object)),
    evidence: parts.map(({ label, version }) => `${label}\t${version}`),
    impact: 'The parts are released and tested together. A pod that restarts may come back as another version.',
    fix: reapplyAdvice(snapshot, cni, newest(versions) ?? ''),
  };
}

function absentCrds(snapshot: Snapshot, version: string): string[] {
  const present = new Set(snapshot.resources.crds?.map(({ metadata }) => metadata.name));
  // Our table lists the CRDs of the usual group only.
  if (calicoGroup(snapshot) !== CRD_GROUP) return [];
  return calicoCrds(version).filter((crd) => !present.has(crd));
}

/** Calico runs without some of its CRDs, so this blocks only when no agent has managed to turn Ready. */
function missingCrds(snapshot: Snapshot, cni: Cni, version: string): Draft | undefined {
  const absent = absentCrds(snapshot, version);
  if (absent.length === 0) return undefined;
  const pods = agentPods(cni, snapshot.resources.pods ?? []);
  const isDown = pods.length > 0 && !pods.some(isReady);
  return {
    severity: isDown ? 'blocker' : 'warning',
    message: `Calico ${version} lacks ${count(absent.length, 'CRD')} that its manifest defines`,
    objects: [refOf('DaemonSet', cni.agent), ...absent.map((crd) => `CustomResourceDefinition/${crd}`)],
    evidence: absent,
    impact: isDown
      ? 'No Calico agent is Ready. Felix waits until it can list every kind that it uses.'
      : 'The image was probably raised without its manifest. An agent that restarts may not turn Ready again.',
    fix: reapplyAdvice(snapshot, cni, version),
  };
}

function crdDrift(context: CheckContext, cni: Cni): Draft | undefined {
  const { snapshot } = context;
  if (usesEtcdDatastore(cni) || isOperatorManaged(cni)) return undefined;
  noteUnreadList(context, 'crds');
  const version = calicoVersion(snapshot, cni);
  if (version && isCalicoCovered(version)) return snapshot.resources.crds && missingCrds(snapshot, cni, version);
  context.missing(`the CRDs of Calico ${version ?? 'of unknown version'} are not in our tables (${CALICO_COVERED})`);
  return undefined;
}

function ownDrift(context: CheckContext, cni: Cni): (Draft | undefined)[] {
  const { snapshot } = context;
  if (cni.name === 'cilium') return [];
  noteUnreadList(context, 'configMaps');
  if (cni.name === 'flannel') return [nodesOutsideFlannel(snapshot, cni)];
  noteUnreadList(context, 'deployments', 'pods', 'ipPools');
  return [
    // One manifest fixes both, and the CRDs matter more. The operator rolls its parts forward by itself.
    crdDrift(context, cni) ?? (isOperatorManaged(cni) ? undefined : mixedVersions(snapshot, cni)),
    cni.name === 'canal' ? nodesOutsideFlannel(snapshot, cni) : disagreeingPools(snapshot, cni),
  ];
}

export const cniManifestDrift: Check = {
  id: 'cni-manifest-drift',
  title: "The CNI's parts agree with each other and with your manifest",
  looksAt:
    "Calico parts of mixed versions; CRDs that the running release defines and the cluster lacks; pools that disagree with the DaemonSet, the Installation, kubeadm or kube-proxy; node podCIDRs outside Flannel's network or kubeadm's podSubnet. With --cni-manifest FILE, for any CNI, it also lists each difference from that file in images, commands, env, probes, mounts, tolerations, node selectors, ConfigMap data, RBAC and pools. Labels, annotations, replicas, resources, affinity, update strategies, CRD schemas and secret values are not compared.",
  why: 'A CNI that was edited in place, or half upgraded, often works only until its pods restart, and an upgrade restarts them. Hand edits are also lost the next time that someone applies the manifest. Drift warns. Missing CRDs block when no agent is Ready, and so does a podSubnet that would crash the controller manager.',
  fix: 'Copy the edits that you mean to keep into the manifest of the running release, and apply it. `kubectl diff -f FILE` shows every field first.',
  needs: ['daemonSets'],
  run(context) {
    const cni = findCni(context.snapshot.resources.daemonSets ?? []);
    const manifest = context.settings.cniManifest;
    return [
      ...(cni ? ownDrift(context, cni) : []),
      editedPodSubnet(context),
      manifest && manifestDrift(context, manifest),
    ].filter(isDefined);
  },
};
