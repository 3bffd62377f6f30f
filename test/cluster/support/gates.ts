import { writeFileSync } from 'node:fs';
import { expect } from 'vitest';
import type { Finding } from '../../../src/model/finding.ts';
import type { GateResult } from '../../../src/model/gate.ts';
import { running } from '../../lab/layout.ts';
import { cordonedNodes } from './expectations.ts';
import type { Lab } from './lab.ts';

// For tests that plant a fault, and expect the checks and the gates to find it.

const TARGET = ['--to', '1.33'];

const isBlocker = ({ severity }: Finding) => severity === 'blocker';

export const failures = (results: GateResult[]) => results.filter(({ status }) => status === 'failed');
export const diagnosisOf = (results: GateResult[]) =>
  results.find(({ gate, diagnosis }) => gate !== 'control-plane' && diagnosis)!.diagnosis!;
export const failingPaths = (results: GateResult[]) =>
  results.flatMap(({ paths }) => paths.filter(({ ok }) => !ok).map(({ from, to }) => `${from} to ${to}`));

export async function findings(lab: Lab, ...flags: string[]): Promise<Finding[]> {
  const { code, stdout, output } = await lab.upgrade(['plan', ...TARGET, '-o', 'json', ...flags]);
  expect([0, 3], output).toContain(code);
  const found: Finding[] = JSON.parse(stdout).findings;
  expect(code, output).toBe(found.some(isBlocker) ? 3 : 0);
  return found;
}

export const blockers = async (lab: Lab) => (await findings(lab)).filter(isBlocker).map(({ check }) => check);

export async function verify(lab: Lab, ...flags: string[]) {
  const { code, stdout, output } = await lab.upgrade(['verify', '-o', 'json', ...flags]);
  expect([0, 4], output).toContain(code);
  return { code, output, gates: JSON.parse(stdout).gates as GateResult[] };
}

/** Runs an upgrade that a gate must stop. */
export async function stoppedApply(lab: Lab, ...flags: string[]) {
  const { code, stdout, output } = await lab.upgrade([
    'apply',
    ...TARGET,
    '--yes',
    '--no-rehearsal',
    '-o',
    'json',
    ...flags,
  ]);
  expect(code, output).toBe(4);
  const events = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  return {
    gates: events.findLast(({ type }) => type === 'gates').results as GateResult[],
    started: events.filter(({ type }) => type === 'step-started').map(({ title }) => title as string),
    ending: events.findLast(({ type }) => type === 'finished'),
  };
}

export async function expectNothingDrained(lab: Lab, started: string[]) {
  expect(started.filter((title) => title.startsWith('Drain'))).toEqual([]);
  expect(await cordonedNodes(lab)).toEqual([]);
}

/** The flags for a hook, which plants a fault at an exact point of a run. */
export function hookAt(point: string, run: string): string[] {
  const file = running(`${point}.yaml`);
  writeFileSync(file, JSON.stringify({ hooks: { [point]: [{ run, on: 'local' }] } }));
  return ['--config', file];
}
