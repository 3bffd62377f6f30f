import { expect, test } from 'vitest';
import { z } from 'zod';
import { parseRecord } from '../../../src/base/format.ts';

const format = {
  version: 2,
  schema: z.object({ formatVersion: z.literal([1, 2]), to: z.string() }),
  ifDamaged: 'delete it',
};
const damaged = (problem: string) => `X is damaged, or comes from a newer kubeadm-upgrade (${problem}`;

test.each([
  ['', damaged('it is empty')],
  ['{"token": hunter2', damaged('it is not valid JSON). Use that release, or delete it.')],
  ['null', damaged('Invalid input')],
  ['{"formatVersion":1,"to":7}', damaged('to: Invalid input')],
  ['{"formatVersion":3}', 'X is in format 3, and this release reads format 2. Install a newer kubeadm-upgrade.'],
])('the record %j is refused with its cause', (text, message) => {
  expect(() => parseRecord(format, text, 'X')).toThrow(message);
});

test('an older version opens', () => {
  expect(parseRecord(format, '{"formatVersion":1,"to":"a"}', 'X')).toEqual({ formatVersion: 1, to: 'a' });
});
