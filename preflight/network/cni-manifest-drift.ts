import { calicoVersion } from '../../src/addons/calico/settings.ts';
import { isDefined } from '../../src/base/collections.ts';
import { type Cni, findCni } from '../../src/cluster/cni/agent.ts';
import { isOperatorManaged, usesEtcdDatastore } from '../../src/cluster/cni/settings.ts';
import type { Check, CheckContext, Draft } from '../check.ts';
import { manifestDrift } from './drift/manifest.ts';
import { disagreeingPools, editedPodSubnet, nodesOutsideFlannel } from './drift/pools.ts';
import { missingCrds, mixedVersions } from './drift/versions.ts';
import { CALICO_COVERED, isCalicoCovered } from './facts/calico.ts';
import { noteUnreadList } from './unread.ts';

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
