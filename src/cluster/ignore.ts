import { type Agreed, lastingName } from '../model/consent.ts';
import type { Settings } from '../settings/index.ts';

const ONE_OBJECT = /^([^:]+):[^\s/]+(?:\/[^\s/]+){0,2}$/;

/** The check that an `--ignore` value names: `CHECK`, or `CHECK:[Kind/][namespace/]name` for one object. */
export const checkIgnoredBy = (value: string): string => ONE_OBJECT.exec(value)?.[1] ?? value;

/** The `--ignore` value for one object, which is given as a finding names it: `Kind/namespace/name`. */
export const ignoreValue = (check: string, ref: string): string => `${check}:${ref.slice(ref.indexOf('/') + 1)}`;

/** The value by which the user ignores the whole check, or else every one of these objects in it. */
export function ignoredBy(
  { ignore = {} }: Partial<Pick<Settings, 'ignore'>>,
  check: string,
  refs: readonly string[] = [],
): string | undefined {
  if (Object.hasOwn(ignore, check)) return check;
  const values = refs.map((ref) =>
    [ignoreValue(check, ref), `${check}:${ref}`].find((value) => Object.hasOwn(ignore, value)),
  );
  return values.includes(undefined) ? undefined : values[0];
}

/** As `ignoredBy`, during a run. There, to ignore a whole check covers only the objects in the plan that was agreed to. */
export function isIgnoredInRun(
  { ignore, consent }: Pick<Settings, 'ignore'> & Agreed,
  check: string,
  ref: string,
): boolean {
  if ([ignoreValue(check, ref), `${check}:${ref}`].some((value) => Object.hasOwn(ignore, value))) return true;
  return (
    Object.hasOwn(ignore, check) &&
    (consent?.some(({ kind, object }) => kind === check && object === lastingName(ref)) ?? true)
  );
}
