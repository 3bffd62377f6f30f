import { expect, test } from 'vitest';
import type { GateResult } from '../../../src/model/gate.ts';
import { verifyExitCode } from '../../../src/operations/verify.ts';

test.each([
  [{ dns: 'passed', cni: 'passed' }, [], 0],
  [{ dns: 'skipped', cni: 'passed' }, ['dns'], 0],
  [{ dns: 'skipped', cni: 'passed' }, [], 1],
  [{ dns: 'skipped', cni: 'skipped' }, ['dns', 'cni'], 1],
  [{ dns: 'skipped', cni: 'failed' }, [], 4],
])('verify with %j, and %j skipped by the user, exits with %d', (statuses, skipGates, code) => {
  const results = Object.entries(statuses).map(([gate, status]) => ({ gate, status }) as GateResult);
  expect(verifyExitCode(results, skipGates)).toBe(code);
});
