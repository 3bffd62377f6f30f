import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { atLeast } from '../../../src/cluster/versions.ts';

// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Item = any;

export const [OLD, NEW] = ['3.30.7', '3.31.7'];
const RBAC = 'rbac.authorization.k8s.io/v1';

const object = (apiVersion: string, kind: string, name: string, namespace: string | undefined, rest = {}): Item => ({
  ...{ apiVersion, kind, metadata: { name, ...(namespace && { namespace }) } },
  ...rest,
});

function workload(kind: string, name: string, spec: object, namespace = 'kube-system'): Item {
  const labels = { 'k8s-app': name };
  const template = { metadata: { labels }, spec: { serviceAccountName: name, ...spec } };
  return object('apps/v1', kind, name, namespace, { spec: { selector: { matchLabels: labels }, template } });
}

export const crd = (name: string, description = ''): Item =>
  object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', name, undefined, { spec: { description } });

const role = (name: string, resources: string[]): Item =>
  object(RBAC, 'ClusterRole', name, undefined, { rules: [{ apiGroups: [''], resources, verbs: ['get', 'list'] }] });

/** An invented manifest. From 3.31 it has one change of each kind that real releases make. */
export function release(version: string): Item[] {
  const isNew = atLeast(version, '3.31');
  const image = (part: string) => `${isNew ? 'quay' : 'docker'}.io/calico/${part}:v${version}`;
  const network = `{"cniVersion": "${isNew ? '1.0.0' : '0.3.1'}",\n "plugins": [{"type": "calico", "mtu": __MTU__, "log": "info"}]}`;
  const env = [
    { name: 'IP', value: 'autodetect' },
    isNew ? { name: 'FRESH', value: '1' } : { name: 'STALE', value: '1' },
  ];
  return structuredClone(
    [
      crd('ippools.crd.projectcalico.org', version),
      ...(isNew
        ? [crd('novelties.crd.projectcalico.org'), object('v1', 'ServiceAccount', 'newcomer', 'kube-system')]
        : []),
      object('v1', 'ConfigMap', 'calico-config', 'kube-system', { data: { mtu: '0', cni_network_config: network } }),
      role('calico-node', ['pods', isNew ? 'namespaces' : 'endpoints']),
      workload('DaemonSet', 'calico-node', {
        initContainers: [
          ...(isNew ? [] : [{ name: 'retired', image: image('cni') }]),
          { name: isNew ? 'ebpf-bootstrap' : 'mount-bpffs', image: image('node') },
          ...(isNew ? [{ name: 'added', image: image('extra') }] : []),
          { name: 'install', image: image('cni') },
        ],
        containers: [
          {
            name: 'calico-node',
            image: image('node'),
            env,
            volumeMounts: [{ name: 'run', mountPath: '/run', readOnly: false }],
          },
        ],
        volumes: [{ name: 'run', hostPath: { path: '/run', ...(isNew && { type: 'Directory' }) } }],
      }),
      workload('Deployment', 'calico-kube-controllers', {
        containers: [
          { name: 'main', image: image('kube-controllers'), env: [{ name: 'LOOPS', value: isNew ? 'a,b' : 'a' }] },
        ],
      }),
    ].map((each) => JSON.parse(JSON.stringify(each))),
  );
}

export function operatorRelease(version: string): Item[] {
  const tag = { [OLD]: 'v1.38.13', [NEW]: 'v1.40.15', '3.32.1': 'v1.42.3' }[version];
  const env = [{ name: 'TIGERA_OPERATOR_INIT_IMAGE_VERSION', value: tag }];
  const containers = [{ name: 'tigera-operator', image: `quay.io/tigera/operator:${tag}`, env }];
  return [
    role('tigera-operator', [version]),
    workload('Deployment', 'tigera-operator', { containers }, 'tigera-operator'),
  ];
}

export const named = (objects: Item[], kind: string, name?: string): Item =>
  objects.find((each) => each.kind === kind && (!name || each.metadata.name === name));
export const podOf = (objects: Item[], kind = 'DaemonSet'): Item => named(objects, kind).spec.template.spec;
export const containersIn = (objects: Item[]): Item[] =>
  objects.flatMap(({ spec }) => [
    ...(spec?.template?.spec.initContainers ?? []),
    ...(spec?.template?.spec.containers ?? []),
  ]);

/** As the API server stores it. */
export function withDefaults(given: Item): Item {
  const stored = structuredClone(given);
  const pod = stored.spec?.template?.spec;
  if (!pod) return stored;
  stored.spec.revisionHistoryLimit ??= 10;
  if (stored.kind === 'DaemonSet')
    stored.spec.updateStrategy ??= { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } };
  Object.assign(pod, {
    dnsPolicy: 'ClusterFirst',
    securityContext: {},
    serviceAccount: pod.serviceAccountName,
    ...pod,
  });
  for (const volume of pod.volumes ?? []) if (volume.hostPath) volume.hostPath.type ??= '';
  for (const container of containersIn([stored])) {
    Object.assign(container, { resources: {}, terminationMessagePolicy: 'File', ...container });
    for (const mount of container.volumeMounts ?? []) if (!mount.readOnly) delete mount.readOnly;
  }
  return stored;
}

export const asYaml = (objects: Item[]): string =>
  objects.map((each) => stringify(each, { aliasDuplicateObjects: false })).join('---\n');

/** A folder that lasts for one test. */
export function folderWith(files: Record<string, Item[] | string>): string {
  const folder = mkdtempSync(join(tmpdir(), 'calico-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(join(folder, path, '..'), { recursive: true });
    writeFileSync(join(folder, path), typeof content === 'string' ? content : asYaml(content));
  }
  return folder;
}

export const releasesFolder = (...versions: string[]): string =>
  folderWith(Object.fromEntries(versions.map((version) => [`v${version}/calico.yaml`, release(version)])));
