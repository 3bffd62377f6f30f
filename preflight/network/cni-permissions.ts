import {
  calicoDeployment,
  calicoGroup,
  calicoVersion,
  CRD_GROUP,
  NATIVE_GROUP,
  usesCalicoIpam,
} from '../../src/addons/calico/settings.ts';
import { agentContainer, agentVersion, type Cni, runsCalico } from '../../src/cluster/cni/agent.ts';
import { isOperatorManaged, usesEtcdDatastore } from '../../src/cluster/cni/settings.ts';
import { flagValue } from '../../src/cluster/flags.ts';
import { clusterConfiguration, extraArgs } from '../../src/cluster/kubeadm/config.ts';
import { nameOf } from '../../src/cluster/objects.ts';
import { accessOf, accessOfGroup, rulesFor } from '../../src/cluster/rbac.ts';
import { atLeast, imageVersion } from '../../src/cluster/versions.ts';
import type { Resources } from '../../src/model/objects/catalog.ts';
import type { Container } from '../../src/model/objects/pod.ts';
import type { Workload } from '../../src/model/objects/workloads.ts';
import type { NewObject } from '../../src/model/remedy.ts';
import type { Snapshot } from '../../src/model/snapshot.ts';
import {
  CALICO_COVERED,
  calicoApiServerNeeds,
  calicoNeeds,
  expand,
  isCalicoCovered,
  type Need,
} from './facts/calico.ts';

// Which of the permissions that upstream grants an install really uses. Patterns match `role verb group resource`.

/** Upstream grants these for migrations, retired kinds or optional features, so the network may well run without them. */
const OPTIONAL = [
  /^\S+ \S+ (apps|apiextensions|apiregistration|kubevirt|migration)/,
  / (\*|secrets|global(bgp|felix)configs|ipamconfigurations)$/,
  // Kubespray runs the controllers without tiers (2.27), without services (2.29, 2.30) and without ipamconfigs (to 2.31).
  /^calico-kube-controllers .* (services(\/status)?|hostendpoints|namespaces|tiers|ipamconfigs|\w*networkpolicies)$/,
  /^calico-(node|cni-plugin) (create|update|patch|delete) \S+ (bgp\w+|caliconodestatuses|ippools|ipreservations)$/,
  // The plugin only reads ClusterInformation, which calico-node writes.
  /^calico-cni-plugin (?!get)\S+ \S+ clusterinformations$/,
  // Calico's API server is no part of the pod network.
  /^calico-apiserver /,
  // Flannel asks for its own Node only when its cache does not have it.
  /^flannel get {2}nodes$/,
];

/** calico-v3-crds.yaml does not grant these: the retired kinds were never in the native group. */
const NOT_NATIVE = / projectcalico\.org global(bgp|felix)configs$/;

/** What only Calico's own address management uses. Source: calico-policy-only.yaml and canal.yaml, 3.24 to 3.32. */
const IPAM_ONLY = [/ (ipam\w+|blockaffinities|ipreservations)$/, /^calico-cni-plugin .* ippools$/];

/** The plugin does read this, yet those two manifests do not grant it, so its absence proves no fault. */
const UNGRANTED_WITH_HOST_LOCAL = /^calico-cni-plugin get \S+ clusterinformations$/;

interface Requirement extends Need {
  /** The pod network fails without it. */
  vital: boolean;
}

const matches = ({ role, verb, group, resource }: Need, ...patterns: RegExp[]): boolean =>
  patterns.some((pattern) => pattern.test(`${role} ${verb} ${group} ${resource}`));

const weigh = (need: Need): Requirement => ({ ...need, vital: !matches(need, ...OPTIONAL) });

const flagOf = (container: Container | undefined, name: string): string | undefined =>
  flagValue([...(container?.command ?? []), ...(container?.args ?? [])], name);

/** What one of Calico's roles needs in this install. */
function calicoRequirements(snapshot: Snapshot, cni: Cni, role: string, version: string): Requirement[] {
  const unusedGroup = calicoGroup(snapshot) === CRD_GROUP ? NATIVE_GROUP : CRD_GROUP;
  const needs = calicoNeeds(version)
    .filter((need) => need.role === role && need.group !== unusedGroup && !matches(need, NOT_NATIVE))
    .map(weigh);
  if (usesCalicoIpam(snapshot, cni)) return needs;
  return needs
    .filter((need) => need.vital && !matches(need, ...IPAM_ONLY))
    .map((need) => ({ ...need, vital: !matches(need, UNGRANTED_WITH_HOST_LOCAL) }));
}

/** Flannel takes each of its flags from an env variable too. In Canal it is the second container. */
function flannelSetting(cni: Cni, flag: string): string | undefined {
  const containers = cni.agent.spec?.template?.spec?.containers;
  const container = containers?.find(({ name }) => name === 'kube-flannel') ?? agentContainer(cni);
  const variable = `FLANNELD_${flag.toUpperCase().replaceAll('-', '_')}`;
  return flagOf(container, flag) ?? container?.env?.find(({ name }) => name === variable)?.value;
}

/** Source: flannel-io/flannel, Documentation/kube-flannel.yml at each tag from 0.10, and pkg/subnet/kube/kube.go. */
function flannelRequirements(cni: Cni): Requirement[] {
  // Without this flag its leases are in etcd, and it asks nothing of the API.
  if ((flannelSetting(cni, 'kube-subnet-mgr') ?? 'false') === 'false') return [];
  const knowsItsNode = agentContainer(cni)?.env?.some(({ name }) => name === 'NODE_NAME');
  const rules = [
    'list,watch core nodes',
    'patch core nodes/status',
    ...(knowsItsNode ? [] : ['get core pods']),
    ...(cni.name === 'flannel' && atLeast(agentVersion(cni) ?? '0.0', '0.20.2') ? ['get core nodes'] : []),
  ];
  return expand({ flannel: rules }).map(weigh);
}

// What the CNI's parts may not do, and the objects that would let them. The check writes the messages.

type Account = { kind: 'ServiceAccount'; namespace: string; name: string };
type Subject = Account | { kind: 'Group'; name: string };

/** One role of the CNI, and whom its requests are made as. */
interface Part {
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
