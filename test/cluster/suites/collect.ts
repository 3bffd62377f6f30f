import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { $ } from 'zx';
import { permissions } from '../../../preflight/access/permissions.ts';
import { removedApis } from '../../../preflight/access/removed-apis.ts';
import { collectCluster } from '../../../src/collect/cluster.ts';
import { connect } from '../../../src/kube/connect.ts';
import type { Kube } from '../../../src/kube/kube.ts';
import { waitFor } from '../../../src/kube/wait.ts';
import { keyOf } from '../../../src/cluster/objects.ts';
import { RESOURCE_NAMES } from '../../../src/model/objects/kinds.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import type { Snapshot } from '../../../src/model/snapshot.ts';
import { readSnapshot } from '../../../src/read/snapshot.ts';
import { running } from '../../lab/layout.ts';
import { runCheck } from '../../support/index.ts';
import { BUSYBOX_IMAGE, type Lab } from '../support/lab.ts';

const namespace = 'collect';
const SECRET = 'do-not-keep-me';
const settings = DEFAULT_SETTINGS;

const release = gzipSync(
  JSON.stringify({ config: { password: SECRET }, manifest: '---\napiVersion: batch/v1beta1\nkind: CronJob\n' }),
);
const container = {
  name: 'main',
  image: BUSYBOX_IMAGE,
  command: ['sleep', '600'],
  env: [{ name: 'A', value: SECRET }],
};
const objects = [
  { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
  { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'shell', namespace } },
  {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'shell', namespace },
    spec: { nodeName: 'cp', serviceAccountName: 'shell', terminationGracePeriodSeconds: 0, containers: [container] },
  },
  {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'jobs.v1', namespace, labels: { owner: 'helm', status: 'deployed', name: 'jobs', version: '1' } },
    stringData: { release: release.toString('base64') },
  },
];

export function collectSuite(lab: Lab): void {
  let kube: Kube;
  let live: Snapshot;
  let folder: string;

  beforeAll(async () => {
    folder = await mkdtemp(join(tmpdir(), 'collect-'));
    await lab.apply(objects);
    await lab.kubectl('wait', '-n', namespace, 'pod/shell', '--for=condition=Ready', '--timeout=90s');
    kube = await connect({ kubeconfig: lab.kubeconfig });
    live = await collectCluster(kube, { settings });
  });

  afterAll(async () => {
    kube.close();
    await lab.kubectl('delete', 'namespace', namespace, '--wait=false');
    await rm(folder, { recursive: true });
  });

  describe('collecting as the administrator', () => {
    test('reads every list, finds no fault in the permissions and keeps no secret', () => {
      expect(live.gaps).toEqual([]);
      expect(Object.keys(live.resources)).toEqual(RESOURCE_NAMES);
      expect(live.resources.configMaps!.map(keyOf).sort()).toEqual(
        ['coredns', 'kube-proxy', 'kubeadm-config', 'kubelet-config'].map((name) => `kube-system/${name}`),
      );
      expect(runCheck(permissions, live)).toEqual({ drafts: [], missing: [] });
      expect(JSON.stringify(live)).not.toContain(SECRET);
      // An add-on's other fields are masked unless they are known to be harmless. Nothing else on a stock cluster is.
      expect(JSON.stringify(live, (key, value) => (key === 'otherFields' ? undefined : value))).not.toContain(
        'REDACTED',
      );
    });

    test('finds the versions that a Helm release names, and asks for no deprecated one itself', async () => {
      const again = await collectCluster(kube, { settings });
      expect(again.apiUses).toEqual([
        { apiVersion: 'batch/v1beta1', kind: 'CronJob', source: 'helm', object: 'HelmRelease/collect/jobs' },
      ]);
      expect(runCheck(removedApis, again).drafts).toMatchObject([
        { severity: 'warning', objects: ['HelmRelease/collect/jobs'] },
      ]);
    });
  });

  describe("kubectl's output", () => {
    const ownPod = ({ resources }: Snapshot) => resources.pods!.find((pod) => keyOf(pod) === 'collect/shell');

    test.each(['json', 'yaml'])('gives what the live cluster gives, as %s', async (format) => {
      const file = join(folder, `get.${format}`);
      await writeFile(file, await lab.kubectl('get', 'nodes,pods,cm,clusterroles,secrets', '-A', '-o', format));
      const dump = await readSnapshot([file]);
      expect(ownPod(dump)).toEqual(ownPod(live));
      expect(dump.resources.configMaps).toEqual(live.resources.configMaps);
      expect(dump.resources.clusterRoles).toEqual(live.resources.clusterRoles);
      expect(dump.apiUses).toEqual(live.apiUses);
    });

    test.each(['json', 'yaml'])('of cluster-info dump is read from a folder and a stream, as %s', async (format) => {
      const [directory, file] = [join(folder, format), join(folder, `stream.${format}`)];
      await lab.kubectl('cluster-info', 'dump', '-A', '-o', format, '--output-directory', directory);
      await writeFile(file, await lab.kubectl('cluster-info', 'dump', '-A', '-o', format));
      for (const path of [directory, file]) {
        const dump = await readSnapshot([path]);
        expect(ownPod(dump)).toEqual(ownPod(live));
        expect(dump.resources.daemonSets!.map(keyOf)).toEqual(live.resources.daemonSets!.map(keyOf));
      }
    });
  });

  test("a user with few rights gets gaps, and the fix's commands grant what the run needs", async () => {
    const kubeconfig = join(folder, 'newcomer');
    const config = JSON.parse(await lab.kubectl('config', 'view', '--raw', '-o', 'json'));
    config.users[0].user.as = 'newcomer';
    await writeFile(kubeconfig, JSON.stringify(config), { mode: 0o600 });
    const limited = await connect({ kubeconfig });

    const before = await collectCluster(limited, { settings });
    expect(before.resources.nodes).toBeUndefined();
    expect(before.gaps).toContainEqual({ input: 'nodes', reason: expect.stringContaining('not allowed') });
    const [finding] = runCheck(permissions, before).drafts;
    expect(finding!.severity).toBe('blocker');

    const commands = finding!.fix.split('\n').filter((line) => line.startsWith('  '));
    const env = { ...process.env, KUBECONFIG: lab.kubeconfig, PATH: `${running('bin')}:${process.env.PATH}` };
    const run = (lines: string[]) => $({ env, quiet: true })`bash -ec ${lines.join('\n')}`;
    try {
      await run(commands.map((line) => line.replace('USER', 'newcomer')));
      const after = await collectCluster(limited, { settings });
      expect(after.resources.nodes).toHaveLength(lab.nodes().length);
      expect(runCheck(permissions, after).drafts.map((draft) => draft.severity)).toEqual(['warning']);
    } finally {
      limited.close();
      const made = commands.map((line) => line.replace(/create (.*?) --.*/, 'delete $1 --ignore-not-found'));
      await run(made);
    }
  });

  test('a command in a pod gives its output and its exit code', async () => {
    const target = { namespace, pod: 'shell' };
    const result = await kube.exec(target, ['sh', '-c', 'echo "a b+&"; echo oops >&2; exit 7']);
    expect(result).toEqual({ code: 7, stdout: 'a b+&\n', stderr: 'oops\n' });
    await expect(kube.exec({ namespace, pod: 'absent' }, ['true'])).rejects.toMatchObject({ status: 404 });
  });

  test('a watch ends a wait that polling never would', async () => {
    const path = `/api/v1/namespaces/${namespace}/configmaps`;
    let looks = 0;
    await waitFor(
      async () => {
        const found = await kube.list(path, { query: { fieldSelector: 'metadata.name=late' } });
        // The second look is the one that the opening of the watch asks for.
        if (++looks === 2) await kube.request('POST', path, { body: { metadata: { name: 'late' } } });
        return found.length > 0 ? undefined : 'the ConfigMap';
      },
      { seconds: 7200, pollSeconds: 7200, signal: AbortSignal.timeout(60_000), wakeOn: [{ kube, path }] },
    );
    expect(looks).toBeGreaterThanOrEqual(3);
  });
}
