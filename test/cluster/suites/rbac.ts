import { describe, expect, it, vi } from 'vitest';
import { listResource } from '../../../src/collect/resources.ts';
import { connect } from '../../../src/kube/connect.ts';
import type { Kube } from '../../../src/kube/kube.ts';
import { customKind, pathOf } from '../../../src/kube/objects.ts';
import type { Resources } from '../../../src/model/objects/catalog.ts';
import { KINDS } from '../../../src/model/objects/kinds.ts';
import { accessOf, groupsOf, userOf } from '../../../src/cluster/rbac.ts';
import type { Lab } from '../support/lab.ts';
import { generateWorld, MARK, metadataOf, nameIn, NAMESPACES, type Question } from './rbac-cases.ts';

const ROUNDS = 10;
const QUESTIONS = 60;
const API = 'rbac.authorization.k8s.io/v1';
const LISTS = ['clusterRoles', 'roles', 'clusterRoleBindings', 'roleBindings'] as const;

async function review(kube: Kube, spec: object): Promise<boolean> {
  const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
  return (await kube.request<{ status: { allowed: boolean } }>('POST', path, { body: { spec } })).status.allowed;
}

function serverAllows(kube: Kube, { account, permission }: Question): Promise<boolean> {
  const [resource, subresource] = permission.resource.split('/');
  const resourceAttributes = { ...permission, resource, subresource };
  return review(kube, { user: userOf(account), groups: groupsOf(account), resourceAttributes });
}

async function create(kube: Kube, objects: Resources): Promise<void> {
  for (const list of LISTS) {
    for (const body of objects[list] ?? []) {
      await kube.request(
        'POST',
        pathOf({ resource: customKind(API, KINDS[list].plural), namespace: body.metadata.namespace }),
        { body },
      );
    }
  }
}

async function removeAll(kube: Kube): Promise<void> {
  for (const list of LISTS) {
    for (const namespace of list.startsWith('cluster') ? [undefined] : NAMESPACES) {
      await kube.request('DELETE', pathOf({ resource: customKind(API, KINDS[list].plural), namespace: namespace }), {
        query: { labelSelector: MARK },
      });
    }
  }
}

/**
 * The authorizer reads from caches, which learn of each kind in order. So once the last object of every kind has taken
 * effect, one of them through both levels of aggregation, everything before it has too.
 */
async function awaitAuthorizer(kube: Kube, round: number): Promise<void> {
  // No generated wildcard covers a URL, or reaches these users.
  const path = `/${nameIn(round, 'last')}`;
  const local = metadataOf(round, 'last', { namespace: 'default' });
  const binding = (kind: string, role: string, user: string) => ({
    roleRef: { kind, name: nameIn(round, role) },
    subjects: [{ kind: 'User', name: user }],
  });
  await create(kube, {
    clusterRoles: [
      { metadata: metadataOf(round, 'last', { tier: 'low' }), rules: [{ verbs: ['get'], nonResourceURLs: [path] }] },
    ],
    roles: [{ metadata: local, rules: [{ verbs: ['get'], apiGroups: [''], resources: [local.name] }] }],
    clusterRoleBindings: [{ metadata: metadataOf(round, 'last'), ...binding('ClusterRole', 'top', 'cluster-witness') }],
    roleBindings: [{ metadata: local, ...binding('Role', 'last', 'local-witness') }],
  });
  await vi.waitFor(
    async () => {
      expect(await review(kube, { user: 'cluster-witness', nonResourceAttributes: { verb: 'get', path } })).toBe(true);
      const resourceAttributes = { verb: 'get', resource: local.name, namespace: 'default' };
      expect(await review(kube, { user: 'local-witness', resourceAttributes })).toBe(true);
    },
    { timeout: 60_000, interval: 50 },
  );
}

async function readRbac(kube: Kube): Promise<Resources> {
  return Object.fromEntries(await Promise.all(LISTS.map(async (list) => [list, await listResource(kube, list)])));
}

/** Leaves the cluster as it found it. */
export function rbacSuite(lab: Lab): void {
  describe('the RBAC evaluator', () => {
    it(`agrees with SubjectAccessReview on ${ROUNDS * QUESTIONS} generated requests`, async () => {
      const kube = await connect({ kubeconfig: lab.kubeconfig });
      const answers: boolean[] = [];
      const disagreements: object[] = [];
      try {
        for (let round = 0; round < ROUNDS; round++) {
          const { questions, ...manifest } = generateWorld(round, QUESTIONS);
          await create(kube, manifest);
          await awaitAuthorizer(kube, round);
          const live = await readRbac(kube);
          for (const question of questions) {
            const server = await serverAllows(kube, question);
            // A snapshot has the aggregated roles filled in, and a manifest has not. Both must give the same answer.
            const [fromLive, fromManifest] = [live, manifest].map((each) =>
              accessOf(each, question.account)(question.permission),
            );
            if (fromLive !== server || fromManifest !== server)
              disagreements.push({ round, question, server, fromLive, fromManifest });
            answers.push(server);
          }
          await removeAll(kube);
        }
      } finally {
        await removeAll(kube).finally(() => kube.close());
      }
      const allowed = answers.filter(Boolean).length;
      console.info(`SubjectAccessReview allowed ${allowed} of ${answers.length} requests`);
      expect(disagreements).toEqual([]);
      expect(Math.min(allowed, answers.length - allowed)).toBeGreaterThan(answers.length / 10);
    });
  });
}
