import { describe, expect, it } from 'vitest';
import { cniManifestDrift } from '../../../preflight/network/cni-manifest-drift.ts';
import type { Resources } from '../../../src/model/objects/catalog.ts';
import { configMap, pod, runCheck, snapshot } from '../../support/index.ts';
import { applied, calico, flannel, NODES } from './support.ts';

const drafts = (add: Resources) => runCheck(cniManifestDrift, snapshot({ add })).drafts;

describe("Calico's parts", () => {
  it('agree in a stock install; an unknown CNI has none', () => {
    expect([drafts(calico()), drafts({})]).toEqual([[], []]);
  });

  it.each([
    ['3.28.0', 'warning'],
    ['3.30.1', 'info'],
  ])('with controllers at %s give a %s', (version, severity) => {
    expect(drafts({ ...calico(), deployments: calico({ version }).deployments })).toMatchObject([
      { severity, evidence: ['calico-node\t3.30.3', `calico-kube-controllers\t${version}`] },
    ]);
  });

  it('include the pods of a stalled rollout, but no sidecar', () => {
    const add = { ...calico(), pods: calico({ version: '3.29.0', nodes: ['worker'] }).pods };
    add.daemonSets[0]!.spec!.template!.spec!.containers!.push({ name: 'log', image: 'example.test/shipper:3.1.0' });
    expect(drafts(add)[0]!.evidence.slice(2)).toEqual(['pods on worker\t3.29.0']);
  });

  it.each([
    [[], 'warning'],
    [NODES, 'blocker'],
  ])('with an older release’s CRDs and %j not Ready give one %s', (notReady, severity) => {
    const { crds, deployments } = calico({ version: '3.25.0' });
    expect(drafts({ ...calico({ version: '3.26.0', notReady }), crds, deployments })).toMatchObject([
      { severity, evidence: ['bgpfilters.crd.projectcalico.org'] },
    ]);
  });
});

describe('pools', () => {
  it('may be a part of podSubnet', () => {
    expect(drafts(calico({ pool: '10.244.128.0/17' }))).toEqual([]);
  });

  it.each([
    [calico({ pool: '172.20.0.0/16' }), 'kubeadm podSubnet\t10.244.0.0/16'],
    [calico({ env: { CALICO_IPV4POOL_CIDR: '172.20.0.0/16' } }), 'CALICO_IPV4POOL_CIDR\t172.20.0.0/16'],
    [
      {
        ...calico(),
        installations: [
          { metadata: { name: 'default' }, spec: { calicoNetwork: { ipPools: [{ cidr: '172.20.0.0/16' }] } } },
        ],
      },
      'Installation default\t172.20.0.0/16',
    ],
  ])('warn of a setting that disagrees (%#)', (add, row) => {
    expect(drafts(add)).toMatchObject([{ severity: 'warning', evidence: [expect.stringContaining('IPPool'), row] }]);
  });

  it('that contain the nodes are left to cidr-overlap', () => {
    expect(drafts(calico({ pool: '192.0.0.0/16' }))).toEqual([]);
  });

  it("of Flannel must hold each node's podCIDR", () => {
    expect(drafts(flannel('10.244.0.0/16'))).toEqual([]);
    expect(drafts(flannel('10.244.0.0/23'))).toMatchObject([{ nodes: ['worker2'] }]);
  });
});

describe('an edited podSubnet', () => {
  const manager = pod('kube-system/kube-controller-manager-cp', {
    labels: { component: 'kube-controller-manager' },
    spec: { containers: [{ name: 'main', command: ['kube-controller-manager', '--cluster-cidr=10.244.0.0/16'] }] },
  });

  it.each([
    ['172.20.0.0/16', {}, ['blocker']],
    ['172.20.0.0/16', { 'allocate-node-cidrs': 'false' }, []],
    ['10.244.0.0/15', {}, []],
  ])('of %s, with the extra flags %j, gives %j', (podSubnet, extraArgs, expected) => {
    const ClusterConfiguration = JSON.stringify({ networking: { podSubnet }, controllerManager: { extraArgs } });
    const resources = {
      pods: [manager],
      configMaps: [configMap('kube-system/kubeadm-config', { ClusterConfiguration })],
    };
    expect(runCheck(cniManifestDrift, snapshot({ resources })).drafts.map((draft) => draft.severity)).toEqual(expected);
  });
});

describe('--cni-manifest', () => {
  const agent = (container: object, spec: object = {}) => ({
    kind: 'DaemonSet',
    metadata: { namespace: 'kube-system', name: 'cilium' },
    spec: {
      template: { spec: { containers: [{ name: 'cilium-agent', image: 'cilium:v1.18.0', ...container }], ...spec } },
    },
  });
  const config = (data: object) => ({
    kind: 'ConfigMap',
    metadata: { namespace: 'kube-system', name: 'cilium-config' },
    data,
  });
  const role = (...rules: object[]) => ({ kind: 'ClusterRole', metadata: { name: 'cilium' }, rules });
  const rule = (verbs: string[], ...resources: string[]) => ({ apiGroups: [''], resources, verbs });
  const compare = (cniManifest: Record<string, unknown>[], live: Record<string, unknown>[]) =>
    runCheck(cniManifestDrift, snapshot({ add: applied(live) }), { settings: { cniManifest } });

  it('lists each differing field under its object', () => {
    const { drafts: found } = compare(
      [
        agent({ env: [{ name: 'MTU', value: '1440' }] }),
        config({ file: 'a\nb\nc' }),
        role(rule(['get', 'list'], 'pods')),
      ],
      [agent({ image: 'cilium:v1.18.2', env: [{ name: 'DEBUG', value: '1' }] }), config({ file: 'a\nB\nc' })],
    );
    expect(found[0]!.evidence).toEqual([
      'DaemonSet/kube-system/cilium',
      '  containers[cilium-agent].image\tmanifest: cilium:v1.18.0; cluster: cilium:v1.18.2',
      '  containers[cilium-agent].env[MTU]\tmanifest: present; cluster: unset',
      '  containers[cilium-agent].env[DEBUG]\tmanifest: unset; cluster: present',
      'ConfigMap/kube-system/cilium-config',
      '  data.file\tline 2, differs in a part that is not shown',
      'ClusterRole/cilium',
      '  is not in the cluster',
    ]);
  });

  it('sees an edited probe and mount', () => {
    const container = (flag: string) => ({
      readinessProbe: { exec: { command: ['check', flag] } },
      volumeMounts: [{ name: flag, mountPath: '/run' }],
    });
    expect(compare([agent(container('a'))], [agent(container('b'))]).drafts[0]!.evidence).toHaveLength(3);
  });

  it("is not misled by order, grouping or the API server's defaults", () => {
    const [first, second] = [
      { name: 'A', value: '' },
      { name: 'B', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
    ];
    const stored = [
      { name: 'B', valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'spec.nodeName' } } },
      { name: 'A' },
    ];
    const { drafts: found } = compare(
      [agent({ env: [first, second] }, { hostNetwork: false }), role(rule(['get', 'list'], 'pods', 'nodes'))],
      [
        agent({ env: stored, imagePullPolicy: 'IfNotPresent' }, { terminationGracePeriodSeconds: 30 }),
        role(rule(['list'], 'nodes', 'pods'), rule(['get'], 'nodes', 'pods')),
      ],
    );
    expect(found).toMatchObject([{ severity: 'info', message: 'No difference from --cni-manifest in 2 objects' }]);
  });

  it("never prints the manifest's secrets", () => {
    const secret = { env: [{ name: 'API_TOKEN', value: 'hunter2' }], args: ['--password=hunter2'] };
    const outcome = compare(
      [agent(secret), config({ 'etcd-password': 'hunter2' })],
      [agent({ env: [{ name: 'API_TOKEN' }] }), config({})],
    );
    expect(outcome.drafts[0]!.severity).toBe('warning');
    expect(JSON.stringify(outcome)).not.toContain('hunter2');
  });

  it('does not call a value equal that a saved snapshot hides', () => {
    const site = (value: string) => agent({ env: [{ name: 'SITE', value }] });
    expect(compare([site('north')], [site('north')]).missing).toEqual([]);
    expect(compare([site('north')], [site('south')]).drafts[0]!.severity).toBe('warning');
    for (const hidden of ['REDACTED', 'REDACTED-0123456789ab']) {
      const { drafts: found, missing } = compare([site('north')], [site(hidden)]);
      expect(missing).toEqual([expect.stringContaining('env[SITE]')]);
      expect(found[0]!.message).toContain('1 hidden value could not be compared');
    }
  });

  it('compares the query of a probe', () => {
    const probing = (path: string) => [agent({ livenessProbe: { httpGet: { path } } })];
    expect(compare(probing('/live?k=a1'), probing('/live?k=a1')).drafts[0]!.severity).toBe('info');
    const outcome = compare(probing('/live?k=hunter2'), probing('/live?k=a1'));
    expect(outcome.drafts[0]!.severity).toBe('warning');
    expect(JSON.stringify(outcome)).not.toContain('hunter2');
  });

  it('says what it could not compare', () => {
    const outcome = compare([{ kind: 'Secret', metadata: { name: 'keys' } }, config({})], []);
    expect(outcome.drafts[0]!.fix).toContain('Secret/keys');
    expect(outcome.missing).toEqual([expect.stringContaining('cilium-config')]);
  });

  it('survives a malformed object', () => {
    const broken = { ...agent({}), spec: { template: { spec: { containers: 7, tolerations: [null] } } } };
    expect(compare([broken, { kind: 'constructor' }], [agent({})]).drafts[0]!.severity).toBe('warning');
  });
});
