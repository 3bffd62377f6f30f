import { groupBy } from '../base/collections.ts';
import { count } from '../base/words.ts';
import type { Finding, PreflightResult, Severity, SkippedCheck } from '../model/finding.ts';
import { aside, atMost, card, type Content, list, prose } from './document.ts';
import type { Mark } from './style.ts';

const SEVERITIES: Record<Severity, { mark: Mark; kind: string }> = {
  blocker: { mark: 'bad', kind: 'Blocker' },
  warning: { mark: 'warning', kind: 'Warning' },
  info: { mark: 'info', kind: 'Note' },
};

/** What a short report has room for, so that it does not grow with the cluster. */
const MOST = { evidence: 6, perCheck: 3, gaps: 8 };
/** More than 15 lines to paste, which would push their own finding off the screen. */
const LONG_BLOCK = /^ {2}.*(?:\n+ {2}.*){15,}/gm;
const SEE_ALL = '(--verbose shows all)';

/** Says if a finding is about a later hop, or was a blocker. */
export function qualifiersOf({ hop, lowered }: Finding): string[] {
  return [
    ...(hop ? [`Concerns the later hop to ${hop}.`] : []),
    ...(lowered ? [`Lowered to a warning: ${lowered}`] : []),
  ];
}

function findingCard(finding: Finding, short: boolean): Content {
  const { severity, check, message, evidence, impact, fix } = finding;
  const lines = atMost(short ? MOST.evidence : Infinity, evidence, (rest) => `${rest} ${SEE_ALL}`);
  return card(
    { ...SEVERITIES[severity], id: check, title: message },
    lines.length > 0 && { type: 'evidence', lines },
    impact,
    qualifiersOf(finding).map((text) => prose(text, { tone: 'yellow' })),
    prose(short ? fix.replace(LONG_BLOCK, (block) => `… ${block.split('\n').length} lines to paste ${SEE_ALL}`) : fix, {
      label: 'Fix:',
    }),
    aside(`More: \`upgrade explain ${check}\``),
  );
}

export function findingCards(findings: readonly Finding[], order: readonly Severity[], short = false): Content {
  const sorted = order.flatMap((severity) => findings.filter((finding) => finding.severity === severity));
  return [...groupBy(sorted, ({ severity, check }) => `${severity} ${check}`).values()].map((alike) => {
    const cards = alike.map((finding) => findingCard(finding, short));
    return atMost(short ? MOST.perCheck : Infinity, cards, (rest) => `${rest} from ${alike[0]?.check} ${SEE_ALL}`);
  });
}

/** One missing input affects many checks, so it is named once, with all of them. */
function gapsOf({ skipped, partial }: PreflightResult): Content[] {
  const split = (label: string, entries: SkippedCheck[]): (SkippedCheck & { label: string; also: string })[] =>
    entries.map(({ check, reason, reasons: [first = reason, ...others] = [] }) => ({
      check,
      label,
      reason: first,
      also: others.length > 0 ? ` (${others.join('; ')})` : '',
    }));
  const entries = [...split('Skipped', skipped), ...split('Partly checked', partial)];
  return [...groupBy(entries, (entry) => entry.reason)].map(([reason, group]) => {
    const effects = [...groupBy(group, ({ label, also }) => label + also).values()].map(
      (alike) => `${alike[0]?.label}: ${alike.map((entry) => entry.check).join(', ')}${alike[0]?.also}`,
    );
    return [prose(reason, { mark: 'absent' }), list(effects)];
  });
}

export function checksOf(result: PreflightResult, short = false): Content {
  const { passed } = result;
  const names = short ? '.' : `: ${passed.join(', ')}`;
  return [
    passed.length > 0 && prose(`${count(passed.length, 'check')} passed${names}`, { mark: 'good' }),
    atMost(short ? MOST.gaps : Infinity, gapsOf(result), (rest) => `${rest} ${SEE_ALL}`),
  ];
}
