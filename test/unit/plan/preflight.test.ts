import { expect, test } from 'vitest';
import type { Check, Draft } from '../../../preflight/check.ts';
import { type PreflightInput, runPreflight } from '../../../preflight/run.ts';
import { DEFAULT_SETTINGS } from '../../../src/settings/index.ts';
import { snapshot } from '../../support/index.ts';

const BLOCKER: Draft = { severity: 'blocker', message: 'No', evidence: [], fix: '', nodes: ['worker'] };
const IGNORING = { settings: { ...DEFAULT_SETTINGS, ignore: { trial: '' } } };

function judge(check: Partial<Check>, input: Partial<PreflightInput> = {}) {
  const whole: Check = {
    id: 'trial',
    title: '',
    looksAt: '',
    why: '',
    fix: '',
    needs: ['pods'],
    run: () => [],
    ...check,
  };
  const defaults = {
    snapshot: snapshot(),
    from: '1.32.3',
    to: '1.33.4',
    chosen: new Set(['cp']),
    toDrain: [],
    settings: DEFAULT_SETTINGS,
  };
  return runPreflight({ ...defaults, ...input }, [whole]);
}

test('a check without its input is skipped, with the command that collects it, and has not passed', () => {
  const result = judge({}, { snapshot: snapshot({ resources: { pods: undefined } }) });
  expect(result).toMatchObject({
    passed: [],
    skipped: [{ check: 'trial', reason: expect.stringContaining('kubectl get pods') }],
  });
});

test('a check that saw part of its input says which part was missing', () => {
  const result = judge({}, { snapshot: snapshot({ gaps: [{ input: 'pods', reason: 'only kube-system' }] }) });
  expect(result.partial).toEqual([{ check: 'trial', reason: 'only kube-system' }]);
});

test('an ignored blocker stays visible as a warning, unless it guards data', () => {
  expect(judge({ run: () => [BLOCKER] }, IGNORING).findings).toMatchObject([
    { severity: 'warning', lowered: 'ignored with --ignore trial' },
  ]);
  expect(judge({ run: () => [{ ...BLOCKER, needsConsent: true }] }, IGNORING).findings).toMatchObject([
    { severity: 'blocker' },
  ]);
});

test('what would only stop a node outside --node is a warning', () => {
  const check = { run: () => [{ ...BLOCKER, onlyStopsNodes: true }] };
  expect(judge(check).findings).toMatchObject([{ severity: 'warning' }]);
  expect(judge(check, { chosen: new Set(['worker']) }).findings).toMatchObject([{ severity: 'blocker' }]);
});

test('a check that throws blocks, and says how to go on', () => {
  const result = judge({ run: () => JSON.parse('{') });
  expect(result).toMatchObject({
    passed: [],
    findings: [{ severity: 'blocker', fix: expect.stringContaining('--ignore trial') }],
  });
});

test.each([
  ['the check', 'trial', 'Add a node.'],
  ['its object', 'trial:shop/web', 'Add a node.'],
  ['its object, with the kind', 'trial:Deployment/shop/web', 'Add a node.'],
  ['another object', 'trial:shop/db', 'Add a node. To go on, add --ignore trial:shop/web.'],
])('the advice with %s ignored', (_, value, fix) => {
  const draft = {
    ...BLOCKER,
    objects: ['Deployment/shop/web'],
    fix: 'Add a node. To go on, add --ignore trial:shop/web.',
  };
  const settings = { ...DEFAULT_SETTINGS, ignore: { [value]: '' } };
  expect(judge({ run: () => [draft] }, { settings }).findings[0]?.fix).toBe(fix);
});
