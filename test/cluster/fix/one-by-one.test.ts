import { expect, test } from 'vitest';
import { expectExit } from '../support/expectations.ts';
import { FAULTS, TO, useFixLab } from './support.ts';

const { lab, fix, fixesListed } = useFixLab();

const found = async (fixes = /./) =>
  JSON.parse((await lab.upgrade(['plan', ...TO, '-o', 'json'])).stdout)
    .findings.filter(({ message }) => fixes.test(message))
    .map(({ check }) => check);

test.each(FAULTS)('$check: $name is fixed, and the fix undone', async ({ check, plant, state, fixes }) => {
  await plant(lab);
  const before = await state(lab);
  expect(await found(fixes)).toContain(check);

  expectExit(await fix(check, '--dry-run'), 0);
  expect(await state(lab)).toEqual(before);

  console.log(expectExit(await fix(check), 0).output);
  expect(await state(lab)).not.toEqual(before);
  expect(await found(fixes)).not.toContain(check);
  expect(await fixesListed()).toContain(check);

  console.log(expectExit(await fix('--undo'), 0).output);
  expect(await state(lab)).toEqual(before);
  expect(await fixesListed()).toEqual([]);
});
