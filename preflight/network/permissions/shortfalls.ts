import { calicoDeployment, calicoVersion } from '../../../src/addons/calico/settings.ts';
import { agentContainer, runsCalico, type Cni } from '../../../src/cluster/cni/agent.ts';
import { isOperatorManaged, usesEtcdDatastore } from '../../../src/cluster/cni/settings.ts';
import { clusterConfiguration, extraArgs } from '../../../src/cluster/kubeadm/config.ts';
import { nameOf } from '../../../src/cluster/objects.ts';
import { accessOf, accessOfGroup, rulesFor } from '../../../src/cluster/rbac.ts';
import { atLeast, imageVersion } from '../../../src/cluster/versions.ts';
import type { Resources } from '../../../src/model/objects/catalog.ts';
import type { Workload } from '../../../src/model/objects/workloads.ts';
import type { NewObject } from '../../../src/model/remedy.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import { CALICO_COVERED, calicoApiServerNeeds, isCalicoCovered } from '../facts/calico.ts';
import { calicoRequirements, flagOf, flannelRequirements, flannelSetting, weigh, type Requirement } from './needs.ts';

// What the CNI's parts may not do, and the objects that would let them. The check writes the messages.

type Account = { kind: 'ServiceAccount'; namespace: string; name: string };
export type Subject = Account | { kind: 'Group'; name: string };

/** One role of the CNI, and whom its requests are made as. */
export interface Part {
  role: string;
  subject: Subject;
  needs: Requirement[];
}

export interface Shortfall extends Omit<Part, 'needs'> {
  missing: Requirement[];
}

const RBAC = 'rbac.authorization.k8s.io';
const CONTROLLERS = 'calico-kube-controllers';
const CNI_PLUGIN = 'calico-cni-plugin';
const API_SERVER = 'calico-apiserver';
const OLDEST_CANAL = '3.24';
const KUBELET_KUBECONFIG = /kubelet(\.conf|[./-]kubeconfig[.\w]*)$/;

function accountOf({ metadata, spec }: Workload): Account {
  const name = spec?.template?.spec?.serviceAccountName ?? 'default';
  return { kind: 'ServiceAccount', name, namespace: metadata.namespace ?? 'kube-system' };
}

const isRunning = (workload: Workload | undefined): workload is Workload => !!workload && workload.spec?.replicas !== 0;

/** Canal takes this from the pod's own account, through a field reference. */
function pluginAccount(cni: Cni): Account {
  const agent = accountOf(cni.agent);
  const variable = agentContainer(cni)?.env?.find(({ name }) => name === 'CALICO_CNI_SERVICE_ACCOUNT');
  return variable?.valueFrom?.fieldRef ? agent : { ...agent, name: variable?.value ?? CNI_PLUGIN };
}

/** It has a manifest of its own, and mostly a namespace of its own. */
function apiServerPart({ resources }: Snapshot, fallback: string): Part[] {
  const server = resources.deployments?.find((each) => nameOf(each) === API_SERVER);
  if (!isRunning(server) || server.metadata.ownerReferences?.some(({ kind }) => kind === 'APIServer')) return [];
  const container = server.spec?.template?.spec?.containers?.[0];
  const watchesPolicies = flagOf(container, 'enable-validating-admission-policy') !== 'false';
  const needs = calicoApiServerNeeds(imageVersion(container?.image) ?? fallback)
    .filter(({ resource }) => watchesPolicies || !resource.startsWith('validatingadmission'))
    .map((need) => weigh(need.name ? { ...need, namespace: 'kube-system' } : need));
  return [{ role: API_SERVER, subject: accountOf(server), needs }];
}

/** Each part is judged by its own version, and by the account that it really runs as. */
function calicoParts(snapshot: Snapshot, cni: Cni, version: string): Part[] {
  const [agent, plugin] = [accountOf(cni.agent), pluginAccount(cni)];
  // Most requests span the cluster. These few stay in one namespace, so a Role there is enough.
  const localise = (need: Requirement): Requirement => {
    const { name } = need.name === CNI_PLUGIN ? plugin : agent;
    if (need.name) return { ...need, namespace: agent.namespace, name };
    return ['configmaps', 'daemonsets'].includes(need.resource) ? { ...need, namespace: 'kube-system' } : need;
  };
  const part = (role: string, subject: Account, partVersion: string): Part => ({
    role,
    subject,
    needs: calicoRequirements(snapshot, cni, role, partVersion).map(localise),
  });

  const parts = [part('calico-node', agent, version), part(CNI_PLUGIN, plugin, version)];
  const controllers = calicoDeployment(snapshot, cni, CONTROLLERS);
  const own = imageVersion(controllers?.spec?.template?.spec?.containers?.[0]?.image) ?? version;
  if (isRunning(controllers) && isCalicoCovered(own)) parts.push(part(CONTROLLERS, accountOf(controllers), own));
  return [...parts, ...apiServerPart(snapshot, version)];
}

/** The AuthorizeNodeWithSelectors gate is on from 1.32, and can be turned off until 1.34. */
function kubeletReadsEveryNode(snapshot: Snapshot, version: string): boolean {
  const gates = extraArgs(clusterConfiguration(snapshot)?.apiServer).filter(({ name }) => name === 'feature-gates');
  const isOff = gates.some(({ value }) => /AuthorizeNodeWithSelectors=false/i.test(value));
  return !atLeast(version, isOff ? '1.34' : '1.32');
}

/** The host's file behind the kubeconfig, if that is the kubelet's. */
export function kubeletKubeconfigOf(cni: Cni): string | undefined {
  const path = flannelSetting(cni, 'kubeconfig-file');
  if (!path) return undefined;
  const { containers = [], volumes = [] } = cni.agent.spec?.template?.spec ?? {};
  const onHost = containers
    .flatMap(({ volumeMounts = [] }) => volumeMounts)
    .filter(({ mountPath }) => path.startsWith(mountPath))
    .map(({ name, mountPath }) => {
      const source = volumes.find((volume) => volume.name === name)?.hostPath?.path ?? '';
      return `${source}/${path.slice(mountPath.length)}`.replace(/\/+/g, '/').replace(/\/$/, '');
    });
  return [...onHost, path].find((each) => KUBELET_KUBECONFIG.test(each));
}

function flannelParts(snapshot: Snapshot, cni: Cni, to: string): Part[] | string {
  const needs = flannelRequirements(cni);
  const kubeconfig = flannelSetting(cni, 'kubeconfig-file');
  if (needs.length === 0) return [];
  if (!kubeconfig) {
    const subject = accountOf(cni.agent);
    const inNamespace = (need: Requirement): Requirement =>
      need.resource === 'pods' ? { ...need, namespace: subject.namespace } : need;
    return [{ role: 'flannel', subject, needs: needs.map(inNamespace) }];
  }
  if (!kubeletKubeconfigOf(cni)) return `Flannel uses the kubeconfig ${kubeconfig}, whose user is not known`;
  if (kubeletReadsEveryNode(snapshot, to)) return [];
  // The Node authorizer still allows the rest, which concerns the kubelet's own Node and pods.
  const everyNode = needs.filter(({ verb }) => verb === 'list' || verb === 'watch');
  return [{ role: 'flannel', subject: { kind: 'Group', name: 'system:nodes' }, needs: everyNode }];
}

/** What the CNI needs on Kubernetes `to`, or why that is not known. */
export function partsOf(snapshot: Snapshot, cni: Cni, to: string): Part[] | string {
  if (cni.name === 'flannel') return flannelParts(snapshot, cni, to);
  if (!runsCalico(cni) || isOperatorManaged(cni)) return [];
  if (usesEtcdDatastore(cni)) return 'the permissions of Calico on its own etcd are not in our tables';
  const version = calicoVersion(snapshot, cni);
  if (!version) return "Calico's version is not known: its image has no version tag";
  if (!isCalicoCovered(version)) return `Calico ${version} is outside our tables, which cover ${CALICO_COVERED}`;
  const calico = calicoParts(snapshot, cni, version);
  if (cni.name === 'calico') return calico;
  if (!atLeast(version, OLDEST_CANAL)) return `Canal's permissions before ${OLDEST_CANAL} are not in our tables`;
  const flannel = flannelParts(snapshot, cni, to);
  return typeof flannel === 'string' ? flannel : [...calico, ...flannel];
}

export function shortfallsOf(parts: readonly Part[], resources: Resources): Shortfall[] {
  return parts.flatMap(({ role, subject, needs }) => {
    const allows = subject.kind === 'Group' ? accessOfGroup(resources, subject.name) : accessOf(resources, subject);
    const missing = needs.filter((need) => !allows(need));
    return missing.length > 0 ? { role, subject, missing } : [];
  });
}

/** A name not yet taken: applying over an earlier repair would remove what that one grants. */
function freeName(role: string, { clusterRoles = [], clusterRoleBindings = [] }: Resources): string {
  const taken = new Set([...clusterRoles, ...clusterRoleBindings].map(nameOf));
  let name = `${role}-missing`;
  for (let attempt = 2; taken.has(name); attempt++) name = `${role}-missing-${attempt}`;
  return name;
}

/** Objects that grant what is missing, and change nothing that exists. */
export function repairObjects({ role, subject, missing }: Shortfall, resources: Resources): NewObject[] {
  const apiVersion = `${RBAC}/v1`;
  const metadata = { name: freeName(role, resources) };
  const roleRef = { apiGroup: RBAC, kind: 'ClusterRole', name: metadata.name };
  const { kind, ...identity } = subject;
  return [
    // No pod runs as the plugin's account, so nothing shows that it exists; a manifest from before 3.26 lacks it.
    ...(role === CNI_PLUGIN ? [{ apiVersion: 'v1', kind, metadata: identity }] : []),
    { apiVersion, kind: 'ClusterRole', metadata, rules: rulesFor(missing) },
    { apiVersion, kind: 'ClusterRoleBinding', metadata, roleRef, subjects: [subject] },
  ];
}
