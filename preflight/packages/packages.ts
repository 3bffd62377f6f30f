import { groupBy, isDefined } from '../../src/base/collections.ts';
import { count, listOf } from '../../src/base/words.ts';
import { needsUpgrade, nodeVersionsOf } from '../../src/cluster/node-versions.ts';
import { minorOf } from '../../src/cluster/versions.ts';
import type { Check, Draft } from '../check.ts';
import { fewRows } from '../hosts/support.ts';
import {
  agingKey,
  failedLookup,
  leftoverRepository,
  missingRepository,
  strayKubelet,
  targetNotOffered,
  unownedKubeadm,
  unreadableSources,
} from './faults.ts';
import type { Fault, Subject } from './fixes.ts';

/** Each of these would also cause those after it, so only the first is reported. */
const CAUSES = [unownedKubeadm, unreadableSources, missingRepository, failedLookup, targetNotOffered, agingKey];

function faultsOf(subject: Subject): Fault[] {
  const cause = CAUSES.map((find) => find(subject)).find(isDefined);
  return [cause, strayKubelet(subject), leftoverRepository(subject)].filter(isDefined);
}

function toDrafts(found: { node: string; fault: Fault }[]): Draft[] {
  const groups = groupBy(found, ({ fault }) => `${fault.headline}\n${fault.fix}\n${fault.remedy?.title}`);
  return [...groups.values()].flatMap((group): Draft[] => {
    if (!group[0]) return [];
    const { severity, headline, impact, fix, remedy } = group[0].fault;
    const changes = group.flatMap(({ fault }) => fault.remedy?.changes ?? []);
    const nodes = group.map(({ node }) => node);
    const evidence = fewRows(
      group.map(({ node, fault }) => [node, ...fault.evidence].join('\t')),
      11,
    );
    const message = `${headline} on ${count(nodes.length, 'node')}`;
    const where = { nodes, objects: nodes.map((node) => `Node/${node}`), onlyStopsNodes: true };
    return [{ severity, message, ...where, evidence, impact, fix, remedy: remedy && { ...remedy, changes } }];
  });
}

export const packages: Check = {
  id: 'packages',
  title: 'The target can be installed on every node',
  looksAt:
    "What owns kubeadm on each node, the Kubernetes entry among its package sources, that entry's signing key, and " +
    "the releases that the target minor's repository offers when the node itself asks.",
  why:
    'Each minor has a repository of its own. The old ones at apt.kubernetes.io and yum.kubernetes.io are gone, ' +
    'copies of the signing key expire, and mirrors lag. By hand, this shows only when some nodes have already moved.',
  fix:
    '`upgrade fix` points the node at pkgs.k8s.io, and downloads the key again; a mirror is yours to set up. The upgrade ' +
    'switches the minor itself. For nodes without packages, name a source with --binaries.',
  needs: ['nodes', 'hosts'],
  perHop: true,
  run({ snapshot, from, to, chosen, settings, missing, skip }) {
    const moving = nodeVersionsOf(snapshot).filter((versions) => needsUpgrade(versions, to));
    const found: { node: string; fault: Fault }[] = [];
    const unread: string[] = [];
    const unasked: string[] = [];
    for (const { name: node } of moving) {
      const facts = snapshot.hosts?.[node]?.packages;
      const subject = facts && { node, facts, from, to, now: new Date(snapshot.takenAt), binaries: settings.binaries };
      const faults = subject ? faultsOf(subject) : [];
      found.push(...faults.map((fault) => ({ node, fault })));
      if (!chosen.has(node) || faults.some((fault) => fault.severity === 'blocker')) continue;
      if (!facts) unread.push(node);
      else if (!facts.available[minorOf(to)]) unasked.push(node);
    }
    if (unread.length > 0 && unread.length === moving.length)
      return skip(`the packages of ${listOf(unread)} were not read`);
    if (unread.length > 0) missing(`the packages of ${listOf(unread)} were not read`);
    if (unasked.length > 0) missing(`${minorOf(to)} was not looked up from ${listOf(unasked)}`);
    return toDrafts(found);
  },
};
