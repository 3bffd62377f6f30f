import { uniqueConsent } from '../model/consent.ts';
import type { Plan } from '../model/plan.ts';
import { inChosenOrder } from '../cluster/node-versions.ts';
import { clusterIdOf } from '../cluster/objects.ts';
import { addressRanges } from '../cluster/ranges/index.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { stepsOf } from '../model/stage.ts';
import { shownSettings } from '../settings/stored.ts';
import { adviceOn } from './advice.ts';
import { apiOutage } from './api-outage.ts';
import { compareWithApproval } from './approval/compare.ts';
import { nodeFactsOf, withApprovedOffers } from './approval/nodes.ts';
import { changesOf } from './changes.ts';
import { estimatedSeconds } from './estimate.ts';
import { oldestVersion } from './hops.ts';
import { judge } from './judge.ts';
import { assumptionsOf, clusterName, notesOn } from './remarks.ts';
import { type PlanRequest, planSteps } from './steps.ts';

/** From a snapshot to findings and steps, with no I/O. */
export function makePlan(snapshot: Snapshot, request: PlanRequest): Plan {
  const { approval } = request;
  const planned = planSteps(approval ? withApprovedOffers(snapshot, approval) : snapshot, request);
  const { path, first, later, stages } = planned;
  const changes = stages.filter(({ kind }) => kind !== 'backup' && kind !== 'copies');
  const changing = new Set(stepsOf(changes).map((step) => step.node));
  const upgraded = new Set(
    stepsOf(stages).flatMap(({ restarts, action, node }) => (restarts || action.type === 'uncordon' ? [node] : [])),
  );
  const nodes = inChosenOrder(path.nodeVersions, path.chosen).map((each): Plan['nodes'][number] => ({
    name: each.name,
    role: each.controlPlane ? 'control-plane' : 'worker',
    version: each.kubelet ?? 'unknown',
    changes: changing.has(each.name),
    facts: upgraded.has(each.name) ? nodeFactsOf(snapshot, each, path.to, first.settings) : undefined,
  }));
  const preflight = judge(first, later);
  const outage = apiOutage(stages, first);
  const seconds = estimatedSeconds(stages, first, path.unfinished ? request.record?.pace : undefined);
  const plan: Plan = {
    formatVersion: 1,
    cluster: clusterName(snapshot),
    clusterId: clusterIdOf(snapshot),
    purpose: request.ahead ? 'stage' : undefined,
    from: oldestVersion(path.nodeVersions) ?? path.api.oldest,
    to: path.to,
    verdict: preflight.findings.some((finding) => finding.severity === 'blocker') ? 'blocked' : 'ready',
    complete: preflight.skipped.length === 0 && preflight.partial.length === 0,
    ...preflight,
    hops: path.hops,
    advice: adviceOn(path.nodeVersions, snapshot.hosts, request.today ?? snapshot.takenAt, path.hops),
    nodes,
    ranges: addressRanges(snapshot),
    assumptions: assumptionsOf(
      snapshot,
      path,
      nodes.filter((node) => node.changes).map(({ name }) => name),
    ),
    notes: notesOn(planned, outage),
    settings: shownSettings(first.settings),
    changes: changesOf(planned),
    consent: uniqueConsent(preflight.findings.flatMap(({ consent }) => consent ?? [])),
    estimate: { seconds, apiDowntimeSeconds: outage.seconds },
    stages,
    steps: stepsOf(stages),
  };
  // `stage` restarts nothing, and has steps of its own.
  if (!approval || request.ahead) return plan;
  return { ...plan, comparison: compareWithApproval(approval, plan, first.settings, snapshot) };
}
