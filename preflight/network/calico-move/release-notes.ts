/** What Calico's upgrade guide asks for on the way to some releases. */
import { count, listOf } from '../../../src/base/words.ts';
import { RENAMES_POLICIES } from '../../../src/cluster/calico/policy-names.ts';
import { nameOf, refOf } from '../../../src/cluster/objects.ts';
import { atLeast } from '../../../src/cluster/versions.ts';
import type { CalicoInstall, CalicoMove } from '../../../src/model/calico.ts';
import { KINDS, RESOURCE_NAMES } from '../../../src/model/objects/kinds.ts';
import type { Metadata } from '../../../src/model/objects/meta.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import { paste } from '../../advice.ts';
import type { CheckContext, Draft } from '../../check.ts';
import { unmetRequirement } from './requirements.ts';

const crosses = ({ from, to }: CalicoMove, release: string): boolean =>
  atLeast(to, release) && !atLeast(from ?? '', release);

const hasApiServer = ({ resources }: Snapshot): boolean =>
  resources.deployments?.some((each) => nameOf(each) === 'calico-apiserver') ?? false;

function ownedByCalico(snapshot: Snapshot): Draft[] {
  const owned = RESOURCE_NAMES.flatMap((list) =>
    ((snapshot.resources[list] ?? []) as { metadata: Metadata }[])
      .filter(({ metadata }) =>
        metadata.ownerReferences?.some(({ apiVersion }) => apiVersion === 'projectcalico.org/v3'),
      )
      .map((object) => refOf(KINDS[list].kind, object)),
  );
  const impact = 'Calico 3.28 gives those owners new UIDs, so Kubernetes deletes what they own.';
  const fix =
    'Remove every owner reference to projectcalico.org/v3 first, and add it again afterwards with the new UID.';
  if (owned.length > 0) {
    const message = `${count(owned.length, 'object has', 'objects have')} an owner in projectcalico.org/v3`;
    return [{ severity: 'blocker', message, objects: owned, evidence: owned, impact, fix, needsConsent: true }];
  }
  // Without Calico's API server there is no such owner.
  if (!hasApiServer(snapshot)) return [];
  const evidence = ['none among the kinds that were read; Secrets, policies and custom kinds were not'];
  return [
    {
      severity: 'warning',
      message: 'Objects with an owner in projectcalico.org/v3 would be deleted',
      evidence,
      impact,
      fix,
    },
  ];
}

function adminPolicies({ snapshot, missing }: CheckContext): Draft[] {
  const policies = snapshot.calico?.adminPolicies;
  if (!policies) missing('AdminNetworkPolicies were not read, and Calico 3.32 no longer enforces them');
  if (!policies?.length) return [];
  return [
    {
      severity: 'blocker',
      message: `Calico 3.32 no longer enforces ${listOf(policies, 3)}`,
      objects: policies,
      evidence: policies,
      impact: 'What they deny would be let through, and what only they allow would be dropped. No gate would notice.',
      fix: `Replace them with ClusterNetworkPolicy objects, or stay on 3.31:\n${paste('upgrade apply --with calico=3.31')}`,
    },
  ];
}

/** From 3.26 the plugin has its own account, to which this one file gives less than the others do. */
function pluginAccount({ to, manifests }: CalicoMove): Draft[] {
  const role = manifests?.next.find(
    ({ kind, metadata }) => kind === 'ClusterRole' && metadata.name === 'calico-cni-plugin',
  );
  if (!role || JSON.stringify(role.rules).includes('"clusterinformations"')) return [];
  return [
    {
      severity: 'warning',
      message: `In Calico ${to} the CNI plugin has an account of its own, which may not read ClusterInformation`,
      objects: ['ClusterRole/calico-cni-plugin'],
      evidence: ['the plugin reads it whenever a pod starts'],
      impact: 'New pods may get no network. The gates would see that on the first node, and put the old objects back.',
      fix: `Grant it beforehand:\n${paste(
        'kubectl create clusterrole calico-cni-plugin-extra --verb=get --resource=clusterinformations.crd.projectcalico.org',
        'kubectl create clusterrolebinding calico-cni-plugin-extra --clusterrole=calico-cni-plugin-extra --serviceaccount=kube-system:calico-cni-plugin',
      )}`,
    },
  ];
}

function imageSet({ to }: CalicoMove, { calico: { imageSets = [] } = {} }: Snapshot): Draft[] {
  if (!imageSets.some((name) => name.startsWith('calico-')) || imageSets.includes(`calico-v${to}`)) return [];
  return [
    {
      severity: 'blocker',
      message: `The operator takes its images by digest, and there is no ImageSet calico-v${to}`,
      evidence: imageSets.map((name) => `ImageSet/${name}`),
      impact: 'The new operator would roll nothing out.',
      fix: `Create the ImageSet calico-v${to} first.`,
    },
  ];
}

function oldKernel({ to }: CalicoMove, snapshot: Snapshot): Draft[] {
  const message = unmetRequirement(to, snapshot);
  if (!message) return [];
  const impact = `Calico ${to} may not work there. If the gates fail, the old objects are put back.`;
  return [{ severity: 'warning', message, evidence: [], impact, fix: 'Update those kernels first.' }];
}

function renamedPolicies({ from }: CalicoMove, { file }: CalicoInstall): Draft {
  const hasOwnEtcd = file.includes('etcd');
  return {
    severity: hasOwnEtcd ? 'warning' : 'info',
    message: `Calico ${RENAMES_POLICIES} renames its stored policies from default.NAME to NAME`,
    evidence: [],
    impact: hasOwnEtcd
      ? `They are in Calico's own etcd, where neither a put-back nor a rollback restores their names. Calico ${from} could then not change or delete them.`
      : `A put-back or a rollback restores their names. Applying the manifest of ${from} by hand does not.`,
    fix: `${hasOwnEtcd ? 'Back that etcd up first. ' : ''}Replace calicoctl after the move: an older one cannot find a renamed policy.`,
  };
}

function separateApiServer({ to }: CalicoMove): Draft {
  return {
    severity: 'warning',
    message: `calico-apiserver was installed from a file of its own, and does not move to ${to}`,
    evidence: [],
    impact: atLeast(to, RENAMES_POLICIES)
      ? `While it is older than ${RENAMES_POLICIES}, it cannot change or delete a renamed policy, and applying one makes a second copy.`
      : undefined,
    fix: `Afterwards, make your edits to apiserver.yaml of Calico ${to}, and apply it.`,
  };
}

export function releaseNotes(
  context: CheckContext,
  install: CalicoInstall,
  move: CalicoMove,
  isLast: boolean,
): Draft[] {
  const { snapshot } = context;
  return [
    ...(crosses(move, '3.26') && !install.file.includes('etcd') ? pluginAccount(move) : []),
    ...(crosses(move, '3.28') ? ownedByCalico(snapshot) : []),
    ...(crosses(move, '3.32') ? adminPolicies(context) : []),
    ...(crosses(move, RENAMES_POLICIES) ? [renamedPolicies(move, install)] : []),
    ...(isLast ? oldKernel(move, snapshot) : []),
    ...imageSet(move, snapshot),
    ...(isLast && install.by === 'manifest' && hasApiServer(snapshot) ? [separateApiServer(move)] : []),
  ];
}
