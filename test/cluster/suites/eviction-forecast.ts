import fc from 'fast-check';
import pLimit from 'p-limit';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { listResource } from '../../../src/collect/resources.ts';
import { connect } from '../../../src/kube/connect.ts';
import { ApiError, type Kube } from '../../../src/kube/kube.ts';
import { waitFor } from '../../../src/kube/wait.ts';
import { conditionOf, keyOf } from '../../../src/cluster/objects.ts';
import { groupBy } from '../../../src/base/collections.ts';
import { evictionVerdict, isHealthy, tallyBudgets, VERDICT_STATUS } from '../../../src/forecast/budgets.ts';
import { BudgetTracker } from '../../../src/forecast/budget-tracker.ts';
import type { Resources } from '../../../src/model/objects/catalog.ts';
import type { Pod } from '../../../src/model/objects/pod.ts';
import { readDrainInputs } from '../../../src/actions/drain/fresh.ts';
import type { Lab } from '../support/lab.ts';
import { budgetObject, budgets, GHOST, group, type Place } from './eviction-cases.ts';
import { createGroup, haunt } from './eviction-world.ts';

const SEED = 20_260_115;
const GROUPS = 65;
const ROUNDS = 8;
const GROUPS_ALONE = 5;

const places: Place[] = Array.from({ length: GROUPS }, (_, index) => {
  const alone = index < GROUPS_ALONE;
  return { namespace: alone ? `forecast-${index}` : 'forecast', group: `g${index}`, alone };
});
const namespaces = [...new Set(places.map(({ namespace }) => namespace))];
const budgetsPath = (namespace: string) => `/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets`;
const onGhost = ({ pods = [] }: Resources) =>
  pods.filter((pod) => pod.spec?.nodeName === GHOST && pod.metadata.labels?.group);

const withoutStatus = (resources: Resources): Resources => ({
  ...resources,
  budgets: resources.budgets!.map(({ metadata, spec }) => ({ metadata, spec })),
});

export function evictionForecastSuite(lab: Lab): void {
  describe('the forecast, against the real Eviction API', () => {
    const limit = pLimit(8);
    let kube: Kube;
    let stopHaunting: (() => void) | undefined;

    async function answerTo({ metadata: { name, namespace } }: Pod, query = {}): Promise<number> {
      const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name, namespace } };
      try {
        await kube.request('POST', `/api/v1/namespaces/${namespace}/pods/${name}/eviction`, { body, query });
        return 201;
      } catch (error) {
        if (error instanceof ApiError && error.status) return error.status;
        throw error;
      }
    }

    const budgetsCounted = () =>
      waitFor(
        async () => {
          const behind = (await listResource(kube, 'budgets')).find(
            (each) =>
              !conditionOf(each, 'DisruptionAllowed') || Object.keys(each.status?.disruptedPods ?? {}).length > 0,
          );
          return behind && `the controller has not caught up with ${keyOf(behind)}`;
        },
        { seconds: 90, pollSeconds: 0.3 },
      );

    async function setBudgets(round: number): Promise<void> {
      await Promise.all(namespaces.map((namespace) => kube.request('DELETE', budgetsPath(namespace))));
      const objects = fc
        .sample(budgets, { seed: SEED + round, numRuns: GROUPS, unbiased: true })
        .flatMap((list, index) =>
          list.map((each, nth) => budgetObject(`r${round}-g${index}-${nth}`, each, places[index]!)),
        );
      await limit.map(objects, (body) => kube.request('POST', budgetsPath(body.metadata.namespace), { body }));
      await budgetsCounted();
    }

    beforeAll(async () => {
      kube = await connect({ kubeconfig: lab.kubeconfig });
      stopHaunting = await haunt(kube);
      await lab.apply(
        namespaces.flatMap((name) => [
          { apiVersion: 'v1', kind: 'Namespace', metadata: { name } },
          { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'ghost', namespace: name } },
        ]),
      );
      const groups = fc.sample(group, { seed: SEED, numRuns: GROUPS, unbiased: true });
      await limit.map(groups, (families, index) => createGroup(kube, places[index]!, families));
    });

    afterAll(async () => {
      for (const namespace of namespaces) {
        await kube.request('DELETE', budgetsPath(namespace));
        await kube.request('DELETE', `/api/v1/namespaces/${namespace}/pods`, { query: { gracePeriodSeconds: 0 } });
      }
      stopHaunting?.();
      await lab.kubectl('delete', 'node', GHOST, '--ignore-not-found');
      await lab.kubectl('delete', 'namespace', ...namespaces, '--ignore-not-found');
      kube.close();
    });

    it(`gives the API's answer for each pod of ${GROUPS * ROUNDS} combinations, with or without a status`, async () => {
      const seen: Record<string, number> = {};
      for (let round = 0; round < ROUNDS; round++) {
        await setBudgets(round);
        const resources = await readDrainInputs(kube);
        const pods = onGhost(resources);
        expect(groupBy(pods, (pod) => pod.metadata.labels?.group).size).toBe(GROUPS);
        const answers = await limit.map(pods, (pod) => answerTo(pod, { dryRun: 'All' }));

        for (const tallies of [tallyBudgets(resources), tallyBudgets(withoutStatus(resources))]) {
          const disagreements = pods.flatMap((pod, index) => {
            const covering = tallies.get(pod) ?? [];
            const verdict = evictionVerdict(pod, covering);
            seen[verdict] = (seen[verdict] ?? 0) + 1;
            const sums = covering.map(({ members, ...rest }) => ({ ...rest, members: members.map(keyOf) }));
            return VERDICT_STATUS[verdict] === answers[index] ? [] : [{ pod, verdict, answer: answers[index], sums }];
          });
          expect(disagreements).toEqual([]);
        }
      }
      for (const verdict of Object.keys(VERDICT_STATUS)) expect(seen[verdict], verdict).toBeGreaterThan(20);
    });

    // A dry run spends no budget, so only real evictions show how many pods of a node can go together.
    it('names the very pods that real evictions remove at once', async () => {
      await setBudgets(ROUNDS);
      const resources = await readDrainInputs(kube);
      const tracker = new BudgetTracker(resources);
      const pods = onGhost(resources).toSorted((one, other) => Number(isHealthy(one)) - Number(isHealthy(other)));
      const queues = [...groupBy(pods, (pod) => pod.metadata.labels?.group).values()];

      const accepted: string[] = [];
      while (queues.some((queue) => queue.length > 0)) {
        const turn = queues.flatMap((queue) => queue.splice(0, 1));
        await limit.map(turn, async (pod) => (await answerTo(pod)) === 201 && accepted.push(keyOf(pod)));
        await budgetsCounted();
      }
      const atOnce = pods.filter((pod) => {
        const mayGo = tracker.mayEvict(pod);
        if (mayGo) tracker.markEvicted(pod);
        return mayGo;
      });
      expect(accepted.toSorted()).toEqual(atOnce.map(keyOf).toSorted());
      expect(pods.length - accepted.length).toBeGreaterThan(20);
    });
  });
}
