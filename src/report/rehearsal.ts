import { unique } from '../base/collections.ts';
import { count, duration, listOf } from '../base/words.ts';
import type { Finding } from '../model/finding.ts';
import type { ClusterName } from '../model/plan.ts';
import type { Rehearsal, RehearsalResult } from '../model/rehearsal.ts';
import { type Content, list, momentOf, type Report, section, table, verdict } from './document.ts';
import { findingCards } from './findings.ts';

interface Rehearsed {
  to: string;
  rehearsals: Rehearsal[];
  cluster: ClusterName;
}

/** A fault that several control planes share is said once. */
function findingsOf(rehearsals: readonly Rehearsal[]): Finding[] {
  const merged = new Map<string, Finding>();
  for (const finding of rehearsals.flatMap(({ findings }) => findings)) {
    const key = JSON.stringify([finding.message, finding.evidence]);
    merged.set(key, { ...finding, nodes: unique([...(merged.get(key)?.nodes ?? []), ...finding.nodes]) });
  }
  return [...merged.values()];
}

function rowsOf({ node, results, reused, hops, at }: Rehearsal): string[][] {
  if (reused) return [[node, hops.join(', '), `passed at ${momentOf(at)}, and not repeated`, '', '']];
  return results.map(({ to, ready, seconds, kinds, workloads }) => [
    node,
    to,
    ready.map((name) => name.replace(/^kube-/, '')).join(', ') || 'nothing',
    [kinds && count(kinds, 'kind'), workloads && count(workloads, 'workload')].filter(Boolean).join(', '),
    seconds === undefined ? 'not finished' : duration(seconds),
  ]);
}

export function rehearsalResults(rehearsals: readonly Rehearsal[]): Content {
  const isShared = unique(rehearsals.map(({ node }) => node)).length > 1;
  const findings = findingsOf(rehearsals).map((finding) =>
    isShared ? { ...finding, message: `${finding.message} on ${listOf(finding.nodes)}` } : finding,
  );
  const untried = rehearsals.flatMap(({ node, untried }) =>
    untried.map((text) => (isShared ? `${node}: ${text}` : text)),
  );
  return [
    table(['Node', 'Version', 'Ready', 'Tried', 'Took'], rehearsals.flatMap(rowsOf)),
    section('Not tried', list(unique(untried))),
    findingCards(findings, ['info', 'warning', 'blocker']),
  ];
}

export function rehearsalJson({ to, rehearsals, cluster }: Rehearsed): RehearsalResult {
  const complete = rehearsals.every(
    ({ outcome, results }) => outcome !== 'incomplete' && results.every(({ seconds }) => seconds !== undefined),
  );
  const isBlocked = rehearsals.some(({ outcome }) => outcome === 'blocked');
  return {
    formatVersion: 1,
    to,
    verdict: isBlocked ? 'blocked' : complete ? 'ready' : 'incomplete',
    complete,
    cluster,
    findings: findingsOf(rehearsals),
    rehearsals,
  };
}

export function rehearsalReport(rehearsed: Rehearsed): Report {
  const { to, rehearsals, cluster } = rehearsed;
  const { complete, findings } = rehearsalJson(rehearsed);
  const blockers = findings.filter(({ severity }) => severity === 'blocker').length;
  const headline = (): Parameters<typeof verdict> => {
    if (rehearsals.length === 0) return ['absent', `Nothing to rehearse: no chosen control plane is behind ${to}.`];
    if (blockers > 0) return ['bad', `Blocked: ${count(blockers, 'blocker')} for ${to}.`];
    return complete
      ? ['good', `The rehearsal of ${to} passed.`]
      : ['warning', `The rehearsal of ${to} is incomplete. The reason is under "Not tried".`];
  };
  return { title: `Rehearsal of ${to}`, cluster, body: rehearsalResults(rehearsals), verdict: verdict(...headline()) };
}
