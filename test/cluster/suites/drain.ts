import { afterAll, afterEach, beforeAll, describe, expect, it } from 'vitest';
import { listResource } from '../../../src/collect/resources.ts';
import { connect } from '../../../src/kube/connect.ts';
import type { Kube } from '../../../src/kube/kube.ts';
import { waitFor } from '../../../src/kube/wait.ts';
import { keyOf } from '../../../src/cluster/objects.ts';
import { isHealthy } from '../../../src/forecast/budgets.ts';
import { CORDON_MARK, PENDING_TAINT, UPGRADING_MARK } from '../../../src/model/marks.ts';
import type { Pod } from '../../../src/model/objects/pod.ts';
import { DEFAULT_SETTINGS, type Settings } from '../../../src/settings/index.ts';
import { uncordon, clearPending, markPending } from '../../../src/actions/drain/cordon.ts';
import { drainNode } from '../../../src/actions/drain/index.ts';
import { workload, type Lab } from '../support/lab.ts';

const NODE = 'worker2';
const namespace = 'drain-test';
const version = '1.99.0';

/** Needs `worker` and `worker2`. */
export function drainSuite(lab: Lab): void {
  describe('a real drain', () => {
    let kube: Kube;
    const webPods = () => listResource(kube, 'pods', { namespace });
    const setBudget = (maxUnavailable: number) =>
      lab.kubectl(
        '-n',
        namespace,
        'patch',
        'pdb',
        'web',
        '--type=merge',
        '-p',
        JSON.stringify({ spec: { maxUnavailable } }),
      );

    function drain(settings: Partial<Settings> = {}) {
      const [waits, evicted]: [string[], string[]] = [[], []];
      const done = drainNode(kube, NODE, {
        version,
        settings: { ...DEFAULT_SETTINGS, drainTimeoutSeconds: 120, ...settings },
        onWait: (reason) => waits.push(reason),
        onEvicted: (pod) => evicted.push(pod),
      });
      return { done, waits, evicted };
    }

    async function expectInService(): Promise<void> {
      const { spec, metadata } = await lab.get('node', NODE);
      expect(spec.unschedulable).toBeUndefined();
      expect(Object.keys(metadata.annotations).filter((key) => key.startsWith('kubeadm-upgrade/'))).toEqual([]);
    }

    beforeAll(async () => {
      kube = await connect({ kubeconfig: lab.kubeconfig });
      // All three replicas start on the one node, so that the budget of one has to let them go in turn.
      await lab.kubectl('cordon', 'worker');
      try {
        await lab.apply([
          { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
          ...workload({ namespace, replicas: 3 }),
        ]);
        await lab.kubectl('-n', namespace, 'rollout', 'status', 'deployment/web', '--timeout=120s');
      } finally {
        await lab.kubectl('uncordon', 'worker');
      }
    });

    afterEach(() => uncordon(kube, NODE));

    afterAll(async () => {
      await lab.kubectl('delete', 'namespace', namespace, '--ignore-not-found');
      kube.close();
    });

    it('is refused before the cordon when a budget allows nothing', async () => {
      await setBudget(0);
      const { done, evicted } = drain();
      await expect(done).rejects.toMatchObject({
        exitCode: 3,
        message: expect.stringContaining(`budget ${namespace}/web`),
      });
      expect(evicted).toEqual([]);
      await expectInService();
    });

    it('times out when that is ignored, names the pod and the budget, and uncordons', async () => {
      await setBudget(0);
      const before = await webPods();
      const { done } = drain({ ignore: { 'pdb-blockers': '' }, drainTimeoutSeconds: 3 });
      await expect(done).rejects.toThrow(
        /timed out after 3s: .*pod drain-test\/web-\S+ is blocked by budget drain-test\/web/,
      );
      expect((await webPods()).filter(isHealthy).map(keyOf)).toEqual(before.map(keyOf));
      await expectInService();
    });

    it('waits on a budget of one, and never breaks it', async () => {
      await setBudget(1);
      const before = await webPods();
      const healthy = new Set(before.map(keyOf));
      let fewest = healthy.size;
      const watching = new AbortController();
      const watch = kube.watch<Pod>(
        `/api/v1/namespaces/${namespace}/pods`,
        ({ type, object }) => {
          if (type !== 'DELETED' && isHealthy(object)) healthy.add(keyOf(object));
          else healthy.delete(keyOf(object));
          fewest = Math.min(fewest, healthy.size);
        },
        { signal: watching.signal },
      );

      const { done, waits, evicted } = drain();
      await done.finally(() => watching.abort());
      await watch;

      expect(evicted.filter((pod) => pod.startsWith(namespace)).sort()).toEqual(before.map(keyOf));
      expect(waits.join('\n')).toContain(`is blocked by budget ${namespace}/web`);
      expect(fewest).toBe(2);
      expect((await webPods()).map((pod) => pod.spec?.nodeName)).not.toContain(NODE);
      const { spec, metadata } = await lab.get('node', NODE);
      expect(spec.unschedulable).toBe(true);
      expect(metadata.annotations).toMatchObject({ [CORDON_MARK]: 'true', [UPGRADING_MARK]: version });
      await uncordon(kube, NODE);
      await expectInService();
    });

    it('steers with a taint of its own, and leaves the others alone', async () => {
      const taintsOf = async (name: string) => (await lab.get('node', name)).spec.taints?.map(({ key }) => key) ?? [];
      await waitFor(async () => ((await taintsOf(NODE)).length > 0 ? 'the taint of the last cordon' : undefined), {
        seconds: 30,
      });
      const before = await taintsOf('cp');
      await markPending(kube, ['cp', NODE]);
      expect([await taintsOf('cp'), await taintsOf(NODE)]).toEqual([[...before, PENDING_TAINT], [PENDING_TAINT]]);
      await clearPending(kube);
      expect([await taintsOf('cp'), await taintsOf(NODE)]).toEqual([before, []]);
    });
  });
}
