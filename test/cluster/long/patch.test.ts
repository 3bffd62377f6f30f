import { expect, test } from 'vitest';
import { expectClusterAt, expectExit, expectHolds, expectNoTraces, planOf } from '../support/expectations.ts';
import { useLab } from '../support/lab.ts';

const lab = useLab({ planes: 1, workers: 1, version: '1.32.2', managers: { worker: 'binary' } });
const TARGET = ['--to', '1.32', '--binaries', 'https://dl.k8s.io/release'];

test('a patch upgrade, with plain binaries on the worker and without the fast restart', async () => {
  console.log(expectExit(await lab.upgrade(['apply', ...TARGET, '--yes', '--no-fast-restart']), 0).output);

  await expectClusterAt(lab, '1.32.3');
  await expectHolds(lab, ['cp']);
  await expectNoTraces(lab);
  expect((await planOf(lab, ...TARGET)).steps).toEqual([]);
});
