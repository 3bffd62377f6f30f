import { BUSYBOX_IMAGE } from './layout.ts';

export interface WorkloadOptions {
  replicas?: number;
  /** The disruption budget's `maxUnavailable`. */
  budget?: number | `${number}%`;
  name?: string;
  namespace?: string;
}

/** A small web service under a disruption budget: a Deployment, its budget and a Service on port 80. */
export function workload({ replicas = 4, budget = 1, name = 'web', namespace }: WorkloadOptions = {}): object[] {
  const metadata = { name, namespace };
  const labels = { app: name };
  const container = {
    name: 'web',
    image: BUSYBOX_IMAGE,
    command: ['sh', '-c', 'mkdir /www && echo ok >/www/index.html && exec httpd -f -p 8080 -h /www'],
    readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1 },
  };
  const template = { metadata: { labels }, spec: { terminationGracePeriodSeconds: 5, containers: [container] } };
  const selector = { matchLabels: labels };
  return [
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec: { replicas, selector, template } },
    { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata, spec: { maxUnavailable: budget, selector } },
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata,
      spec: { selector: labels, ports: [{ port: 80, targetPort: 8080 }] },
    },
  ];
}
