import { UsageError } from '../base/errors.ts';
import type { LabelSelector, Requirement } from '../model/objects/meta.ts';

export type Labels = Record<string, string> | undefined;

export function meetsRequirement({ key, operator, values = [] }: Requirement, labels: Labels): boolean {
  const value = labels && Object.hasOwn(labels, key) ? labels[key] : undefined;
  switch (operator) {
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return value === undefined || !values.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'Gt':
      return Number(value) > Number(values[0]);
    case 'Lt':
      return Number(value) < Number(values[0]);
    default:
      return false;
  }
}

/** An absent selector matches nothing, and an empty one everything. */
export function matchesSelector(selector: LabelSelector | undefined, labels: Labels): boolean {
  if (!selector) return false;
  return (
    Object.entries(selector.matchLabels ?? {}).every(([key, value]) => labels?.[key] === value) &&
    (selector.matchExpressions ?? []).every((each) => meetsRequirement(each, labels))
  );
}

const KEY = String.raw`(?<key>(?:[a-z\d][a-z\d.-]*/)?[A-Za-z\d](?:[\w.-]*[A-Za-z\d])?)`;
const VALUE = String.raw`\s*(?:[\w.-]+\s*)?`;
const FORMS = Object.entries({
  Exists: [KEY],
  DoesNotExist: [String.raw`!\s*${KEY}`],
  In: [String.raw`${KEY}\s*==?(?<values>${VALUE})`, String.raw`${KEY}\s+in\s*\((?<values>${VALUE}(,${VALUE})*)\)`],
  NotIn: [String.raw`${KEY}\s*!=(?<values>${VALUE})`, String.raw`${KEY}\s+notin\s*\((?<values>${VALUE}(,${VALUE})*)\)`],
  Gt: [String.raw`${KEY}\s*>\s*(?<values>\d+)`],
  Lt: [String.raw`${KEY}\s*<\s*(?<values>\d+)`],
}).flatMap(([operator, forms]) => forms.map((form) => ({ operator, form: new RegExp(`^${form}$`) })));

function parseRequirement(text: string): Requirement {
  for (const { operator, form } of FORMS) {
    const { key, values } = form.exec(text)?.groups ?? {};
    if (key) return { key, operator, values: values?.split(',').map((value) => value.trim()) };
  }
  throw new UsageError(
    `${JSON.stringify(text)} is not valid in a label selector; write it like pool=web,!gpu or "zone in (a,b)".`,
  );
}

/** A selector as `kubectl --selector` takes it. An empty one is refused, since it would choose everything. */
export function parseSelector(text: string): LabelSelector {
  return { matchExpressions: text.split(/,(?![^(]*\))/).map((part) => parseRequirement(part.trim())) };
}

/** As kubectl and the API take it. */
export function selectorText({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): string {
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator === 'Exists') return key;
    return operator === 'DoesNotExist' ? `!${key}` : `${key} ${operator.toLowerCase()} (${values.join()})`;
  });
  return [...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`), ...expressions].join();
}
