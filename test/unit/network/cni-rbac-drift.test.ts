import { describe, expect, it } from 'vitest';
import { cniManifestDrift } from '../../../preflight/network/cni-manifest-drift.ts';
import { cniRbacDrift } from '../../../preflight/network/cni-rbac-drift.ts';
import { calicoApiServerNeeds, calicoCrds, calicoNeeds } from '../../../preflight/network/facts/calico.ts';
import type { Resources } from '../../../src/model/objects/catalog.ts';
import { rulesFor } from '../../../src/cluster/rbac.ts';
import { configMap, deployment, runCheck, snapshot } from '../../support/index.ts';
import { check, objectsApplied, repaired } from './rbac-support.ts';
import { applied, calico, hasUpstream, kubeadmConfig, upstream } from './support.ts';

function without(resource: RegExp, version = '3.30.3') {
  const add = calico({ version });
  for (const role of add.clusterRoles) {
    const needs = calicoNeeds(version).filter((need) => need.role === role.metadata.name);
    role.rules = rulesFor(needs.filter((need) => !resource.test(need.resource)));
  }
  return add;
}

describe('cni-rbac-drift', () => {
  it('passes a complete install, and a cluster without Calico', () => {
    expect(check(calico())).toEqual({ drafts: [], missing: [] });
    expect(check({})).toEqual({ drafts: [], missing: [] });
  });

  it('blocks on an image raised without its manifest, and its fix cures that', () => {
    const add = { ...calico({ version: '3.25.2' }), daemonSets: calico({ version: '3.26.1' }).daemonSets };
    const [draft] = check(add).drafts;
    expect(draft!.severity).toBe('blocker');
    expect(draft!.evidence).toContain('calico-node may not create: serviceaccounts/token for calico-cni-plugin');
    expect(draft!.evidence).toContain('calico-node may not get, list, watch: bgpfilters');
    expect(objectsApplied(draft!.fix).map((object) => object.kind)).toContain('ServiceAccount');
    expect(check(repaired(add)).drafts).toEqual([]);
  });

  it('does not overwrite an earlier repair', () => {
    const once = repaired(without(/ipamblocks/));
    const twice = {
      ...once,
      clusterRoles: [...without(/ipamblocks|nodes/).clusterRoles, ...once.clusterRoles!.slice(3)],
    };
    expect(check(twice).drafts[0]!.fix).toContain('name: calico-node-missing-2');
  });

  it('only warns of permissions that Calico may not use', () => {
    expect(check(without(/globalbgpconfigs|daemonsets/)).drafts).toMatchObject([{ severity: 'warning' }]);
  });

  it('asks no IPAM permissions of a policy-only install', () => {
    const configMaps = [
      configMap('kube-system/calico-config', { cni_network_config: '{"ipam":{"type":"host-local"}}' }),
    ];
    expect(check({ ...without(/ipam|blockaffinities/), configMaps }).drafts).toEqual([]);
  });

  it('goes by the patch release', () => {
    const asksForToken = (version: string) => check(without(/token/, version)).drafts.length;
    expect(['3.23.1', '3.23.2'].map(asksForToken)).toEqual([0, 1]);
  });

  it('judges the account that the DaemonSet really uses', () => {
    const add = calico();
    add.daemonSets[0]!.spec!.template!.spec!.serviceAccountName = 'other';
    expect(check(add).drafts[0]!.objects).toContain('ServiceAccount/kube-system/other');
  });

  it("leaves the operator's RBAC alone", () => {
    const add = without(/./);
    add.daemonSets[0]!.metadata.namespace = 'calico-system';
    expect(check(add)).toEqual({ drafts: [], missing: [] });
  });

  it('is skipped, never passed, where it cannot judge', () => {
    const { daemonSets } = calico();
    expect(check(calico({ version: '3.40.0' })).skipped).toMatch(/outside our tables/);
    expect(check(calico({ env: { DATASTORE_TYPE: 'etcdv3' } })).skipped).toMatch(/etcd/);
    expect(check({ daemonSets }, { clusterRoles: undefined }).skipped).toMatch(/collect with `kubectl/);
  });
});

const bound = (name: string, namespace: string, needs: Parameters<typeof rulesFor>[0]) => ({
  clusterRoles: [{ metadata: { name }, rules: rulesFor(needs) }],
  clusterRoleBindings: [
    {
      metadata: { name },
      roleRef: { kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', name, namespace }],
    },
  ],
});

function joined(...parts: Resources[]): Resources {
  const lists: Record<string, unknown[]> = {};
  for (const [name, items] of parts.flatMap(Object.entries)) lists[name] = [...(lists[name] ?? []), ...items];
  return lists;
}

function withRole(add: ReturnType<typeof calico>, role: string, keep: (need: string) => boolean, version = '3.30.3') {
  const needs = calicoNeeds(version).filter((need) => need.role === role && keep(`${need.verb} ${need.resource}`));
  add.clusterRoles.find(({ metadata }) => metadata.name === role)!.rules = rulesFor(needs);
  return add;
}

describe('installs other than the stock one', () => {
  const hostLocal = [configMap('kube-system/calico-config', { cni_network_config: '{"ipam":{"type":"host-local"}}' })];

  it.each(['ipamconfigs', 'services', 'tiers'])(
    "only warns where the controllers lack %s, as Kubespray's do",
    (kind) => {
      const add = withRole(calico(), 'calico-kube-controllers', (need) => !need.includes(kind));
      expect(check(add).drafts).toMatchObject([{ severity: 'warning' }]);
    },
  );

  it('blocks where the plugin lacks ipamconfigs, which it reads for every address', () => {
    const add = withRole(calico(), 'calico-cni-plugin', (need) => !need.includes('ipamconfigs'));
    expect(check(add).drafts).toMatchObject([{ severity: 'blocker' }]);
  });

  it('asks one read of Calico of a plugin with host-local addresses, and only warns without it', () => {
    const plugin = (keep: RegExp) => ({
      ...withRole(calico(), 'calico-cni-plugin', (need) => keep.test(need)),
      configMaps: hostLocal,
    });
    expect(check(plugin(/pods|nodes|namespaces|get clusterinformations/)).drafts).toEqual([]);
    expect(check(plugin(/pods|nodes|namespaces/)).drafts).toMatchObject([
      { severity: 'warning', evidence: ['calico-cni-plugin may not get: clusterinformations'] },
    ]);
  });

  it('does not ask for the retired kinds in the native group', () => {
    const crds = [{ metadata: { name: 'ippools.projectcalico.org' } }];
    expect(check({ ...without(/global(bgp|felix)configs/, '3.32.1'), crds }).drafts).toEqual([]);
  });

  it("judges Canal's plugin by the account that its pod names", () => {
    const add = without(/ipam|blockaffinities|token/);
    const agent = add.daemonSets[0]!;
    agent.metadata = { name: 'canal', namespace: 'kube-system' };
    const own = {
      name: 'CALICO_CNI_SERVICE_ACCOUNT',
      valueFrom: { fieldRef: { fieldPath: 'spec.serviceAccountName' } },
    };
    agent.spec!.template!.spec!.containers![0]!.env!.push(own);
    expect(check(add).drafts).toMatchObject([
      { severity: 'blocker', evidence: ['calico-node may not create: serviceaccounts/token for calico-node'] },
    ]);
  });
});

describe("Calico's API server", () => {
  const install = (version: string, args: string[] = []) =>
    joined(calico({ version }), bound('calico-apiserver', 'calico-apiserver', calicoApiServerNeeds('3.29.1')), {
      deployments: [
        deployment('calico-apiserver/calico-apiserver', {
          podSpec: {
            serviceAccountName: 'calico-apiserver',
            containers: [{ name: 'calico-apiserver', image: `calico/apiserver:v${version}`, args }],
          },
        }),
      ],
    });

  it('needs to watch admission policies from 3.29.2, and the fix lets it', () => {
    expect(check(install('3.29.1')).drafts).toEqual([]);
    expect(check(install('3.29.2')).drafts).toMatchObject([
      {
        severity: 'warning',
        evidence: [
          'calico-apiserver may not get, list, watch: validatingadmissionpolicies, validatingadmissionpolicybindings',
        ],
      },
    ]);
    expect(check(repaired(install('3.29.2'))).drafts).toEqual([]);
  });

  it('does not where that is turned off', () => {
    expect(check(install('3.29.2', ['--enable-validating-admission-policy=false'])).drafts).toEqual([]);
  });
});

describe.skipIf(!hasUpstream)("Calico's own manifests", () => {
  it.each(['v3.9.2', 'v3.20.6.rendered', 'v3.24.6', 'v3.26.5', 'v3.32.1'])('%s shows no drift', (release) => {
    const cniManifest = upstream(`calico-${release}.yaml`);
    const add = applied(cniManifest);
    const cluster = snapshot({ add });
    expect(runCheck(cniRbacDrift, cluster)).toEqual({ drafts: [], missing: [] });
    expect(runCheck(cniManifestDrift, cluster)).toEqual({ drafts: [], missing: [] });
    expect(runCheck(cniManifestDrift, cluster, { settings: { cniManifest } })).toMatchObject({
      drafts: [{ severity: 'info' }],
      missing: [],
    });

    // Nor does the table ask for less than upstream grants.
    const granted = add.clusterRoles!.flatMap(({ metadata, rules }) =>
      rules!.flatMap(({ apiGroups, resources, verbs }) =>
        apiGroups!.flatMap((group) =>
          resources!.flatMap((resource) => verbs!.map((verb) => [metadata.name, group, resource, verb].join())),
        ),
      ),
    );
    const needed = calicoNeeds(release).map(({ role, group, resource, verb }) => [role, group, resource, verb].join());
    expect(new Set(needed)).toEqual(
      new Set(granted.filter((each) => /^calico-(node|kube-controllers|cni-plugin),/.test(each))),
    );
    expect(calicoCrds(release).sort()).toEqual(add.crds!.map(({ metadata }) => metadata.name).sort());
  });

  it("the operator's custom resources show no drift", () => {
    const cniManifest = upstream('custom-resources-v3.32.1.yaml');
    const add = { ...calico({ pool: '192.168.0.0/16' }), installations: applied(cniManifest).installations };
    const cluster = snapshot({ add, resources: { configMaps: [kubeadmConfig('192.168.0.0/16')] } });
    expect(runCheck(cniManifestDrift, cluster, { settings: { cniManifest } }).drafts).toMatchObject([
      { severity: 'info' },
    ]);
  });

  it('3.9.2 under rbac-kdd gives every missing permission at once, and the fix cures it', () => {
    const add = applied([...upstream('calico-v3.9.2.yaml'), ...upstream('rbac-kdd-v3.3.7.yaml')]);
    const { drafts } = check(add);
    expect(drafts.map((draft) => draft.severity)).toEqual(['blocker']);
    expect(drafts[0]!.evidence.map((row) => row.replace('calico-node may not ', '')).sort()).toEqual([
      'create, delete, get, list, update, watch: blockaffinities, ipamblocks',
      'create, delete, get, list, update: ipamhandles',
      'get, list, watch: networksets',
      'get: daemonsets, ipamconfigs',
      'list, watch: endpoints, services',
      'patch, update: nodes/status',
    ]);
    expect(check(repaired(add)).drafts).toEqual([]);
  });
});
