import { calicoGroup, CRD_GROUP, NATIVE_GROUP, usesCalicoIpam } from '../../../src/addons/calico/settings.ts';
import { agentContainer, agentVersion, type Cni } from '../../../src/cluster/cni/agent.ts';
import { flagValue } from '../../../src/cluster/flags.ts';
import { atLeast } from '../../../src/cluster/versions.ts';
import type { Container } from '../../../src/model/objects/pod.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import { calicoNeeds, expand, type Need } from '../facts/calico.ts';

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

export interface Requirement extends Need {
  /** The pod network fails without it. */
  vital: boolean;
}

const matches = ({ role, verb, group, resource }: Need, ...patterns: RegExp[]): boolean =>
  patterns.some((pattern) => pattern.test(`${role} ${verb} ${group} ${resource}`));

export const weigh = (need: Need): Requirement => ({ ...need, vital: !matches(need, ...OPTIONAL) });

export const flagOf = (container: Container | undefined, name: string): string | undefined =>
  flagValue([...(container?.command ?? []), ...(container?.args ?? [])], name);

/** What one of Calico's roles needs in this install. */
export function calicoRequirements(snapshot: Snapshot, cni: Cni, role: string, version: string): Requirement[] {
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
export function flannelSetting(cni: Cni, flag: string): string | undefined {
  const containers = cni.agent.spec?.template?.spec?.containers;
  const container = containers?.find(({ name }) => name === 'kube-flannel') ?? agentContainer(cni);
  const variable = `FLANNELD_${flag.toUpperCase().replaceAll('-', '_')}`;
  return flagOf(container, flag) ?? container?.env?.find(({ name }) => name === variable)?.value;
}

/** Source: flannel-io/flannel, Documentation/kube-flannel.yml at each tag from 0.10, and pkg/subnet/kube/kube.go. */
export function flannelRequirements(cni: Cni): Requirement[] {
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
