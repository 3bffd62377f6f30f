import type { Kube } from '../../src/kube/kube.ts';
import { customKind, pathOf } from '../../src/kube/objects.ts';
import { withApiServer } from './api-server.ts';
import { describeSize, namespacesOf, objectsOf, sizeFor, type Size } from './large-cluster.ts';
import type { Written } from './large-objects.ts';
import { cliPath, ratio, requirePlan, sideBySide, timed, type Measurement } from './measurement.ts';

const ROUNDS = 3;
const WRITERS = 16;
const BASELINE = 'get nodes,pods,pdb -A -o json';
const CLUSTER_CONFIGURATION = `apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.32.3
networking: { podSubnet: 10.128.0.0/9, serviceSubnet: 10.96.0.0/12, dnsDomain: cluster.local }
`;

export async function run(scale = 1): Promise<Measurement[]> {
  const size = sizeFor(1000 * scale);
  const cli = [process.execPath, cliPath()];
  return withApiServer(async ({ kube, kubeconfig, kubectl }) => {
    await load(kube, size);

    async function plan() {
      const result = await timed([
        ...cli,
        'plan',
        '--kubeconfig',
        kubeconfig,
        '--no-ssh',
        '--to',
        '1.33.4',
        '-o',
        'json',
      ]);
      requirePlan(result, size.nodes);
      return result;
    }
    async function get() {
      const result = await timed([...kubectl, ...BASELINE.split(' ')], 0);
      if (result.code !== 0) throw new Error(`kubectl failed: ${result.stderr}`);
      return result;
    }
    const times = await sideBySide(ROUNDS, plan, get);
    return [ratio(`Live \`plan\` of ${describeSize(size)}`, times, 1, `\`kubectl ${BASELINE}\``)];
  });
}

export async function load(kube: Kube, size: Size): Promise<void> {
  const kubeadmConfig = { metadata: { name: 'kubeadm-config' }, data: { ClusterConfiguration: CLUSTER_CONFIGURATION } };
  await kube.request('POST', '/api/v1/namespaces/kube-system/configmaps', { body: kubeadmConfig });
  for (const name of namespacesOf(size))
    await kube.request('POST', '/api/v1/namespaces', { body: { metadata: { name } } });

  const queue = objectsOf(size);
  async function write(): Promise<void> {
    for (const object of queue) await create(kube, object);
  }
  await Promise.all(Array.from({ length: WRITERS }, write));
}

/** Written by the managers of a real cluster, so that each object carries their managed fields. */
async function create(kube: Kube, { status, ...object }: Written): Promise<void> {
  const path = pathOf({
    resource: customKind(object.apiVersion, `${object.kind.toLowerCase()}s`),
    namespace: object.metadata.namespace,
  });
  const created = await kube.request<object>('POST', path, {
    body: object,
    query: { fieldManager: 'kube-controller-manager' },
  });
  await kube.request('PUT', `${path}/${object.metadata.name}/status`, {
    body: { ...created, status },
    query: { fieldManager: 'kubelet' },
  });
}
