import { groupBy } from '../src/base/collections.ts';
import { REDACTED } from '../src/base/redact.ts';
import { lines, sh } from '../src/base/shell.ts';
import { listOf } from '../src/base/words.ts';
import { commandsFor, inverseOf } from '../src/cluster/changes.ts';
import { checkIgnoredBy } from '../src/cluster/ignore.ts';
import type { Finding } from '../src/model/finding.ts';
import type { Change, Remedy } from '../src/model/remedy.ts';
import type { Settings } from '../src/settings/index.ts';
import type { Draft } from './check.ts';

/** Marks lines of a fix as ones to paste. */
export const paste = (...commands: string[]): string => commands.join('\n').replace(/^/gm, '  ');

/** Nodes that need the same commands share them. */
function byHand(changes: readonly Change[]): string[] {
  const inCluster = changes.filter(({ type }) => type !== 'host');
  const byNode = groupBy(
    changes.filter((change) => change.type === 'host'),
    ({ node }) => node,
  );
  const alike = groupBy([...byNode], ([, own]) => paste(...commandsFor(own)));
  return [
    ...(inCluster.length > 0 ? [`by hand:\n${paste(...commandsFor(inCluster))}`] : []),
    ...[...alike].map(([commands, nodes]) => `as root on ${listOf(nodes.map(([node]) => node))}:\n${commands}`),
  ];
}

export const POOL_GUIDE = 'docs/moving-a-calico-pool.md';

const maySetBack = (manager: string | undefined): string | undefined =>
  manager && `This is managed by ${manager}, which may revert it: make the change there too.`;

/** What the remedy does, and whatever else the check has to say. A temporary remedy comes after the lasting ways. */
function withRemedy(check: string, remedy: Remedy | undefined, rest: string): Pick<Finding, 'fix' | 'remedy'> {
  if (!remedy) return { fix: rest };
  const { title, changes, price, temporary, managedBy, move, obstacles } = remedy;
  if (obstacles) return { remedy, fix: lines(rest, `\`upgrade fix\` cannot do it now:`, ...obstacles) };
  if (move) {
    const ways = `${title} with \`upgrade fix ${check}\`, or by hand as in ${POOL_GUIDE}.`;
    return { remedy, fix: lines(ways, price, maySetBack(managedBy), rest) };
  }
  // A snapshot holds no secret, so only a person can make a change that involves one.
  const hidesSecret = JSON.stringify(changes).includes(REDACTED);
  const lead = hidesSecret ? `, with the real values for ${REDACTED},` : ` with \`upgrade fix ${check}\`, or`;
  const edits = changes.filter((change) => change.type === 'edit');
  const isLast = temporary && rest;
  const fix = lines(
    isLast && rest,
    `${isLast ? `Or ${title.replace(/^./, (first) => first.toLowerCase())}` : title}${lead} ${byHand(changes).join('\nand ')}`,
    temporary && `and restore it afterwards:\n${paste(...commandsFor(edits.map(inverseOf)))}`,
    price,
    maySetBack(managedBy),
    !isLast && rest,
  );
  return hidesSecret ? { fix } : { fix, remedy };
}

/** The way forward where the fix is costly. */
export function orIgnore(check: string, to: string, risk: string): string {
  return `Or continue without a change. ${risk}\n${paste(sh`upgrade apply --to ${to} --ignore ${check}`)}`;
}

/** The advice without its offers of `--ignore VALUE`: each a sentence, or a command with the sentence that leads to it. */
function withoutOffers(fix: string, isUseless: (value: string) => boolean): string {
  const offers = (text: string): boolean =>
    [...text.matchAll(/--ignore ([\w:/.-]*\w)/g)].some(([, value = '']) => isUseless(value));
  if (!offers(fix)) return fix;
  const drop = (text: string): string => (offers(text) ? '' : text);
  const rest = fix
    .replace(/((?<=^|\. )(?:(?!\. ).)*:\n)?^ {2}.*$\n?/gm, drop)
    .replace(/(?<=^|\. ).+?(\. |$)/gm, drop)
    .replace(/ *\n+/g, '\n')
    .trim();
  return rest || 'Nothing more is needed to continue.';
}

/** A finding's advice. It offers no `--ignore` that the user has given already, and none at all once it is ignored. */
export function advise(
  check: string,
  { remedy, fix }: Pick<Draft, 'remedy' | 'fix'>,
  settings: Pick<Settings, 'ignore'>,
  isIgnored = false,
): Pick<Finding, 'fix' | 'remedy'> {
  const advice = withRemedy(check, remedy, fix);
  const isGiven = (value: string): boolean =>
    [value, checkIgnoredBy(value)].some((each) => Object.hasOwn(settings.ignore, each));
  const text = withoutOffers(advice.fix, (value) => isIgnored || isGiven(value));
  // A sentence that offers a second way may have become the first.
  return { ...advice, fix: text.replace(/^Or,? (\w)/, (_, first: string) => first.toUpperCase()) };
}
