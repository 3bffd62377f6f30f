import assert from 'node:assert/strict';
import { advise } from '../../preflight/advice.ts';
import type { Check, Draft } from '../../preflight/check.ts';
import { CHECKS } from '../../preflight/index.ts';

const IDS = CHECKS.map(({ id }) => id);

const NEVER: [RegExp, string][] = [
  [/^(Then|Or|And|Otherwise|Also|Else|and|or)\b|^\s/, 'begins as if something came before it'],
  [/[:,]\s*$/, 'ends before its command'],
  [/\bundefined\b|\[object |\bNaN\b/, 'has a value missing'],
];

/** The rules for every check's advice. `runCheck` applies them to each finding of each test. */
export function expectGoodAdvice(check: string, draft: Draft): void {
  const { fix, remedy } = advise(check, draft, { ignore: {} });
  const ignored = advise(check, draft, { ignore: {} }, true).fix;
  const refuse = (isBroken: boolean, fault: string): void =>
    assert(!isBroken, `The advice of ${check} ${fault}:\n${fix}\n\nOnce ignored:\n${ignored}`);
  const offered = [...fix.matchAll(/--ignore ([\w-]+)/g)].map(([, id = '']) => id);

  for (const [pattern, fault] of NEVER) refuse(pattern.test(fix) || pattern.test(ignored), fault);
  refuse(draft.severity !== 'info' && fix === '', 'is empty');
  refuse(!offered.every((id) => id === check || IDS.includes(id)), 'offers to ignore what is not a check');
  refuse(draft.needsConsent === true && offered.includes(check), 'offers an --ignore that has no effect');
  refuse(!remedy && fix.includes(`upgrade fix ${check}`), 'offers a fix that does not exist');
  refuse(ignored.includes('--ignore '), 'offers --ignore once it is ignored');
}

/** The same checks, for a test that runs them through `runPreflight`. A broken rule shows as the check's failure. */
export const withAdviceRules = (checks: readonly Check[]): Check[] =>
  checks.map((check) => ({
    ...check,
    run(context) {
      const drafts = check.run(context);
      for (const draft of drafts) expectGoodAdvice(check.id, draft);
      return drafts;
    },
  }));
