import { advise } from '../../preflight/advice.ts';
import type { Check, CheckContext, Draft } from '../../preflight/check.ts';
import { isControlPlane, isWindows, nameOf } from '../../src/cluster/objects.ts';
import { DEFAULT_SETTINGS, type Settings } from '../../src/settings/index.ts';
import type { Snapshot } from '../../src/model/snapshot.ts';
import { nextMinor, parseVersion } from '../../src/cluster/versions.ts';
import { expectGoodAdvice } from './advice-rules.ts';
import { VERSION } from './objects.ts';

export interface ContextOverrides extends Partial<Pick<CheckContext, 'from' | 'to' | 'path' | 'later' | 'toDrain'>> {
  chosen?: Iterable<string>;
  settings?: Partial<Settings>;
}

export interface CheckOutcome {
  drafts: Draft[];
  /** What the check passed to `missing`. */
  missing: string[];
  /** What it passed to `skip`, or the need that the snapshot lacks. */
  skipped?: string;
}

/** By default every Linux node is chosen and drained, control planes first, on the way to the next minor's `.4`. */
export function runCheck(check: Check, snapshot: Snapshot, overrides: ContextOverrides = {}): CheckOutcome {
  const inputs: Record<string, unknown> = { ...snapshot, ...snapshot.resources };
  const absent = check.needs.find((input) => inputs[input] === undefined);
  if (absent) return { drafts: [], missing: [], skipped: `needs ${absent}` };

  const linux = (snapshot.resources.nodes ?? []).filter((each) => !isWindows(each));
  const order = [...linux.filter(isControlPlane), ...linux.filter((each) => !isControlPlane(each))].map(nameOf);
  const from = overrides.from ?? parseVersion(snapshot.serverVersion) ?? VERSION;
  const outcome: CheckOutcome = { drafts: [], missing: [] };
  const drafts = check.run({
    snapshot,
    from,
    path: overrides.path,
    later: overrides.later,
    to: overrides.to ?? `${nextMinor(from)}.4`,
    chosen: new Set(overrides.chosen ?? order),
    toDrain: overrides.toDrain ?? order,
    settings: { ...DEFAULT_SETTINGS, ...overrides.settings },
    missing: (reason) => void outcome.missing.push(reason),
    skip: (reason) => {
      outcome.skipped = reason;
      return [];
    },
  });
  for (const draft of drafts) expectGoodAdvice(check.id, draft);
  outcome.drafts = drafts.map((draft) => ({ ...draft, ...advise(check.id, draft, { ignore: {} }) }));
  return outcome;
}
