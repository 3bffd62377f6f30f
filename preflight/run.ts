import { unique } from '../src/base/collections.ts';
import { messageOf } from '../src/base/errors.ts';
import { withoutDigests } from '../src/cluster/harmless.ts';
import { ignoredBy } from '../src/cluster/ignore.ts';
import { type Consent, lastingName, uniqueConsent } from '../src/model/consent.ts';
import { RISKS, type Finding, type PreflightResult, type SkippedCheck } from '../src/model/finding.ts';
import { describeInput } from '../src/model/inputs.ts';
import type { Input, Snapshot } from '../src/model/snapshot.ts';
import { listOf } from '../src/base/words.ts';
import { advise } from './advice.ts';
import type { Check, CheckContext, Draft } from './check.ts';
import { CHECKS } from './index.ts';

export type PreflightInput = Omit<CheckContext, 'missing' | 'skip'>;

function has(snapshot: Snapshot, input: Input): boolean {
  const value =
    input === 'hosts' || input === 'apiUses' || input === 'access' ? snapshot[input] : snapshot.resources[input];
  return value !== undefined;
}

function gapsIn(snapshot: Snapshot, input: Input): string[] {
  return unique(snapshot.gaps.filter((gap) => gap.input === input).map((gap) => gap.reason));
}

function whyAbsent(snapshot: Snapshot, input: Input): string {
  const { label, collectWith } = describeInput(input);
  const gaps = gapsIn(snapshot, input);
  return `no ${label}${gaps.length > 0 ? ` (${listOf(gaps, 3)})` : ''}; collect with \`${collectWith}\``;
}

/** What a check that can run still lacks. Checks of hosts know which facts they need, and say so themselves. */
function shortfalls(check: Check, snapshot: Snapshot): string[] {
  return [...check.needs, ...(check.uses ?? [])].flatMap((input) => {
    if (!has(snapshot, input)) return [whyAbsent(snapshot, input)];
    return input === 'hosts' ? [] : gapsIn(snapshot, input);
  });
}

const stopsOnlyOthers = ({ onlyStopsNodes, nodes = [] }: Draft, { chosen }: PreflightInput): boolean =>
  onlyStopsNodes === true && nodes.length > 0 && !nodes.some((node) => chosen.has(node));

/** Pods get new names, so a blocker is known by its other objects, or else by its nodes. */
function ignoredObjects({ id }: Check, { faults, objects = [], risks = [], nodes = [] }: Draft): Consent[] {
  const named = [...objects.filter((ref) => !ref.startsWith('Pod/')), ...risks.map(({ object }) => object)];
  const refs = named.length > 0 ? named : nodes.length > 0 ? nodes.map((node) => `Node/${node}`) : ['The cluster'];
  return uniqueConsent(
    (faults ?? refs.map((ref) => ({ object: lastingName(ref) }))).map((each) => ({ kind: id, ...each })),
  );
}

function whyIgnored(check: Check, draft: Draft, { settings }: PreflightInput): string | undefined {
  if (draft.needsConsent) return undefined;
  const { subject, risks, objects, nodes } = draft;
  const about = risks?.map(({ object }) => object) ?? (objects?.length ? objects : nodes);
  const value = ignoredBy(settings, check.id, subject ? [subject] : []) ?? ignoredBy(settings, check.id, about);
  const reason = value && settings.ignore[value];
  return reason ? `ignored: ${reason}` : value && `ignored with --ignore ${value}`;
}

function toFinding(check: Check, draft: Draft, input: PreflightInput): Finding {
  const { severity, message, nodes = [], objects = [], evidence, impact } = draft;
  const isElsewhere = stopsOnlyOthers(draft, input);
  const ignored = severity === 'blocker' && !isElsewhere ? whyIgnored(check, draft, input) : undefined;
  const lowered = severity === 'blocker' && isElsewhere ? 'it stops only nodes outside --node' : ignored;
  const advice = advise(check.id, draft, input.settings, whyIgnored(check, draft, input) !== undefined);
  return {
    check: check.id,
    severity: lowered ? 'warning' : severity,
    message: withoutDigests(message),
    nodes,
    objects,
    evidence: evidence?.map(withoutDigests),
    impact,
    ...advice,
    fix: withoutDigests(advice.fix),
    lowered,
    consent: ignored ? ignoredObjects(check, draft) : isElsewhere ? undefined : draft.consent,
  };
}

/** A check that fails on unexpected data has not passed, and must not hide what the others find. */
function draftsOf(check: Check, context: CheckContext): Draft[] {
  try {
    return check.run(context);
  } catch (error) {
    const draft: Draft = {
      severity: 'blocker',
      message: 'This check could not judge the cluster',
      evidence: [messageOf(error)],
      fix: `This is a fault in kubeadm-upgrade; please report it with a snapshot. To continue without the check, add --ignore ${check.id}.`,
    };
    context.missing(messageOf(error));
    return [draft];
  }
}

const gapOf = ({ id }: Check, reasons: string[]): SkippedCheck => ({
  check: id,
  reason: reasons.join('; '),
  ...(reasons.length > 1 && { reasons }),
});

export function runPreflight(input: PreflightInput, checks: readonly Check[] = CHECKS): PreflightResult {
  const result: Required<PreflightResult> = { findings: [], workloads: [], passed: [], skipped: [], partial: [] };
  for (const check of checks.filter((each) => each.askedFor?.(input.settings) ?? true)) {
    const skipped = check.needs
      .filter((need) => !has(input.snapshot, need))
      .map((need) => whyAbsent(input.snapshot, need));
    const missing = shortfalls(check, input.snapshot);
    const context: CheckContext = {
      ...input,
      missing: (reason) => void missing.push(reason),
      skip: (reason) => {
        skipped.push(reason);
        return [];
      },
    };
    const drafts = skipped.length > 0 ? [] : draftsOf(check, context);
    for (const draft of drafts) {
      const finding = toFinding(check, draft, input);
      result.findings.push(finding);
      for (const row of draft.risks ?? [])
        result.workloads.push({ ...row, check: check.id, severity: finding.severity });
    }
    if (skipped.length > 0) {
      result.skipped.push(gapOf(check, skipped));
      continue;
    }
    if (missing.length > 0) result.partial.push(gapOf(check, unique(missing)));
    if (drafts.length === 0) result.passed.push(check.id);
  }
  result.workloads.sort((one, other) => RISKS.indexOf(one.risk) - RISKS.indexOf(other.risk));
  return result;
}
