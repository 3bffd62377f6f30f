import { gzipSync } from 'node:zlib';
import { budget, node, pod } from '../../support/index.ts';

export { save, scratch } from '../kube/support.ts';

/** As a server returns it. */
export const typed = <Item extends { metadata: object }>(kind: string, apiVersion: string, item: Item) => ({
  apiVersion,
  ...item,
  kind,
  metadata: { ...item.metadata, resourceVersion: '1' },
});

export const list = (...items: object[]) => ({
  apiVersion: 'v1',
  items,
  kind: 'List',
  metadata: { resourceVersion: '' },
});

export const resources = {
  nodes: [node('cp', { controlPlane: true }), node('worker')],
  pods: [
    pod('kube-system/dns', { node: 'cp' }),
    pod('shop/web', { node: 'worker', labels: { odd: 'é 😀 "}]{[ \\', date: '2026-01-15', end: '\\' } }),
  ],
  budgets: [budget('shop/web', { selector: {}, minAvailable: 1 })],
};

export const objects = [
  ...resources.nodes.map((each) => typed('Node', 'v1', each)),
  ...resources.pods.map((each) => typed('Pod', 'v1', each)),
  ...resources.budgets.map((each) => typed('PodDisruptionBudget', 'policy/v1', each)),
];

export function helmSecret(name: string, version: number, manifest: string, status = 'deployed') {
  const release = gzipSync(JSON.stringify({ manifest, config: { password: 'hunter2' } })).toString('base64');
  const labels = { owner: 'helm', name, status, version: String(version) };
  const secret = {
    metadata: { namespace: 'shop', name: `${name}.v${version}`, labels },
    data: { release: btoa(release) },
  };
  return typed('Secret', 'v1', secret);
}
