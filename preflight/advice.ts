import { groupBy } from '../src/base/collections.ts';
import { REDACTED } from '../src/base/redact.ts';
import { lines, sh } from '../src/base/shell.ts';
import { listOf } from '../src/base/words.ts';
import { commandsFor, inverseOf } from '../src/cluster/changes.ts';
import type { Finding } from '../src/model/finding.ts';
import type { Change, Remedy } from '../src/model/remedy.ts';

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
  manager && `This is managed by ${manager}, which may set it back: make the change there too.`;

/** A finding's advice: what its remedy does, and whatever else the check has to say. A remedy with a price comes last. */
export function advise(check: string, remedy: Remedy | undefined, rest: string): Pick<Finding, 'fix' | 'remedy'> {
  if (!remedy) return { fix: rest };
  const { title, changes, price, temporary, managedBy, move, obstacles } = remedy;
  if (obstacles) return { remedy, fix: lines(rest, `\`upgrade fix\` cannot do it as things stand:`, ...obstacles) };
  if (move) {
    const ways = `${title} with \`upgrade fix ${check}\`, or by hand as in ${POOL_GUIDE}.`;
    return { remedy, fix: lines(ways, price, maySetBack(managedBy), rest) };
  }
  // A snapshot holds no secret, so only a person can make a change that involves one.
  const hidesSecret = JSON.stringify(changes).includes(REDACTED);
  const lead = hidesSecret ? `, with the real values for ${REDACTED},` : ` with \`upgrade fix ${check}\`, or`;
  const edits = changes.filter((change) => change.type === 'edit');
  const isLast = price && rest;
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
  return `Or go on as things are. ${risk}\n${paste(sh`upgrade apply --to ${to} --ignore ${check}`)}`;
}
