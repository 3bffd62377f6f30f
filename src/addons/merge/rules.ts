/** A role's rules, compared by what they allow and not by how they are written. */
import { groupBy } from '../../base/collections.ts';

export interface Rule {
  verbs?: string[];
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
  nonResourceURLs?: string[];
}

interface Grant {
  verb: string;
  /** A rule for one kind or URL, without its verbs. */
  on: Rule;
}

function grantsOf({
  verbs = [],
  apiGroups = [],
  resources = [],
  resourceNames = [],
  nonResourceURLs = [],
}: Rule): Grant[] {
  const names = resourceNames.length > 0 ? resourceNames.map((name) => ({ resourceNames: [name] })) : [{}];
  const kinds = apiGroups.flatMap((group) => resources.map((each) => ({ apiGroups: [group], resources: [each] })));
  const targets = [
    ...kinds.flatMap((kind) => names.map((name) => ({ ...kind, ...name }))),
    ...nonResourceURLs.map((url) => ({ nonResourceURLs: [url] })),
  ];
  return targets.flatMap((on) => verbs.map((verb) => ({ verb, on })));
}

/** What `rules` allow and `others` do not name, as a rule for each kind. */
export function rulesBeyond(rules: readonly Rule[], others: readonly Rule[]): Rule[] {
  const named = new Set(others.flatMap(grantsOf).map((grant) => JSON.stringify(grant)));
  const rest = rules.flatMap(grantsOf).filter((grant) => !named.has(JSON.stringify(grant)));
  return [...groupBy(rest, ({ on }) => JSON.stringify(on)).values()].map((alike) => ({
    ...alike[0]?.on,
    verbs: [...new Set(alike.map(({ verb }) => verb))],
  }));
}

/** All that the new release asks for, even what the user had removed, and whatever the user added. */
export function mergeRules(base: readonly Rule[], live: Rule[], next: readonly Rule[]): Rule[] {
  const merged = [...next, ...rulesBeyond(live, [...base, ...next])];
  return rulesBeyond(merged, live).length + rulesBeyond(live, merged).length === 0 ? live : merged;
}

/** `get, list pods`. */
export function ruleText({
  verbs = [],
  apiGroups = [],
  resources = [],
  resourceNames = [],
  nonResourceURLs = [],
}: Rule): string {
  const kind = [...resources, ...apiGroups, ...nonResourceURLs].filter(Boolean).join('.');
  return `${verbs.join(', ')} ${[kind, ...resourceNames].join('/')}`;
}
