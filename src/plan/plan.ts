import { lastGates } from '../../playbooks/gates.ts';
import { hooks } from '../../playbooks/hooks.ts';
import { type Hop, place } from '../../playbooks/hop.ts';
import { finishesAt, recover } from '../../playbooks/recover.ts';
import { upgradeHop } from '../../playbooks/upgrade.ts';
import type { Plan } from '../model/plan.ts';
import { addressRanges } from '../model/ranges.ts';
import type { Settings } from '../model/settings.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { Step } from '../model/step.ts';
import { estimate } from './estimate.ts';
import { oldestVersion, planHops } from './hops.ts';
import { judge } from './judge.ts';
import { assumptionsOf, notesOn } from './remarks.ts';
import { findRoute, type Request } from './target.ts';

export interface PlanRequest extends Request {
  settings: Settings;
}

/** Adds the hooks of the whole run. The first gates come first, so that a broken cluster is left untouched. */
function withRunHooks(steps: readonly Step[], first: Hop, last: Hop): Step[] {
  if (steps.length === 0) return [];
  const whole = { ...first, to: last.to };
  const before = steps.length > 1 ? place(hooks(whole, 'beforeRun'), 'prepare', steps[0]?.hop ?? first.to, 'run') : [];
  return [
    ...steps.slice(0, 1),
    ...before,
    ...steps.slice(1),
    ...place(hooks(whole, 'afterRun'), 'finish', last.to, 'run'),
  ];
}

/** The pure heart of the tool: from a snapshot to findings and steps. */
export function makePlan(snapshot: Snapshot, request: PlanRequest): Plan {
  const { settings, record } = request;
  const route = findRoute(snapshot, request);
  const recovered = route.standings.map((each) => ({
    ...each,
    kubelet: finishesAt({ snapshot }, each) ?? each.kubelet,
  }));
  const [first, ...later] = planHops(snapshot, route, recovered, settings);
  if (!first) throw new Error('A route has at least one hop.');
  const last = later.at(-1) ?? first;

  const recovery = recover({ ...first, standings: route.standings });
  const work = [first, ...later].flatMap(upgradeHop);
  // A run that was cut short after its last node still owes its last gates.
  const owesGates =
    work.length === 0 && (recovery.length > 0 || (record?.to === route.to && record.state !== 'partial'));
  const steps = [
    ...recovery,
    ...withRunHooks(owesGates ? place([lastGates(last)], 'finish', last.to) : work, first, last),
  ];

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
