import { describe, expect, it } from 'vitest';
import { nodeHealth } from '../../../preflight/workloads/node-health.ts';
import { CORDON_MARK } from '../../../src/model/marks.ts';
import { healthyResources, node, runCheck, snapshot, type NodeOptions } from '../../support/index.ts';

const ours = { annotations: { [CORDON_MARK]: 'true' }, spec: { unschedulable: true } };
const under = (type: string, status = 'True') => ({
  status: {
    conditions: [
      { type: 'Ready', status: 'True' },
      { type, status },
    ],
  },
});
const noCni = { status: { conditions: [{ type: 'Ready', status: 'False', message: 'cni plugin not initialized' }] } };

describe('node-health', () => {
  it.each<[string, NodeOptions, string[]]>([
    ['not Ready', { ready: false }, ['blocker']],
    ['not Ready for want of a CNI, which cni-ready reports', noCni, []],
    ['not Ready in the middle of our run', { ...ours, ready: false }, ['warning']],
    ['under disk pressure', under('DiskPressure'), ['blocker']],
    ['free of disk pressure', under('DiskPressure', 'False'), []],
    ['under memory pressure', under('MemoryPressure'), ['warning']],
    ['cordoned by the user', { spec: { unschedulable: true } }, ['warning']],
    ['cordoned by us', ours, []],
    ['running Windows, Ready or not', { labels: { 'kubernetes.io/os': 'windows' }, ready: false }, ['warning']],
  ])('two nodes %s', (_name, options, severities) => {
    const { drafts } = runCheck(nodeHealth, snapshot({ add: { nodes: [node('x', options), node('y', options)] } }));
    expect(drafts).toMatchObject(severities.map((severity) => ({ severity, nodes: ['x', 'y'], onlyStopsNodes: true })));
  });

  it('does not pass a node that reports nothing', () => {
    const outcome = runCheck(nodeHealth, snapshot({ add: { nodes: [{ metadata: { name: 'x' } }] } }));
    expect(outcome).toEqual({ drafts: [], missing: ['no Ready condition for x'] });
  });

  it.each([
    ['kube-scheduler', { 'kube-scheduler': 'image' }, ['blocker']],
    ['kube-scheduler', undefined, ['warning']],
    ['etcd', { etcd: 'image' }, ['blocker']],
    ['etcd', { 'kube-scheduler': 'image' }, []],
    ['etcd', undefined, []],
  ])('no mirror pod for %s, with the manifests %j', (component, staticPodImages, severities) => {
    const pods = healthyResources().pods.filter(({ metadata }) => metadata.labels?.component !== component);
    const { drafts } = runCheck(nodeHealth, snapshot({ resources: { pods }, hosts: { cp: { staticPodImages } } }));
    expect(drafts.map(({ severity }) => severity)).toEqual(severities);
  });

  it('does not take a dump without kube-system for missing mirror pods', () => {
    expect(runCheck(nodeHealth, snapshot({ resources: { pods: [] } }))).toMatchObject({
      drafts: [],
      missing: [expect.any(String)],
    });
  });
});
