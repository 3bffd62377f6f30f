import type { Plan } from '../model/plan.ts';
import { addressRanges } from '../model/ranges.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { estimate } from './estimate.ts';
import { oldestVersion } from './hops.ts';
import { judge } from './judge.ts';
import { assumptionsOf, notesOn } from './remarks.ts';
import { type PlanRequest, planSteps } from './steps.ts';

/** The pure heart of the tool: from a snapshot to findings and steps. */
export function makePlan(snapshot: Snapshot, request: PlanRequest): Plan {
  const { settings } = request;
  const { route, first, later, steps } = planSteps(snapshot, request);
  const changing = new Set(steps.filter((step) => step.phase !== 'backup').map((step) => step.node));
  const nodes = route.standings.map(({ name, controlPlane, kubelet }): Plan['nodes'][number] => ({
    name,
    role: controlPlane ? 'control-plane' : 'worker',
    version: kubelet ?? 'unknown',
    changes: changing.has(name),
  }));
  const preflight = judge(first, later);
  const expected = estimate(steps, route.standings, settings);
  return {
    formatVersion: 1,
    from: oldestVersion(route.standings) ?? route.api.oldest,
    to: route.to,
    verdict: preflight.findings.some((finding) => finding.severity === 'blocker') ? 'blocked' : 'ready',
    complete: preflight.skipped.length === 0 && preflight.partial.length === 0,
    ...preflight,
    hops: route.hops,
    nodes,
    ranges: addressRanges(snapshot),
    assumptions: assumptionsOf(
      snapshot,
      route,
      nodes.filter((node) => node.changes).map(({ name }) => name),
    ),
    notes: notesOn(route, steps, expected, settings),
    estimate: expected,
    steps,
  };
}
