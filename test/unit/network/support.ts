import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { calicoCrds, calicoNeeds } from '../../../preflight/network/facts/calico.ts';
import { groupBy } from '../../../src/base/collections.ts';
import type { HostFacts } from '../../../src/model/host-facts.ts';
import type { Resources } from '../../../src/model/objects/catalog.ts';
import { KINDS } from '../../../src/model/objects/kinds.ts';
import { rulesFor } from '../../../src/cluster/rbac.ts';
import { trim } from '../../../src/read/trim/index.ts';
import { configMap, daemonSet, deployment, pod } from '../../support/index.ts';

export const NODES = ['cp', 'worker', 'worker2'];

export const ipPool = (cidr: string, spec = {}, name = 'default-ipv4-ippool') => ({
  metadata: { name },
  spec: { cidr, ...spec },
});

export const kubeadmConfig = (podSubnet: string, serviceSubnet = '10.96.0.0/12') =>
  configMap('kube-system/kubeadm-config', {
    ClusterConfiguration: JSON.stringify({ networking: { podSubnet, serviceSubnet } }),
  });

export interface CalicoOptions {
  version?: string;
  pool?: string;
  /** `undefined` removes a variable. */
  env?: Record<string, string | undefined>;
  nodes?: string[];
  notReady?: string[];
}

/** A healthy manifest install of Calico, as objects to add to a cluster. */
export function calico(options: CalicoOptions = {}) {
  const { version = '3.30.3', pool = '10.244.0.0/16', nodes = NODES, notReady = [] } = options;
  const image = (part: string) => `docker.io/calico/${part}:v${version}`;
  const values = { DATASTORE_TYPE: 'kubernetes', NODENAME: '', IP: 'autodetect', ...options.env };
  const env = Object.entries(values)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) =>
      name === 'NODENAME' ? { name, valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } } : { name, value },
    );
  const labels = { 'k8s-app': 'calico-node' };
  const roles = [...groupBy(calicoNeeds(version), (need) => need.role)];
  const crashing = { name: 'calico-node', restartCount: 7, state: { waiting: { reason: 'CrashLoopBackOff' } } };
  return {
    daemonSets: [
      daemonSet('kube-system/calico-node', {
        labels,
        replicas: nodes.length,
        ready: nodes.length - notReady.length,
        podSpec: {
          serviceAccountName: 'calico-node',
          containers: [{ name: 'calico-node', image: image('node'), env }],
        },
      }),
    ],
    deployments: [
      deployment('kube-system/calico-kube-controllers', {
        image: image('kube-controllers'),
        podSpec: { serviceAccountName: 'calico-kube-controllers' },
      }),
    ],
    pods: nodes.map((node) =>
      pod(`kube-system/calico-node-${node}`, {
        node,
        labels,
        owner: 'DaemonSet/calico-node',
        image: image('node'),
        ready: !notReady.includes(node),
        status: notReady.includes(node) ? { containerStatuses: [crashing] } : {},
      }),
    ),
    ipPools: [ipPool(pool, { ipipMode: 'Always', natOutgoing: true })],
    crds: calicoCrds(version).map((name) => ({ metadata: { name } })),
    clusterRoles: roles.map(([name, needs]) => ({ metadata: { name }, rules: rulesFor(needs) })),
    clusterRoleBindings: roles.map(([name]) => ({
      metadata: { name },
      roleRef: { kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', name, namespace: 'kube-system' }],
    })),
  } satisfies Resources;
}

export function cilium(config: Record<string, string>, blocks: string[] = [], version = '1.18.2') {
  return {
    daemonSets: [daemonSet('kube-system/cilium', { image: `quay.io/cilium/cilium:v${version}@sha256:abc` })],
    configMaps: [configMap('kube-system/cilium-config', config)],
    ciliumNodes: blocks.map((block, index) => ({
      metadata: { name: `n${index}` },
      spec: { ipam: { podCIDRs: [block] } },
    })),
  } satisfies Resources;
}

export function flannel(network: string, version = '0.26.1') {
  return {
    daemonSets: [daemonSet('kube-flannel/kube-flannel-ds', { image: `ghcr.io/flannel-io/flannel:v${version}` })],
    configMaps: [configMap('kube-flannel/kube-flannel-cfg', { 'net-conf.json': JSON.stringify({ Network: network }) })],
  } satisfies Resources;
}

export const nic = (name: string, ...addresses: string[]) => ({ name, up: true, addresses });

/** Ordinary hosts for the healthy cluster's nodes; `worker` has the given facts instead. */
export function hosts(worker: Partial<HostFacts> = {}): Record<string, HostFacts> {
  return Object.fromEntries(
    NODES.map((name, index) => {
      const address = `192.0.2.${10 + index}`;
      const host: HostFacts = {
        address,
        hostname: name,
        kubeletArgs: [],
        interfaces: [nic('lo', '127.0.0.1/8'), nic('eth0', `${address}/24`, 'fe80::1/64')],
        routes: [{ destination: 'default', gateway: '192.0.2.1', device: 'eth0' }],
        cniConfigs: [{ file: '10-calico.conflist', plugins: ['calico'], nodeName: name }],
      };
      return [name, name === 'worker' ? { ...host, ...worker } : host];
    }),
  );
}

const UPSTREAM = process.env.CALICO_MANIFESTS ?? join(import.meta.dirname, '../../../../shared/upstream');
export const hasUpstream = existsSync(UPSTREAM);

export function upstream(file: string): Record<string, unknown>[] {
  const documents = parseAllDocuments(readFileSync(join(UPSTREAM, file), 'utf8'));
  return documents.map((document) => document.toJS()).filter((object) => object?.kind);
}

/** What a snapshot holds once these objects have been applied, in order. */
export function applied(objects: Record<string, unknown>[]): Resources {
  const lists = Object.entries(KINDS).map(([name, { kind }]) => {
    const kept = objects.filter((each) => each.kind === kind).flatMap((each) => trim(name as 'nodes', each) ?? []);
    return [name, [...new Map(kept.map((each) => [each.metadata.name, each])).values()]];
  });
  return Object.fromEntries(lists);
}
