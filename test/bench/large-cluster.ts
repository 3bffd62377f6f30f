import { budgetOf, nodeOf, podOf, type Written } from './large-objects.ts';

export interface Size {
  nodes: number;
  pods: number;
  budgets: number;
}

const COMPONENTS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'etcd'];
const APPS_PER_NAMESPACE = 50;

/** As the largest cluster that Kubernetes supports: 30 pods, and here one budget, for each node. */
export function sizeFor(nodes: number): Size {
  return { nodes: Math.round(nodes), pods: Math.round(nodes) * 30, budgets: Math.round(nodes) };
}

export function describeSize({ nodes, pods, budgets }: Size): string {
  const [nodeCount, podCount, budgetCount] = [nodes, pods, budgets].map((count) => count.toLocaleString('en'));
  return `${nodeCount} nodes, ${podCount} pods and ${budgetCount} budgets`;
}

const nodeName = (index: number): string => (index === 0 ? 'cp' : `worker-${index}`);
const appOf = (index: number) => ({
  name: `app-${index}`,
  namespace: `team-${Math.floor(index / APPS_PER_NAMESPACE)}`,
});

export const namespacesOf = ({ budgets }: Size): string[] => [
  ...new Set(Array.from({ length: budgets }, (_, index) => appOf(index).namespace)),
];

/** One control plane, and applications whose replicas are spread over the workers, each under its own budget. */
export function* objectsOf({ nodes, pods, budgets }: Size): Generator<Written> {
  for (let index = 0; index < nodes; index++) yield nodeOf(nodeName(index), index);
  for (const [index, component] of COMPONENTS.entries()) yield staticPod(component, index);
  const replicas = Math.ceil(pods / budgets);
  for (let index = 0; index < pods; index++) {
    yield podOf(appOf(Math.floor(index / replicas)), nodeName(1 + (index % (nodes - 1))), index);
  }
  for (let index = 0; index < budgets; index++) yield budgetOf(appOf(index), replicas);
}

function staticPod(component: string, index: number): Written {
  const image = component === 'etcd' ? 'registry.k8s.io/etcd:3.5.16-0' : `registry.k8s.io/${component}:v1.32.3`;
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: `${component}-cp`,
      namespace: 'kube-system',
      labels: { component, tier: 'control-plane' },
      annotations: { 'kubernetes.io/config.mirror': String(index) },
    },
    spec: { nodeName: 'cp', containers: [{ name: component, image, command: [component] }] },
    status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
  };
}
