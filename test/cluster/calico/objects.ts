import { readFileSync } from 'node:fs';
import { calicoCrds, calicoNeeds, type Need } from '../../../preflight/network/facts/calico.ts';
import { rulesFor } from '../../../src/cluster/rbac.ts';

// Stand-ins for Calico's parts, with the names, labels and permissions of a manifest install.

const VERSION = '3.30.3';
const GROUP = 'crd.projectcalico.org';
const RBAC = 'rbac.authorization.k8s.io';
const namespace = 'kube-system';

export const POD_NETWORK = '10.244.0.0/16';

/** The kinds that the tests create. No object of any other is ever made, so its plural serves as its kind. */
const KINDS: Record<string, string> = { ippools: 'IPPool', clusterinformations: 'ClusterInformation' };

export const crds = () =>
  calicoCrds(VERSION).map((name) => {
    const plural = name.split('.')[0]!;
    const group = name.slice(plural.length + 1);
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    return {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      // The API server demands this annotation of any CRD under k8s.io.
      metadata: { name, annotations: { 'api-approved.kubernetes.io': 'unapproved, a stand-in' } },
      spec: {
        group,
        scope: 'Cluster',
        names: { plural, kind: KINDS[plural] ?? `StandIn${plural}` },
        versions: [{ name: 'v1', served: true, storage: true, schema }],
      },
    };
  });

export const ipPool = (cidr = POD_NETWORK) => ({
  apiVersion: `${GROUP}/v1`,
  kind: 'IPPool',
  metadata: { name: 'default-ipv4-ippool' },
  spec: { cidr, blockSize: 26, ipipMode: 'Always', vxlanMode: 'Never', natOutgoing: true, nodeSelector: 'all()' },
});

export const clusterInformation = () => ({
  apiVersion: `${GROUP}/v1`,
  kind: 'ClusterInformation',
  metadata: { name: 'default' },
  spec: { calicoVersion: `v${VERSION}`, clusterType: 'k8s,bgp,kubeadm,kdd' },
});

export const clusterRole = (name: string, keep: (need: Need) => boolean = () => true) => ({
  apiVersion: `${RBAC}/v1`,
  kind: 'ClusterRole',
  metadata: { name },
  rules: rulesFor(calicoNeeds(VERSION).filter((need) => need.role === name && keep(need))),
});

export const accounts = () =>
  ['calico-node', 'calico-kube-controllers', 'calico-cni-plugin'].flatMap((name) => [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace } },
    clusterRole(name),
    {
      apiVersion: `${RBAC}/v1`,
      kind: 'ClusterRoleBinding',
      metadata: { name },
      roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', name, namespace }],
    },
  ]);

function workload(kind: string, name: string, podSpec: object, container: object, spec: object = {}) {
  const labels = { 'k8s-app': name };
  const script = readFileSync(new URL(`${name}.sh`, import.meta.url), 'utf8');
  const image = `registry.k8s.io/${name.replace('-', '/')}:v${VERSION}`;
  // Kubernetes reads $$ and $(NAME) in a command, unless the dollar is doubled.
  const command = ['sh', '-c', script.replaceAll('$', '$$$$')];
  const template = {
    metadata: { labels },
    spec: {
      serviceAccountName: name,
      terminationGracePeriodSeconds: 1,
      ...podSpec,
      containers: [{ name, image, command, ...container }],
    },
  };
  const metadata = { name, namespace, labels };
  return { apiVersion: 'apps/v1', kind, metadata, spec: { ...spec, selector: { matchLabels: labels }, template } };
}

const readyAt = (httpGet: object) => ({ httpGet: { path: '/readiness', ...httpGet }, periodSeconds: 1 });

export const workloads = () => [
  workload(
    'DaemonSet',
    'calico-node',
    {
      hostNetwork: true,
      priorityClassName: 'system-node-critical',
      nodeSelector: { 'kubernetes.io/os': 'linux' },
      tolerations: [{ operator: 'Exists' }],
      volumes: [{ name: 'cni-net-dir', hostPath: { path: '/etc/cni/net.d' } }],
    },
    {
      env: [
        { name: 'DATASTORE_TYPE', value: 'kubernetes' },
        { name: 'NODENAME', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
        { name: 'IP', value: 'autodetect' },
      ],
      volumeMounts: [{ name: 'cni-net-dir', mountPath: '/host/etc/cni/net.d' }],
      readinessProbe: readyAt({ host: '127.0.0.1', port: 9099 }),
    },
  ),
  workload(
    'Deployment',
    'calico-kube-controllers',
    { tolerations: [{ key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' }] },
    { readinessProbe: readyAt({ port: 9094 }) },
    { replicas: 1, strategy: { type: 'Recreate' } },
  ),
  {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { name: 'calico-kube-controllers', namespace },
    spec: { maxUnavailable: 1, selector: { matchLabels: { 'k8s-app': 'calico-kube-controllers' } } },
  },
];
