import { agentContainer, type Cni, findCni, runsCalico } from '../../../src/cluster/cni/agent.ts';
import { agentConfig, agentEnv, isOperatorManaged, usesEtcdDatastore } from '../../../src/cluster/cni/settings.ts';
import { managedBy } from '../../../src/cluster/managers.ts';
import { nameOf, refOf } from '../../../src/cluster/objects.ts';
import type { CalicoInstall } from '../../../src/model/calico.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import { calicoDeployment, calicoGroup, calicoVersion, NATIVE_GROUP } from '../calico/install.ts';
import { stockManifest } from '../calico/manifests.ts';

/** For a mixture, such as VXLAN with Typha: the file that has all of its objects. The rest then counts as edits. */
function nearestManifest(snapshot: Snapshot, cni: Cni): string {
  const family = cni.name === 'canal' ? 'canal' : 'calico';
  if (usesEtcdDatastore(cni)) return `${family}-etcd.yaml`;
  if (family === 'canal') return 'canal.yaml';
  if (calicoGroup(snapshot) === NATIVE_GROUP) return 'calico-v3-crds.yaml';
  if (calicoDeployment(snapshot, cni, 'calico-typha')) return 'calico-typha.yaml';
  return agentEnv(snapshot, cni, 'CALICO_NETWORKING_BACKEND') === 'vxlan' ? 'calico-vxlan.yaml' : 'calico.yaml';
}

/** Installers that leave no label. */
function otherInstaller(snapshot: Snapshot, cni: Cni): string | undefined {
  if (/cnx-node|tigera\/node/.test(agentContainer(cni)?.image ?? '')) return 'Calico Enterprise';
  return agentConfig(snapshot, cni, 'calico-config')?.cluster_type?.includes('kubespray') ? 'Kubespray' : undefined;
}

/** How Calico was installed, as far as its live objects tell. */
export function calicoInstall(snapshot: Snapshot): CalicoInstall | undefined {
  const cni = findCni(snapshot.resources.daemonSets ?? []);
  if (!runsCalico(cni)) return undefined;
  const common = { version: calicoVersion(snapshot, cni), nativeCrds: calicoGroup(snapshot) === NATIVE_GROUP };
  const other = otherInstaller(snapshot, cni);
  if (!isOperatorManaged(cni)) {
    const file = stockManifest(snapshot, cni) ?? nearestManifest(snapshot, cni);
    const manager = other ?? managedBy(cni.agent.metadata);
    return { ...common, by: 'manifest', file, workload: refOf('DaemonSet', cni.agent), manager };
  }
  const { metadata } = snapshot.resources.deployments?.find((each) => nameOf(each) === 'tigera-operator') ?? {
    metadata: { name: 'tigera-operator', namespace: 'tigera-operator' },
  };
  const manager = other ?? managedBy(metadata);
  const [release, namespace] = ['name', 'namespace'].map(
    (key) => metadata.annotations?.[`meta.helm.sh/release-${key}`],
  );
  return {
    ...common,
    by: 'operator',
    file: 'tigera-operator.yaml',
    workload: refOf('Deployment', { metadata }),
    manager,
    // A GitOps controller may run Helm, and is then the one to ask.
    helm:
      release && manager === `the Helm release ${release}`
        ? { release, namespace: namespace ?? metadata.namespace ?? 'default' }
        : undefined,
  };
}
