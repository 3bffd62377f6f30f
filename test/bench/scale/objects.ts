import type { Kube } from '../../../src/kube/kube.ts';
import { customKind, pathOf } from '../../../src/kube/objects.ts';
import { healthyResources } from '../../support/index.ts';
import { lease } from '../../unit/gates/fake-cluster.ts';
import { budgetOf, nodeOf, podOf } from '../large-objects.ts';

export const REPLICAS = 5;
const APPS_PER_NAMESPACE = 50;

function controller(kind: string, namespace: string, name: string, labels: object, spec: object, replicas?: number) {
  const template = { metadata: { labels }, spec };
  const metadata = { namespace, name, labels };
  return { apiVersion: 'apps/v1', kind, metadata, spec: { replicas, selector: { matchLabels: labels }, template } };
}

function* systemObjects(version: string) {
  const { configMaps, pods, services } = healthyResources(version);
  const running = (image: string) => ({ containers: [{ name: 'main', image: `registry.k8s.io/${image}` }] });
  const ports = [{ name: 'dns', port: 53, protocol: 'UDP' }];
  yield { apiVersion: 'v1', kind: 'ConfigMap', ...configMaps[0] };
  yield { apiVersion: 'v1', kind: 'Service', ...services[1], spec: { ...services[1].spec, ports } };
  for (const { metadata, spec } of pods.filter(({ metadata }) => metadata.labels?.component)) {
    const { namespace, name, labels, annotations } = metadata;
    yield { apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name, labels, annotations }, spec };
  }
  const proxy = { ...running(`kube-proxy:v${version}`), tolerations: [{ operator: 'Exists' }] };
  yield controller('DaemonSet', 'kube-system', 'kube-proxy', { 'k8s-app': 'kube-proxy' }, proxy);
  yield controller(
    'Deployment',
    'kube-system',
    'coredns',
    { 'k8s-app': 'kube-dns' },
    running('coredns/coredns:v1.12.0'),
    2,
  );
}

/** The nodes, kubeadm's own objects, and for each worker one Deployment under a budget. */
function* objectsOf(versions: Map<string, string>) {
  for (const [index, [name, version]] of [...versions].entries()) {
    const node = nodeOf(name, index);
    node.status.nodeInfo.kubeletVersion = `v${version}`;
    if (name === 'cp') node.spec.taints = [{ key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' }];
    yield node;
    const heartbeat = lease('kube-node-lease', name, new Date().toISOString().replace('Z', '000Z'));
    yield { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', ...heartbeat };
  }
  yield* systemObjects(versions.get('cp')!);
  for (let index = 0; index < versions.size - 1; index++) {
    const app = { name: `app-${index}`, namespace: `team-${Math.floor(index / APPS_PER_NAMESPACE)}` };
    if (index % APPS_PER_NAMESPACE === 0)
      yield { apiVersion: 'v1', kind: 'Namespace', metadata: { name: app.namespace } };
    yield controller('Deployment', app.namespace, app.name, { app: app.name }, podOf(app, '', 0).spec, REPLICAS);
    yield budgetOf(app, REPLICAS);
  }
}

export async function loadCluster(kube: Kube, versions: Map<string, string>): Promise<void> {
  for (const body of objectsOf(versions))
    await kube.request(
      'POST',
      pathOf({
        resource: customKind(body.apiVersion, `${body.kind.toLowerCase()}s`),
        namespace: body.metadata.namespace,
      }),
      {
        body,
      },
    );
}
