import { describe, expect, it } from 'vitest';
import { nodeIdentity } from '../../../preflight/network/node-identity.ts';
import { node, pod, runCheck, snapshot, type SnapshotOptions } from '../../support/index.ts';
import { calico, hosts } from './support.ts';

const drafts = (options: SnapshotOptions) => runCheck(nodeIdentity, snapshot(options)).drafts;

describe("the kubelet's name", () => {
  it('blocks on a renamed host', () => {
    expect(drafts({ hosts: hosts({ hostname: 'worker.lab' }) })).toMatchObject([
      { severity: 'blocker', onlyStopsNodes: true, evidence: ['worker\twould restart as worker.lab'] },
    ]);
  });

  it.each([
    { hostname: 'WORKER' },
    { hostname: 'other', kubeletArgs: ['--hostname-override', 'worker'] },
    { hostname: 'other', kubeletArgs: ['--cloud-provider=aws'] },
    { hostname: 'other', kubeletArgs: undefined },
  ])('is not doubted with %j', (worker) => {
    expect(drafts({ hosts: hosts(worker) })).toEqual([]);
  });
});

describe('with a cloud controller', () => {
  const add = { pods: [pod('kube-system/aws-cloud-controller-manager-x1')] };
  const known = node('ip-1.ec2.internal', { spec: { providerID: 'aws:///zone/i-1' } });
  const taints = [{ key: 'node.cloudprovider.kubernetes.io/uninitialized', effect: 'NoSchedule' }];

  it.each([
    ['a short name', node('ip-2'), ['blocker']],
    ['the taint', node('ip-2.ec2.internal', { spec: { taints } }), ['blocker']],
    ['a name that the cloud may know', node('ip-2.ec2.internal'), ['warning']],
    ['an ID and the taint', node('ip-2', { spec: { taints, providerID: 'aws:///zone/i-2' } }), ['warning']],
    ['an ID and a short name', node('ip-2', { spec: { providerID: 'aws:///zone/i-2' } }), []],
  ])('judges a node with %s', (_what, other, expected) => {
    expect(drafts({ add, resources: { nodes: [known, other] } }).map((draft) => draft.severity)).toEqual(expected);
  });

  it('asks for no provider ID without one', () => {
    const namesake = { pods: [pod('shop/ccm-web')] };
    expect(drafts({ add: namesake, resources: { nodes: [known, node('ip-2')] } })).toEqual([]);
  });
});

describe("Calico's name", () => {
  it('blocks on a stale file only where NODENAME does not override it', () => {
    const stale = hosts({ calicoNodeName: 'old' });
    expect(drafts({ add: calico(), hosts: stale })).toEqual([]);
    expect(drafts({ add: calico({ env: { NODENAME: undefined } }), hosts: stale })).toMatchObject([
      { severity: 'blocker', nodes: ['worker'], fix: expect.stringContaining('spec.nodeName') },
    ]);
  });

  it("blocks on another name in the plugin's config", () => {
    const cniConfigs = [{ file: '10-calico.conflist', plugins: ['calico'], nodeName: 'old' }];
    expect(drafts({ add: calico(), hosts: hosts({ cniConfigs }) })[0]!.evidence).toEqual([
      'node worker\tis old by 10-calico.conflist',
    ]);
  });
});
