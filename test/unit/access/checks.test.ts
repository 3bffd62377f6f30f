import { describe, expect, test } from 'vitest';
import { permissions } from '../../../preflight/access/permissions.ts';
import { removedApis } from '../../../preflight/access/removed-apis.ts';
import { neededAccess } from '../../../src/collect/access.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import type { ApiUse } from '../../../src/model/snapshot.ts';
import { runCheck, snapshot } from '../../support/index.ts';

describe('permissions', () => {
  function denying(...resources: string[]) {
    const access = neededAccess(DEFAULT_SETTINGS).map((need) => ({
      ...need,
      allowed: !resources.includes(need.resource),
    }));
    return runCheck(permissions, snapshot({ access })).drafts;
  }

  test('is quiet when all is allowed, and skipped without reviews', () => {
    expect(denying()).toEqual([]);
    expect(runCheck(permissions, snapshot()).skipped).toBeDefined();
  });

  test('names everything that is missing in one blocker, with commands that grant it', () => {
    const drafts = denying('pods/eviction', 'configmaps', 'events');
    expect(drafts).toMatchObject([
      {
        severity: 'blocker',
        evidence: ['pods/eviction\tcreate\tcluster-wide', 'configmaps\tcreate, get, update, delete\tin kube-system'],
      },
    ]);
    expect(drafts[0]!.fix).toContain('--verb=create --resource=pods/eviction');
    expect(drafts[0]!.fix).toMatch(/kubectl create rolebinding \S+ -n kube-system/);
  });

  test('offers --probe-namespace only where it would help', () => {
    expect(denying('namespaces')[0]!.fix).toContain('--probe-namespace');
    expect(denying('nodes')[0]!.fix).not.toContain('--probe-namespace');
  });

  test('only warns of what a run can do without', () => {
    expect(denying('pods/log', 'events')).toMatchObject([{ severity: 'warning' }]);
  });
});

describe('removed-apis', () => {
  const judge = (from: string, to: string, ...apiUses: ApiUse[]) =>
    runCheck(removedApis, snapshot({ apiUses }), { from, to });
  const applied: ApiUse = {
    apiVersion: 'batch/v1beta1',
    kind: 'CronJob',
    source: 'last-applied',
    object: 'CronJob/a/b',
  };
  const requested: ApiUse = { apiVersion: 'batch/v1beta1', resource: 'cronjobs', source: 'metrics', removedIn: '1.25' };

  test('gives one warning for a kind, whoever uses it', () => {
    const helm: ApiUse = { ...applied, source: 'helm', object: 'HelmRelease/a/jobs' };
    const { drafts } = judge('1.24.17', '1.25', applied, requested, helm);
    expect(drafts).toMatchObject([{ severity: 'warning', objects: ['CronJob/a/b', 'HelmRelease/a/jobs'] }]);
    expect(drafts[0]!.evidence).toHaveLength(3);
    expect(drafts[0]!.fix).toMatch(/batch\/v1,.*helm upgrade.*audit log/);
  });

  test.each([
    ['before the removal', '1.23.17', '1.24.17', applied],
    ['after it', '1.25.0', '1.26.15', applied],
    ['in a patch upgrade', '1.25.0', '1.25.16', applied],
    [
      'for a kind that stays in that version',
      '1.21.14',
      '1.22.17',
      { ...applied, apiVersion: 'storage.k8s.io/v1beta1', kind: 'CSIStorageCapacity' },
    ],
    [
      "for another project's beta",
      '1.24.17',
      '1.25.16',
      { ...applied, apiVersion: 'gateway.networking.k8s.io/v1beta1', kind: 'Gateway' },
    ],
  ])('is quiet %s', (_, from, to, use) => {
    expect(judge(from, to, use)).toEqual({ drafts: [], missing: [] });
  });

  test('reports a Helm release on a version that is gone already, but not again on a later hop', () => {
    const helm: ApiUse = { ...applied, source: 'helm', object: 'HelmRelease/a/jobs' };
    const older = { ...helm, apiVersion: 'extensions/v1beta1', kind: 'Deployment' };
    const { drafts } = judge('1.33.4', '1.34.3', helm, older, applied);
    expect(drafts).toMatchObject([{ severity: 'warning', objects: ['HelmRelease/a/jobs'] }]);
    expect(drafts[0]!.evidence).toHaveLength(2);
    expect(drafts[0]!.fix).toContain('\n  helm mapkubeapis jobs --namespace a');

    const later = { from: '1.25.16', to: '1.26.15', path: { from: '1.24.17', to: '1.26.15' } };
    expect(runCheck(removedApis, snapshot({ apiUses: [helm] }), later).drafts).toEqual([]);
  });

  test('knows irregular plurals, and does not blame users for what the control plane asks', () => {
    const policies = { ...requested, apiVersion: 'policy/v1beta1', resource: 'podsecuritypolicies' };
    const stored = { ...applied, apiVersion: 'policy/v1beta1', kind: 'PodSecurityPolicy' };
    expect(judge('1.24.17', '1.25', policies).drafts).toMatchObject([{ severity: 'info' }]);
    expect(judge('1.24.17', '1.25', policies, stored).drafts).toMatchObject([{ severity: 'warning' }]);
  });

  test('blocks only on stored objects that the new server could not read', () => {
    const use = { ...applied, apiVersion: 'storagemigration.k8s.io/v1alpha1', kind: 'StorageVersionMigration' };
    expect(judge('1.34.3', '1.35', use).drafts).toMatchObject([
      { severity: 'blocker', fix: expect.stringContaining('delete storageversionmigrations.storagemigration.k8s.io') },
    ]);
    expect(judge('1.34.3', '1.35', { ...use, source: 'manifest' }).drafts).toMatchObject([{ severity: 'warning' }]);
  });

  test("beyond its table it says so, and takes the API server's word", () => {
    const { drafts, missing } = judge('1.37.0', '1.38', {
      ...requested,
      apiVersion: 'new.k8s.io/v1beta1',
      removedIn: '1.38',
    });
    expect(drafts).toMatchObject([{ severity: 'warning', message: expect.stringContaining('new.k8s.io/v1beta1') }]);
    expect(missing).toEqual([expect.stringContaining('ends at 1.37')]);
  });

  test('keeps the evidence short for many objects', () => {
    const many = Array.from({ length: 50 }, (_, index) => ({ ...applied, object: `CronJob/a/${index}` }));
    const [draft] = judge('1.24.17', '1.25', ...many).drafts;
    expect([draft!.objects!.length, draft!.evidence.at(-1)]).toEqual([50, 'and 40 more']);
  });
});
