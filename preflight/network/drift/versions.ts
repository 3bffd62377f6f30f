import { calicoDeployment, calicoGroup, CRD_GROUP } from '../../../src/addons/calico/settings.ts';
import { groupBy, isDefined, unique } from '../../../src/base/collections.ts';
import { count, listOf } from '../../../src/base/words.ts';
import { agentPods, type Cni } from '../../../src/cluster/cni/agent.ts';
import { isReady, refOf } from '../../../src/cluster/objects.ts';
import { imageVersion, minorOf, newest } from '../../../src/cluster/versions.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import type { Draft } from '../../check.ts';
import { reapplyAdvice } from '../calico/manifests.ts';
import { calicoCrds } from '../facts/calico.ts';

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
      const label = `pods on ${listOf(
        same.map((pod) => pod.spec?.nodeName ?? 'no node'),
        3,
      )}`;
      return { label, object: refOf('DaemonSet', cni.agent), image };
    });
  return [...templates, ...outdated].flatMap(({ image = '', ...part }) => {
    const version = CALICO_IMAGE.test(image) ? imageVersion(image) : undefined;
    return version ? { ...part, version } : [];
  });
}

export function mixedVersions(snapshot: Snapshot, cni: Cni): Draft | undefined {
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
export function missingCrds(snapshot: Snapshot, cni: Cni, version: string): Draft | undefined {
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
